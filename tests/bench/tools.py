"""Graph nodes with files against make and Ninja, and `weir each` against xargs."""
import contextlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

from measure import ratio

NODES, COMMANDS = 10_000, 5_000

FLOW = f"""
local weir = require "weir"
local nodes = {{}}
for i = 1, {NODES} do
  local input, output = "in/" .. i, "weir/" .. i
  nodes[output] = {{ function() weir.run {{ "cp", input, output }} end, inputs = {{ input }}, outputs = {{ output }} }}
end
weir.main(nodes)
"""


def write_project():
    """Each tool gets the same inputs, and a directory of its own to copy them to."""
    numbers = range(1, NODES + 1)
    for directory in ("in", "make"):
        os.mkdir(directory)
    for i in numbers:
        Path(f"in/{i}").write_text(f"{i}\n")
    Path("flow.lua").write_text(FLOW)
    Path("Makefile").write_text("all: " + " ".join(f"make/{i}" for i in numbers) + "\n" +
                                "".join(f"make/{i}: in/{i}\n\tcp $< $@\n" for i in numbers))
    Path("build.ninja").write_text("rule cp\n  command = cp $in $out\n" +
                                   "".join(f"build ninja/{i}: cp in/{i}\n" for i in numbers))


def times_of_outputs():
    return {path: path.stat().st_mtime_ns for tool in ("weir", "make", "ninja") for path in Path(tool).iterdir()}


def nothing_to_do(weir, measure_all):
    commands = {"weir": [weir, "flow.lua"], "make": ["make", "-s"], "make -r": ["make", "-sr"], "ninja": ["ninja"]}
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_project()
        for _ in range(2):  # weir's second run reads the outputs that were too new to go by their times
            for command in commands.values():
                subprocess.run(command, check=True, capture_output=True)
            time.sleep(0.1)
        before = times_of_outputs()
        results = measure_all(commands)
        if len(before) != 3 * NODES or times_of_outputs() != before:
            raise SystemExit("a tool has left out an output, or made one again")
    return results


def starts(weir, measure_all):
    lines = {"weir": '"$0" each -j "$1" -- echo', "xargs": 'xargs -n 1 -P "$1" echo'}
    cores = str(len(os.sched_getaffinity(0)))
    results = measure_all({name: ["sh", "-c", f"seq {COMMANDS} | {line}", weir, cores] for name, line in lines.items()})
    for name, sample in results.items():
        if sorted(map(int, sample.output.split())) != list(range(1, COMMANDS + 1)):
            raise SystemExit(f"{name} has a wrong output")
    return results


def rows(weir, measure_all, cell):
    """The table's rows. `measure_all` turns commands by name into samples by name."""
    workloads = [("up to date", NODES, nothing_to_do, "make"), ("each", COMMANDS, starts, "xargs")]
    for name, size, workload, rival in workloads:
        results = workload(weir, measure_all)
        own = results.pop("weir")
        yield (name, f"{size:,}", cell(own), ", ".join(f"{peer} {cell(sample)}" for peer, sample in results.items()),
               f"{ratio(own, results[rival]):.2f} of {rival}")
