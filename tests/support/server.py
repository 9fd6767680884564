"""An HTTP server for the tests, on 127.0.0.1. It prints its port. usage: server.py [CERTIFICATE KEY]"""
import collections
import email.policy
import email.utils
import gzip
import json
import socket
import ssl
import struct
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

PAGES = {
    "/robots.txt": "User-agent: other\nDisallow: /\nUser-agent: *\nDisallow: /site/private\n",
    "/site/": '<a href="a#top">a</a> <a href="private/x">p</a> <a href="mailto:x@y">m</a> <a href=\'gone\'>g</a>',
    "/site/a": '<a href="/site/">up</a> <a class="x" href="b?x=1&amp;y=2">b</a> <a href="http://127.0.0.1:1/">out</a>',
    "/site/b": "the end",
}
lock = threading.Lock()
counts = collections.Counter()
arrivals = []
window = collections.deque()  # of the API: (arrival, tokens)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def begin(self, status, length, headers=()):
        self.send_response(status)
        for name, value in [("Content-Length", length), *headers]:
            self.send_header(name, value)
        self.end_headers()

    def answer(self, body, status=200, headers=()):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.begin(status, len(body), headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def route_arrival(self, delay="0"):
        """Answers how many requests have come within the last second. A new connection is slow to be served."""
        if not hasattr(self, "is_warm"):
            self.is_warm = True
            time.sleep(float(delay))
        with lock:
            arrivals.append(time.monotonic())
            self.answer(sum(each > arrivals[-1] - 1 for each in arrivals))

    def serve(self):
        address = urlsplit(self.path)
        self.size, self.body = int(self.headers.get("Content-Length", 0)), b""
        for at in range(0, self.size, 1 << 20):
            self.body = self.rfile.read(min(1 << 20, self.size - at))
        if self.command == "CONNECT":  # as a proxy, it refuses with the port that is asked for as the status
            self.answer(b"", int(self.path.split(":")[1]))
        elif address.path in PAGES:
            self.answer(PAGES[address.path].encode(), headers=[("Content-Type", "text/html")])
        elif route := getattr(self, "route_" + address.path[1:], None):
            route(**dict(parse_qsl(address.query)))
        else:
            self.answer(b"", 404)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_CONNECT = serve

    def route_echo(self, **_):
        self.answer({"method": self.command, "path": self.path, "size": self.size, "port": self.client_address[1],
                     "body": self.body[:99].decode("latin-1"),
                     "headers": {k.lower(): v for k, v in self.headers.items()}},
                    headers=[("X-Twice", "a"), ("x-twice", " b\r\n c ")])

    def route_status(self, code, retry=None, to=None, **_):
        headers = {"Retry-After": email.utils.formatdate(time.time() + 30, usegmt=True) if retry == "date" else retry,
                   "Location": self.path if to == "self" else to}
        self.answer(b"reason", int(code), [item for item in headers.items() if item[1]])

    def route_mirror(self, code=200, **headers):
        counts["mirrored"] += 1
        self.answer(self.body, int(code), headers.items())

    def route_guarded(self, token, **_):
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.route_echo() if given == token else self.answer(f"not {given}".encode(), 401)

    def route_parts(self):
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        parts = [{"name": part.get_param("name", header="content-disposition"), "filename": part.get_filename(),
                  "type": part["Content-Type"], "text": part.get_payload(decode=True).decode()}
                 for part in email.message_from_bytes(head + self.body, policy=email.policy.HTTP).iter_parts()]
        self.answer([{name: value for name, value in part.items() if value is not None} for part in parts])

    def route_bytes(self, size):
        self.begin(200, size)
        for at in range(0, int(size), 1 << 20):
            self.wfile.write(b"x" * min(1 << 20, int(size) - at))

    def route_gzip(self, size):
        self.answer(gzip.compress(b"x" * int(size)), headers=[("Content-Encoding", "gzip")])

    def route_broken(self, how):
        if rest := {"head": b"X: y", "gzip": b"Content-Encoding: gzip\r\n\r\n"}.get(how):
            self.close_connection = True
            return self.wfile.write(b"HTTP/1.1 200 OK\r\n" + rest)
        self.begin(200, 100)
        self.wfile.write(b"some")
        self.close_connection = True
        if how == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            socket.close(self.connection.detach())
        elif how == "stall":
            try:
                self.rfile.read(1)
            finally:
                counts["hangups"] += 1

    def route_api(self, requests, tokens, period):
        row, now = json.loads(self.body), time.monotonic()
        with lock:
            while window and window[0][0] <= now - float(period):
                counts["tokens"] -= window.popleft()[1]
            window.append((now, len(row["text"]) // 4 + 1))
            counts["tokens"] += window[-1][1]
            counts["breaches"] += len(window) > int(requests) or counts["tokens"] > int(tokens)
            counts["calls"] += 1
            busy = counts["calls"] == 5
        self.answer(row["text"].upper(), 429 if busy else 200, [("Retry-After", "1")] if busy else [])

    def route_counts(self):
        self.answer(counts)


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        pass  # clients hang up on purpose


server = Server(("127.0.0.1", 0), Handler)
if len(sys.argv) == 3:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*sys.argv[1:])
    server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
