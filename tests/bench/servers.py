"""Private servers on 127.0.0.1. Each context gives a URL."""
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; keepalive_requests 100000000; open_file_cache max=8; %s
  server { listen 127.0.0.1:%d; root .; } }"""


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def test_server():
    with running([sys.executable, Path(__file__).parent / "../support/server.py"], stdout=subprocess.PIPE) as process:
        yield f"http://127.0.0.1:{int(process.stdout.readline())}"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def await_port(port):
    for _ in range(100):
        time.sleep(0.05)
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return


@contextlib.contextmanager
def nginx():
    """Serves one file of 1 KiB."""
    port = free_port()
    paths = " ".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with tempfile.TemporaryDirectory() as home:
        Path(home, "nginx.conf").write_text(NGINX % (paths, port))
        Path(home, "1k").write_bytes(b"x" * 1024)
        env = dict(os.environ, PATH=os.environ["PATH"] + ":/usr/sbin")
        with running(["nginx", "-p", home, "-c", "nginx.conf", "-e", "stderr"], env=env):
            await_port(port)
            yield f"http://127.0.0.1:{port}/1k"


@contextlib.contextmanager
def redis():
    """With no persistence."""
    port = free_port()
    with running(["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], stdout=subprocess.DEVNULL):
        await_port(port)
        yield f"redis://127.0.0.1:{port}"


@contextlib.contextmanager
def postgres():
    """With synchronous_commit off, so that the disk is not what is measured."""
    port = free_port()
    # Debian keeps the server's programs off the path, and they refuse to run as root.
    path = ":".join([*map(str, Path("/usr/lib/postgresql").glob("*/bin")), os.environ["PATH"]])
    user = {"user": "nobody", "group": "nogroup", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, "nobody")
        options = dict(user, cwd=home, env=dict(os.environ, PATH=path), stdout=subprocess.DEVNULL)
        initdb = ["initdb", "-D", "data", "-U", "weir", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(initdb, check=True, **options)
        server = ["postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "--synchronous_commit=off"]
        with running(server, stderr=subprocess.DEVNULL, **options) as process:
            is_ready = ["pg_isready", "-h", "127.0.0.1", "-p", str(port), "-U", "weir", "-d", "postgres"]
            while process.poll() is None and subprocess.run(is_ready, check=False, **options).returncode != 0:
                time.sleep(0.05)
            try:
                yield f"postgres://weir@127.0.0.1:{port}/postgres"
            finally:
                process.send_signal(signal.SIGQUIT)  # SIGTERM would wait for the clients
