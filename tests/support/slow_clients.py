"""Sends oversized requests to a port of 127.0.0.1 and prints their statuses; then holds half-sent ones open."""
import socket
import sys

ADDRESS = ("127.0.0.1", int(sys.argv[1]))
HEAD = b"POST /healthz HTTP/1.1\r\nHost: here\r\n"


def status_of(request):
    with socket.create_connection(ADDRESS) as connection:
        connection.sendall(request)
        return connection.recv(100).split()[1].decode()


print(status_of(HEAD + b"X: " + b"x" * 20_000), status_of(HEAD + b"Content-Length: 1000000000\r\n\r\n"),
      status_of(HEAD + b"Transfer-Encoding: chunked\r\n\r\n"))
held = [socket.create_connection(ADDRESS) for _ in range(100)]
for connection in held[-40:]:
    connection.sendall(HEAD)
print("holding", flush=True)
sys.stdin.read()
