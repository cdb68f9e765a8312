"""From a fresh clone, with only Python: set up `.venv`, then run the demo or the tests.

python3 start.py demo [options of `rankgrowth demo`]
python3 start.py test [options of pytest]
python3 start.py setup
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MIN_PYTHON_VERSION = (3, 15)


def install_project(extras: str) -> None:
    """Install the project, unless the file list and `pyproject.toml` are unchanged.

    A strict editable install is a tree of links to the source files, which editors can follow.
    """
    import tomllib  # after the check of Python's version

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    directories = tomllib.loads(project)["tool"]["setuptools"]["package-dir"].values()
    files = (str(path) for directory in directories for path in (ROOT / directory).rglob("[!.]*.*"))
    state = "\n".join([project, *sorted(name for name in files if "__pycache__" not in name)])
    digest, stamp = hashlib.sha256(state.encode()).hexdigest(), ENVIRONMENT / "installed"
    has_link_tree = any(ROOT.glob("build/__editable__.*"))
    if has_link_tree and stamp.exists() and stamp.read_text().startswith(digest + extras):
        return
    check_version = f"import sys; sys.exit(sys.version_info < {MIN_PYTHON_VERSION})"
    if PYTHON.exists() and subprocess.call([str(PYTHON), "-c", check_version]):
        sys.exit(f"{ENVIRONMENT} has a Python older than 3.15. Delete it, and rerun start.py.")
    print(f"Installing rankgrowth into {ENVIRONMENT.name} ...", file=sys.stderr)
    if not list(PYTHON.parent.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", f".{extras}"]
    if subprocess.call([*pip, "--config-settings", "editable_mode=strict"], cwd=ROOT):
        sys.exit("pip install failed; see its output above.")
    stamp.write_text(digest + extras)


def main(task: str = "", *options: str) -> int:
    if sys.version_info < MIN_PYTHON_VERSION:
        sys.exit(f"rankgrowth needs Python 3.15 or newer, got {sys.version.split()[0]}.")
    if task not in ("demo", "test", "setup"):
        sys.exit(__doc__)
    install_project("" if task == "demo" else "[dev]")
    if task == "demo":
        return subprocess.call([str(PYTHON), "-m", "rankgrowth", "demo", *options])
    if task == "test":
        # tests/conftest.py defines the groups and their order.
        xdist = ["--numprocesses=2", "--dist=loadgroup", "--no-loadscope-reorder"]
        return subprocess.call([str(PYTHON), "-m", "pytest", *xdist, *options], cwd=ROOT)
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
