#!/usr/bin/env python3
"""Runs the buggy kernels of tests/cooperation under compute-sanitizer, and prints who finds what.

It needs a GPU and the built `cooperation` test program. A kernel that could hang is not run.
"""

import argparse
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
SECONDS = 40


@dataclass(frozen=True)
class Bug:
    """A buggy kernel, and what the simulator says of it."""

    name: str
    verdict: str
    ends_on_gpu: bool


def list_bugs(program: str) -> list[Bug]:
    """Runs every buggy kernel on the simulator."""
    command = [program, "--exact", "bugs::list", "--nocapture"]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    rows = re.findall(r"^bug\t(\w+)\t(.+)\t(\w+)$", text, re.MULTILINE)
    return [Bug(name, verdict, ends == "true") for name, verdict, ends in rows]


def flagged(sanitizer: str, program: str, tool: str, names: list[str], suffix: str) -> set[str]:
    """The kernels that the tool reports. One process runs them all, unless a report ends it."""
    command = [sanitizer, "--tool", tool, "--print-limit", "0", "--show-backtrace", "device"]
    command += ["--report-api-errors", "no"]
    command += [program, "--exact", "bugs::on_gpu", "--ignored", "--nocapture"]
    found: set[str] = set()
    while names:
        environment = {**os.environ, "KERNEL_BUGS": ",".join(name + suffix for name in names)}
        done = subprocess.run(
            command, check=False, capture_output=True, text=True, env=environment, timeout=SECONDS
        )
        text = done.stdout + done.stderr
        reports = "\n".join(re.findall(r"=========.*", text))
        found |= {name for name in names if re.search(rf"\b{name}\b", reports)}
        ran = len(re.findall(r"^ran\t", text, re.MULTILINE))
        if ran < len(names) and names[ran] not in found:
            sys.exit(f"{tool} stopped at {names[ran]}{suffix} without reporting it:\n{text[-3000:]}")
        names = names[ran + 1 :]
    return found


def main() -> None:
    """Prints the table as Markdown."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the cooperation test program")
    parser.add_argument("--sanitizer", default="compute-sanitizer", help="the tool's path")
    options = parser.parse_args()
    program = os.path.abspath(options.program)

    bugs = list_bugs(program)
    buggy = [bug.name for bug in bugs if bug.ends_on_gpu]
    batches = [(buggy[0::2], ""), (buggy[1::2], ""), ([bug.name for bug in bugs], ":fixed")]
    with ThreadPoolExecutor(len(TOOLS) * len(batches)) as pool:
        jobs = {
            tool: [pool.submit(flagged, options.sanitizer, program, tool, *b) for b in batches]
            for tool in TOOLS
        }
        found = {tool: jobs[tool][0].result() | jobs[tool][1].result() for tool in TOOLS}
        alarms = {tool: jobs[tool][2].result() for tool in TOOLS}

    print("| Kernel | Simulator | " + " | ".join(TOOLS) + " |")
    print("|---" * (2 + len(TOOLS)) + "|")
    for bug in bugs:
        missed = "-" if bug.ends_on_gpu else "not run"
        cells = ["found" if bug.name in found[tool] else missed for tool in TOOLS]
        print(f"| `{bug.name}` | {bug.verdict} | " + " | ".join(cells) + " |")
    total = len(set().union(*found.values()))
    print(f"\nThe simulator finds all {len(bugs)}.", end=" ")
    print(f"Of the {len(buggy)} that are safe to run, compute-sanitizer finds {total}.")
    for tool, names in alarms.items():
        if names:
            print(f"{tool} also reports these fixed kernels: {', '.join(sorted(names))}.")


if __name__ == "__main__":
    main()
