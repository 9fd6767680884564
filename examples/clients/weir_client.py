"""A client of `weir jobs STORE serve`. It needs only the standard library: copy it into your project.

    weir = Client("http://127.0.0.1:8080", os.environ["WEIR_TOKEN"])
    job = weir.push("math", "add", 20, 22, retry=2)
    print(weir.results(job))  # [42]
"""
import http.client
import json
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

WAIT = 30  # seconds of one request; proxies end longer ones


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class JobFailed(Exception):
    def __init__(self, job):
        super().__init__(job.get("error", job["state"]))
        self.job = job


class Client:
    """A request is repeated for `patience` seconds while the server is away or the queue is full."""

    def __init__(self, url, token, patience=60):
        self.url, self.token, self.patience = url.rstrip("/"), token, patience

    def push(self, queue, job, *arguments, **options):
        key = None if options.get("replace") else uuid.uuid4().hex
        return self._call("POST", [queue, "jobs"], {}, {"job": job, "arguments": arguments, **options}, key)

    def get(self, job, wait=0):
        return self._call("GET", [job["queue"], "jobs", job["id"]], {"job_token": job.get("token"), "wait": wait})

    def cancel(self, job):
        return self._call("DELETE", [job["queue"], "jobs", job["id"]], {"job_token": job.get("token")})

    def send(self, job, name, value=True, unique=None):
        """Returns False if the job has had an event with that `unique`."""
        path, query = [job["queue"], "jobs", job["id"], "events", name], {"job_token": job.get("token")}
        return self._call("POST", path, {**query, "unique": unique}, value, uuid.uuid4().hex)["sent"]

    def results(self, job):
        """Waits for the job's end. Raises JobFailed if it has failed or is cancelled."""
        while job.get("state") not in ("done", "failed", "cancelled"):
            job = self.get(job, WAIT)
        if job["state"] != "done":
            raise JobFailed(job)
        if "results" not in job:
            raise ValueError(job["omitted"]["results"])
        return job["results"]

    def _call(self, method, path, query, body=None, key=None):
        names = "/".join(urllib.parse.quote(str(name), safe="") for name in path)
        given = urllib.parse.urlencode({name: value for name, value in query.items() if value is not None})
        data = json.dumps(body, allow_nan=False).encode() if method == "POST" else None
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        if key:
            headers["Idempotency-Key"] = key
        request = urllib.request.Request(f"{self.url}/v1/queues/{names}?{given}", data, headers, method=method)
        deadline = None
        while True:
            try:
                with urllib.request.urlopen(request, timeout=query.get("wait", 0) + 60) as response:
                    return json.load(response)
            except urllib.error.HTTPError as refusal:
                is_json = refusal.headers.get_content_type() == "application/json"
                error = Refused(refusal.code, json.load(refusal)["error"] if is_json else refusal.reason)
                may_repeat = refusal.code == 429 or refusal.code in (502, 503, 504) and (key or not data)
            except (OSError, http.client.HTTPException) as failure:
                error, may_repeat = failure, key or not data
            deadline = deadline or time.monotonic() + self.patience
            if not may_repeat or time.monotonic() >= deadline:
                raise error
            time.sleep(1)
