"""Answers one request in HTTP/2, on 127.0.0.1. It prints its port. usage: http2_server.py CERTIFICATE KEY"""
import socket
import ssl
import sys

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
STATUS_200 = b"\x88"


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream + payload


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*sys.argv[1:])
context.set_alpn_protocols(["h2"])
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)

client = context.wrap_socket(listener.accept()[0], server_side=True)
reader = client.makefile("rb")
assert reader.read(24).startswith(b"PRI * HTTP/2.0")
client.sendall(frame(SETTINGS, 0, bytes(4), b""))
while head := reader.read(9):
    reader.read(int.from_bytes(head[:3], "big"))
    if head[3] == HEADERS:
        client.sendall(frame(HEADERS, END_HEADERS, head[5:], STATUS_200))
        client.sendall(frame(DATA, END_STREAM, head[5:], b"over HTTP/2"))
