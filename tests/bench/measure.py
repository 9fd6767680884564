"""Times whole processes: wall time, CPU time with that of children, and the peak RSS of the largest."""
import os
import select
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from statistics import median

TIMEOUT_SECONDS = 600


@dataclass
class Sample:
    wall_ms: float
    cpu_ms: float
    rss_mib: float = 0
    output: str = ""
    turns: tuple = ()  # the wall time of each sample that it stands for


def launch(command, env, stdout):
    began = time.perf_counter()
    process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=stdout, stderr=subprocess.DEVNULL,
                               process_group=0)
    with open(os.pidfd_open(process.pid)) as exited:
        try:
            select.select([exited], [], [], TIMEOUT_SECONDS)
            wall = time.perf_counter() - began
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise SystemExit(f"status {process.returncode} from {' '.join(map(str, command))}")
    return Sample(wall * 1e3, (usage.ru_utime + usage.ru_stime) * 1e3)


def measure(command, env, launches=0):
    """One sample. With `launches`, its times are the median of that many."""
    with tempfile.TemporaryFile("w+") as output, tempfile.NamedTemporaryFile("r") as rss:
        # A child's peak RSS includes its parent's at exec, hence the small time(1) in between.
        sample = launch(["/usr/bin/time", "-f%M", "-o", rss.name, *command], env, output)
        if launches:
            sample = typical([launch(command, env, subprocess.DEVNULL) for _ in range(launches)])
        output.seek(0)
        return Sample(sample.wall_ms, sample.cpu_ms, int(rss.read()) / 1024, output.read().strip())


def typical(samples):
    figures = (median(getattr(s, name) for s in samples) for name in ("wall_ms", "cpu_ms", "rss_mib"))
    return Sample(*figures, sorted(s.output for s in samples)[len(samples) // 2], tuple(s.wall_ms for s in samples))


def ratio(one, other):
    """The median of the ratios within each turn, which a machine that changes its speed disturbs least."""
    return median(mine / theirs for mine, theirs in zip(one.turns, other.turns))
