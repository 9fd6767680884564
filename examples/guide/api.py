"""The API that docs/guide.md calls, on 127.0.0.1: api.py [PORT]

GET /check?domain=NAME answers {"score": N, "tokens": N}. It refuses a name with no dot, and every fourth request finds
it busy. /paid/check does the same for a token from POST /token, which is good for 50 requests.
"""
import itertools
import json
import secrets
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

requests = itertools.count(1)
uses_left: dict[str, int] = {}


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

    def do_POST(self) -> None:
        token = secrets.token_hex()
        uses_left["Bearer " + token] = 50
        self.answer(200, {"token": token})

    def is_allowed(self) -> bool:
        login = self.headers.get("Authorization", "")
        uses_left[login] = uses_left.get(login, 0) - 1
        return uses_left[login] >= 0

    def do_GET(self) -> None:
        domain = parse_qs(urlsplit(self.path).query).get("domain", [""])[0]
        if self.path.startswith("/paid/") and not self.is_allowed():
            self.answer(401, {"error": "the token has expired"})
        elif next(requests) % 4 == 0:
            self.answer(429, {"error": "busy"})
        elif "." not in domain:
            self.answer(422, {"error": "no such domain"})
        else:
            self.answer(200, {"score": len(domain), "tokens": 2 * len(domain)})


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8000), Handler)
print("listening on port", server.server_port, flush=True)
server.serve_forever()
