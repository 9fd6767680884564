"""The API that docs/guide.md calls, on 127.0.0.1: api.py [PORT]

GET /check?domain=NAME answers {"score": N}. It refuses a name with no dot, and every fourth request finds it busy.
"""
import itertools
import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

requests = itertools.count(1)


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass

    def answer(self, status: int, value: dict[str, object]) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        domain = parse_qs(urlsplit(self.path).query).get("domain", [""])[0]
        if next(requests) % 4 == 0:
            self.answer(429, {"error": "busy"})
        elif "." not in domain:
            self.answer(422, {"error": "no such domain"})
        else:
            self.answer(200, {"score": len(domain)})


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), Handler)
print("listening on port", server.server_port, flush=True)
server.serve_forever()
