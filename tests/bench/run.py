"""Runs weir and its peers in turns, checks their results, and prints the tables of docs/performance.md."""
import argparse
import contextlib
import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import tools
from measure import measure, ratio, typical
from rows import file_of_rows
from servers import nginx, postgres, redis, test_server

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent.parent / "build"
WEIR = BUILD / "weir"

PROGRAMS = {
    "weir": [WEIR, HERE / "workloads.lua"],
    "fastq": ["node", HERE / "peer.js"],
    "luv": ["lua5.4", HERE / "peer.lua"],
    "errgroup": [BUILD / "bench/peer-go"],
    "go-pool": [BUILD / "bench/peer-go"],
    "make": ["bash", HERE / "peer.sh"],
    "xargs": ["bash", HERE / "peer.sh"],
    "curl": ["bash", HERE / "peer.sh"],
    "undici": ["node", HERE / "peer.js"],
    "node": ["node", HERE / "peer.js"],
    "python": ["python3", HERE / "peer.py"],
    "go": [BUILD / "bench/peer-go"],
}
POOLS = ["fastq", "luv", "errgroup", "go-pool"]
STARTERS = ["errgroup", "go-pool", "make", "xargs"]

# name: (size, its peers, weir's variants of it)
WORKLOADS = {
    "each": (1_000_000, ["fastq", "go-pool"], []),
    "map": (1_000_000, ["fastq", "go-pool"], []),
    "dispatch": (1_000_000, POOLS, ["defaults", "options", "stream"]),
    "yield": (1_000_000, POOLS, []),
    "chain": (200_000, POOLS, []),
    "sleep": (100_000, POOLS, []),
    "dag": (100_000, POOLS, []),
    "flood": (10_000_000, POOLS, []),
    "spawn": (5_000, STARTERS, ["spawn_with_heap"]),
    "http": (50_000, ["undici", "curl", "go-pool"], []),
    "channel": (1_000_000, ["go"], []),
    "csv": (300_000, ["python", "go"], []),
    "jsonl": (300_000, ["node", "python", "go"], []),
    "start": (50, ["lua5.4"], []),
}

# (script, name, size), each also run at ten times that
SCALED = [("workloads", "each", 300_000), ("workloads", "map", 300_000), ("workloads", "stream", 300_000),
          ("workloads", "dispatch", 300_000), ("workloads", "chain", 100_000), ("workloads", "dag", 100_000),
          ("bounds", "keys", 100_000), ("bounds", "graph_layers", 10_000), ("bounds", "graph_line", 10_000),
          ("bounds", "graph_join", 10_000)]

# (name, size, weir's options)
BOUNDS = [("spin", 0, []), ("spin_in_pcall", 0, []), ("hog", 0, ["--memory", "64M"]), ("failures", 1_000_000, []),
          ("rate", 20_000, []), ("rate", 100_000, []), ("idle", 3, []), ("stream", 10_000_000, []),
          ("slow_stream", 10_000_000, []), ("threads", 100_000_000, [])]


def checksum(workload, n):
    if workload == "dag":
        values = list(range(1, n + 1))
        for i in range(100, n):
            values[i] = (values[i] + values[i - 100] + values[i - i % 100 - 100 + (i + 1) % 100]) % 1000003
        return sum(values)
    total = n * (n + 1) // 2
    return {"chain": 32 * total + 57 * n, "spawn": n, "http": 1024 * n}.get(workload, total)


def in_turns(commands, runs, launches=0, before_each=lambda: None):
    """The typical sample of each command. Taking turns gives all of them the same weather."""
    samples = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            env = dict(os.environ, PEER=str(name), no_proxy="127.0.0.1",
                       NODE_PATH=BUILD / "bench/node_modules")
            env.pop("NODE_EXTRA_CA_CERTS", None)  # Node would parse them at every start
            before_each()
            samples[name].append(measure(command, env, launches))
    return {name: typical(taken) for name, taken in samples.items()}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def cell(sample):
    return f"{sample.wall_ms:.{2 if sample.wall_ms < 10 else 0}f} / {sample.rss_mib:.1f}"


def verify(results, workload, n):
    for name, sample in results.items():
        if sample.output != f"checksum {checksum(workload, n)}":
            raise SystemExit(f"{name} has a wrong result in {workload}: {sample.output}")


def input_of(workload):
    """A context that gives the URL or path that the workload reads."""
    if workload in ("csv", "jsonl"):
        return file_of_rows(workload, WORKLOADS[workload][0])
    return nginx() if workload == "http" else contextlib.nullcontext("")


def compare(workload, runs, url=""):
    n, peers, variants = WORKLOADS[workload]
    if workload == "start":
        results = in_turns({"weir": [WEIR, os.devnull], "lua5.4": ["lua5.4", os.devnull]}, runs, n)
    else:
        commands = {name: [*PROGRAMS[name], workload, str(n), url] for name in ["weir", *peers]}
        results = in_turns(commands | {name: [*PROGRAMS["weir"], name, str(n)] for name in variants}, runs)
        verify(results, workload, n)
    row(workload, cell(results["weir"]), ", ".join(f"{name} {cell(results[name])}" for name in peers),
        ", ".join(f"{ratio(results['weir'], results[name]):.2f}" for name in peers))
    for name in variants:
        row(name, cell(results[name]), "", f"{ratio(results[name], results['weir']):.2f} of {workload}")


def scale(runs):
    heading("Workload", "Size", "ms / MiB", "At ten times that", "Time ratio")
    for script, name, n in SCALED:
        small, large = in_turns({k: [WEIR, HERE / f"{script}.lua", name, str(k)] for k in (n, 10 * n)}, runs).values()
        row(name, f"{n:,}", cell(small), cell(large), f"{ratio(large, small):.1f}")


def bounds(runs):
    heading("Workload", "Size", "ms / MiB", "CPU ms", "Result")
    for name, n, options in BOUNDS:
        sample = in_turns({name: [WEIR, *options, HERE / "bounds.lua", name, str(n)]}, runs)[name]
        row(name, f"{n:,}" if n else "", cell(sample), f"{sample.cpu_ms:.0f}", sample.output)


def transfers(_):
    """One run of each: their figure is memory."""
    heading("Workload", "Size", "ms / MiB", "Result")
    with tempfile.TemporaryDirectory() as directory:
        for name, n in [("download", 10**9), ("upload", 10**9)]:
            with test_server() as url:
                command = [WEIR, HERE / "bounds.lua", name, str(n), url, f"{directory}/file"]
                sample = in_turns({name: command}, 1)[name]
                row(name, f"{n:,}", cell(sample), sample.output)
        for n in (20_000, 200_000):
            Path(directory, "rows.csv").write_text("text\n" + "".join(f"row {i}\n" for i in range(n)))
            Path(directory, "rows.csv.db").unlink(missing_ok=True)
            with test_server() as url:
                # The server's window is shorter, by the time that a request may spend on its way.
                api = f"{url}/api?requests=4000&tokens=11000&period=0.9"
                example = HERE / "../../examples/api_rows.lua"
                command = [WEIR, example, f"{directory}/rows.csv", api, "4000/s", "11000/s"]
                sample = in_turns({"api_rows": command}, 1)["api_rows"]
                counts = in_turns({"counts": ["curl", "-s", f"{url}/counts"]}, 1)["counts"].output
                result = f"{len(sample.output.splitlines())} answers, {json.loads(counts)['breaches']} breaches"
                row("api_rows", f"{n:,}", cell(sample), result)


def observed(runs):
    heading("Options", "Size", "ms / MiB", "Time to that with none")
    for n, variants in [(3_000_000, [["--progress", "--listen", "0"], ["--summary"]]),
                        (200_000, [["--log", os.devnull], ["--trace", os.devnull]])]:
        commands = {}
        for options in [[], *variants]:
            line = shlex.join([str(WEIR), "--no-progress", *options, str(HERE / "workloads.lua"), "yield", str(n)])
            name = " ".join(word for word in options if word.startswith("--")) or "none"
            commands[name] = ["script", "-qec", line, os.devnull]  # which gives it a terminal
        results = in_turns(commands, runs)
        for name, sample in results.items():
            row(name, f"{n:,}", cell(sample), f"{ratio(sample, results['none']):.2f}")


def stores(runs):
    heading("Workload", "Store", "Size", "weir, ms / MiB", "Peer, ms / MiB", "Ratio")
    with tempfile.TemporaryDirectory() as directory, redis() as cache, postgres() as server:
        database = server.removesuffix("postgres") + "bench"
        addresses = {"Redis": cache, "PostgreSQL": database, "SQLite": Path(directory, "file.db")}

        def race(workload, n, kinds, peer, script, address):
            def commands(size):
                own = {kind: [WEIR, "--sync=normal", HERE / "workloads.lua", workload, size, addresses[kind]]
                       for kind in kinds}
                return own | {peer: ["node", HERE / script, workload, size, address]}

            def start_afresh():
                """With the tables made, so that making them is not timed."""
                empty(directory)
                if "PostgreSQL" in kinds:
                    subprocess.run(["psql", "-Xq", server, "-c", "DROP DATABASE IF EXISTS bench", "-c",
                                    "CREATE DATABASE bench"], check=True, stderr=subprocess.DEVNULL)
                    in_turns(commands("1"), 1)

            results = in_turns(commands(str(n)), runs, before_each=start_afresh)
            verify(results, workload, n)
            for kind in kinds:
                row(workload, kind, f"{n:,}", cell(results[kind]), f"{peer} {cell(results[peer])}",
                    f"{ratio(results[kind], results[peer]):.2f}")

        race("bulk", 50_000, ["Redis", "SQLite"], "BullMQ", "peer.js", cache)
        race("jobs", 20_000, ["Redis"], "BullMQ", "peer.js", cache)
        race("roundtrip", 3_000, ["Redis"], "BullMQ", "peer.js", cache)
        race("bulk", 50_000, ["PostgreSQL"], "graphile-worker", "peer_postgres.js", database)
        race("workflow", 2_000, ["PostgreSQL", "SQLite"], "DBOS", "peer_postgres.js", database)


def workflows(_):
    """One run of each, on SQLite."""
    heading("Workload", "Size", "ms / MiB", "Result")
    with tempfile.TemporaryDirectory() as directory:
        def run(name, n, *options):
            command = [WEIR, "--sync=normal", *options, HERE / "workflows.lua", name, str(n), f"{directory}/file.db"]
            return in_turns({name: command}, 1)[name]

        for name, n, options in [("children", 100_000, []), ("loop", 10_000, ["--virtual-time"])]:
            tenth, whole = run(name, n // 10, *options), run(name, n, *options)
            row(name, f"{n:,}", cell(whole), f"{ratio(whole, tenth):.1f} times as long as a tenth")
        empty(directory)
        for name in ("suspend", "idle", "beside"):
            sample = run(name, 1_000_000)
            row(name, "1,000,000", cell(sample), sample.output)


def empty(directory):
    for path in Path(directory).iterdir():
        path.unlink()


def durable(runs):
    heading("Workload", "Size", "weir, ms / MiB", "Peers, ms / MiB")
    with tempfile.TemporaryDirectory() as directory, redis() as url:
        file, n = Path(directory, "file.db"), 500_000
        peers = {kind: [BUILD / "bench/inserts", kind, str(n), file] for kind in ("append", "keyed")}
        commands = {"weir": [*PROGRAMS["weir"], "record", str(n), file]} | peers
        results = in_turns(commands, runs, before_each=lambda: empty(directory))
        verify(results, "record", n)
        row("record", f"{n:,}", cell(results["weir"]), ", ".join(f"{name} {cell(results[name])}" for name in peers))

        heading("Workload", "Size", "ms / MiB", "Result")
        for name in ("redis_cpu", "redis_cpu_singly"):
            sample = in_turns({name: [WEIR, HERE / "durable.lua", name, "20000", url]}, runs)[name]
            row(name, "20,000", cell(sample), sample.output)
        for name, n in [("resume", 1_000_000), ("backlog", 1_000_000), ("keyed_backlog", 1_000_000)]:
            empty(directory)
            command = [WEIR, HERE / "durable.lua", name, str(n), file]
            if name == "resume":
                subprocess.run([*command, "die"], check=False)
            sample = in_turns({name: command}, 1)[name]
            row(name, f"{n:,}", cell(sample), sample.output)


def search(_):
    """One run on each store."""
    heading("Store", "Jobs", "The search, and a worker meanwhile")
    with tempfile.TemporaryDirectory() as directory, redis() as cache, postgres() as server:
        for name, store in [("SQLite", Path(directory, "file.db")), ("PostgreSQL", server), ("Redis", cache)]:
            command = [WEIR, "--sync=normal", HERE / "durable.lua", "search", "1000000", store]
            row(name, "1,000,000", in_turns({name: command}, 1)[name].output)


def as_tools(runs):
    heading("Workload", "Size", "weir, ms / MiB", "Peers, ms / MiB", "Time ratio")
    for cells in tools.rows(WEIR, lambda commands: in_turns(commands, runs), cell):
        row(*cells)


def main():
    tables = {"scale": scale, "bounds": bounds, "transfers": transfers, "durable": durable, "stores": stores,
              "workflows": workflows, "search": search, "observed": observed, "tools": as_tools}
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {' '.join([*WORKLOADS, *tables])} (default: all)")
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    names = args.names or [*WORKLOADS, *tables]
    if args.runs < 1 or not set(names) <= {*WORKLOADS, *tables}:
        parser.error("an unknown name, or fewer than one run")
    if set(names) & set(WORKLOADS):
        heading("Workload", "weir, ms / MiB", "Peers, ms / MiB", "Time ratios")
    for name in WORKLOADS:
        if name in names:
            with input_of(name) as url:
                compare(name, args.runs, url)
    for name, table in tables.items():
        if name in names:
            table(args.runs)


main()
