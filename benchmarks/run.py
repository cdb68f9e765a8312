"""Run each benchmark in a separate process, and print the tables as Markdown."""

import argparse
import os
import platform
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

SCRIPTS = {path.stem.removeprefix("bench_"): path for path in Path(__file__).parent.glob("bench_*")}
LIBRARIES = ("rankgrowth", "numpy", "numba", "pyarrow", "mesa", "networkit", "igraph")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", help=f"any of {', '.join(sorted(SCRIPTS))}; else all")
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    arguments = parser.parse_args()
    if unknown := set(arguments.topics) - set(SCRIPTS):
        parser.error(f"unknown topics: {', '.join(unknown)}")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES), flush=True)
    options = ["--quick"] if arguments.quick else []
    topics = arguments.topics or sorted(SCRIPTS)
    return max(subprocess.call([sys.executable, SCRIPTS[topic], *options]) for topic in topics)


if __name__ == "__main__":
    sys.exit(main())
