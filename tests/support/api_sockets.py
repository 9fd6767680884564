"""Makes requests to a port of 127.0.0.1 in ways that an HTTP library would not. Each line of stdin is a command."""
import http.client
import select
import socket
import sys

ADDRESS, TOKEN = ("127.0.0.1", int(sys.argv[1])), sys.argv[2]
held = []


def begin(method, target, more="", body=b""):
    connection = socket.create_connection(ADDRESS)
    head = f"{method} {target} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {TOKEN}\r\n{more}\r\n"
    connection.sendall(head.encode() + body)
    return connection


def status_of(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    response.read()
    return response.status


def hold(count, target):
    """Makes that many requests, and gives the status of the first answer."""
    held.extend(begin("GET", target) for _ in range(int(count)))
    first = select.select(held, [], [])[0][0]
    held.remove(first)
    return status_of(first)


def hang_up():
    while held:
        held.pop().close()
    return "gone"


def cut_off(target):
    begin("POST", target, "Content-Length: 100\r\n", b'{"job": "echo"}').close()
    return "gone"


def chunked(target, size):
    body = b'{"job": "echo"}'.ljust(int(size))
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
    return status_of(begin("POST", target, "Transfer-Encoding: chunked\r\n", chunks))


def whole(target, size):
    return status_of(begin("POST", target, f"Content-Length: {size}\r\n", b'{"job": "echo"}'.ljust(int(size))))


def announced(target, size):
    return status_of(begin("POST", target, f"Content-Length: {size}\r\n"))


def statuses():
    return " ".join(str(status) for status in sorted({status_of(connection) for connection in held}))


for line in sys.stdin:
    name, *words = line.split()
    print(globals()[name](*words), flush=True)
