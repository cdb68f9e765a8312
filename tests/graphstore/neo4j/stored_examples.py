"""The inputs from which version 0.2.0 wrote graphs-0.2.0.json. Changing them invalidates it."""

import numpy as np

import rankgrowth as rg

EDGES = [(1, 0), (2, 0), (2, 1), (0, 2), (3, 2)]
LABELS = ["ann", "Zoë", "007", "two\nlines", "isolated"]


def build_graphs():
    """Build the graphs whose load or run finished, by name."""
    dates = np.datetime64("2020-01-31T12:00:00.000001") + np.arange(5) * np.timedelta64(1, "D")
    attributes = {
        "group": ["a", "b", None, "a", "é"],
        "degree": [5, 4, 3, 2, 1],
        "weight": [0.5, None, 1.5, -2.0, 1e300],
        "active": [True, False, True, True, False],
        "joined": dates,
    }
    return {
        "dates": rg.Graph(
            EDGES, 5, labels=LABELS, times=[*dates[:4], None], births=dates, attributes=attributes
        ),
        "integers": rg.Graph(
            EDGES, 5, labels=[10, 30, 20, -1, 2**40], times=[1, 2, 2, 3, 2**53 + 1], births=range(5)
        ),
        "floats": rg.Graph(EDGES, 5, times=[0.5, 1.25, None, 2.0, 3.5], scores=[1.0, 0.5, 2, 2, 3]),
        "undirected": rg.Graph(
            EDGES[:3], 5, labels=LABELS, metadata={"directed": False, "by": "é"}
        ),
        "grown": rg.grow(12, m=2, rank_by="fitness", rng=1),
    }


def get_run_parameters():
    """The parameters of the run named "mixture", which was interrupted at 15 nodes."""
    rule = rg.Mixture({rg.ByRank("degree"): 0.5, rg.Preferential(0.8): 0.2, rg.Closure(): 0.3})
    return {"n": 40, "m": 2, "rule": rule, "rng": 1}
