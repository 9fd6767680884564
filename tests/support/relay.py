"""Passes connections from a port of 127.0.0.1, which it prints, on to another: relay.py PORT

A line on stdin cuts all connections: "cut" at once, and "lose WORD" when the server answers a request with that word.
"delay SECONDS" slows the answers instead, and "target PORT" sends later connections to that port.
"""
import asyncio
import contextlib
import sys

writers = set()
settings = {"word": None, "delay": 0, "port": int(sys.argv[1])}


def cut():
    for writer in writers:
        writer.transport.abort()


async def pump(reader, writer, may_pass, is_answer=False):
    with contextlib.suppress(ConnectionError):
        while (data := await reader.read(1 << 16)) and may_pass(data):
            await asyncio.sleep(settings["delay"] * is_answer)
            writer.write(data)
            await writer.drain()
    writer.close()


async def serve(client_reader, client_writer):
    loses_answer = False

    def note_request(data):
        nonlocal loses_answer
        if settings["word"] and settings["word"] in data:
            loses_answer, settings["word"] = True, None
        return True

    try:
        server_reader, server_writer = await asyncio.open_connection("127.0.0.1", settings["port"])
    except OSError:
        return client_writer.close()
    writers.update((client_writer, server_writer))
    await asyncio.gather(pump(client_reader, server_writer, note_request),
                         pump(server_reader, client_writer, lambda _: not loses_answer, is_answer=True))
    writers.difference_update((client_writer, server_writer))


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    while words := (await asyncio.to_thread(sys.stdin.buffer.readline)).split():
        if words[0] == b"cut":
            cut()
        elif words[0] == b"delay":
            settings["delay"] = float(words[1])
        elif words[0] == b"target":
            settings["port"] = int(words[1])
        else:
            settings["word"] = words[1]
        print("ready", flush=True)


asyncio.run(main())
