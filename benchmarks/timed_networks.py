"""Public temporal networks from SNAP and KONECT, which the project does not distribute.

Set RANKGROWTH_TIMED_NETWORKS to the directory of the files. Missing files are skipped.
"""

import os
from pathlib import Path

import numpy as np

import rankgrowth as rg

_DEFAULT_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "temporal"
DATA_DIRECTORY = Path(os.environ.get("RANKGROWTH_TIMED_NETWORKS", _DEFAULT_DIRECTORY))
FILES = {
    "CollegeMsg": ("CollegeMsg.txt.gz", {"time": 2}),
    "cit-HepPh": (
        "cit-HepPh.txt.gz",
        {"nodes": DATA_DIRECTORY / "cit-HepPh-dates.txt.gz", "birth": 1},
    ),
    "sx-mathoverflow-a2q": ("sx-mathoverflow-a2q.txt.gz", {"time": 2}),
    "soc-sign-bitcoinotc": ("soc-sign-bitcoinotc.csv.gz", {}),
    "chess": ("out.chess.gz", {}),
}


def load_network(name: str) -> rg.Graph | None:
    file, options = FILES[name]
    return rg.read(DATA_DIRECTORY / file, **options) if (DATA_DIRECTORY / file).exists() else None


def strip_metadata(graph: rg.Graph) -> rg.Graph:
    """Return `graph` without metadata, as if read from a table of source, target and time."""
    return rg.Graph(graph.edges(), graph.n_nodes, times=graph.edges()[:, 0].astype(np.int64))
