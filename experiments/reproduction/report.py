"""The report: a self-contained HTML page, and a CSV table of its claims."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

lazy import pandas as pd

from rankgrowth import __version__
from rankgrowth.experiments.reproduction.claims import Claim
from rankgrowth.plots.rendering import render_template
lazy from rankgrowth.experiments.reproduction.context import OUT_DEGREE, ExperimentContext

PAGE_FILE, CLAIMS_FILE = "report.html", "claims.csv"
FIGURE_FORMATS = ("png", "pdf", "csv")

_PAPERS = {
    "growth": (
        "Scale-free network growth by ranking",
        "S. Fortunato, A. Flammini and F. Menczer, Phys. Rev. Lett. 96, 218701 (2006)",
    ),
    "ranks": ("Rank me thou shalln't Compare me", "A. Saxena and others, arXiv:1511.09050 (2015)"),
}
_DEFAULT_REASON = "No cause is known. If other seeds give the same, the claim or our code is wrong."
_DEFAULT_QUICK_REASON = "No cause is known. The tolerance is meant for the full run, so run that."


@dataclass(frozen=True)
class Section:
    """The results of one experiment."""

    name: str
    paper: str
    title: str
    text: str
    claims: list[Claim]


def write_report(
    sections: Sequence[Section], directory: Path, seed: int, quick: bool, command: str
) -> pd.DataFrame:
    """Write the page and the table to `directory`, which has the figures. Return the table."""
    default_reason = _DEFAULT_QUICK_REASON if quick else _DEFAULT_REASON
    table = pd.DataFrame(
        {
            "experiment": section.name,
            "claim": claim.statement,
            "expected": claim.acceptance.expected,
            "ours": claim.measurement.value,
            "stderr": claim.measurement.stderr,
            "tolerance": claim.acceptance.description,
            "low": claim.acceptance.low,
            "high": claim.acceptance.high,
            "verdict": "agrees" if claim.is_within_tolerance else "disagrees",
            "reason": None if claim.is_within_tolerance else claim.explanation or default_reason,
        }
        for section in sections
        for claim in section.claims
    )
    table.attrs = {"seed": seed}
    table.to_csv(directory / CLAIMS_FILE, index=False)
    page = render_template(
        "reproduction.html",
        title="rankgrowth: the papers, reproduced",
        version=__version__,
        command=command,
        context=ExperimentContext(seed, "", quick),
        edges_per_node=OUT_DEGREE,
        papers=_PAPERS,
        sections=sections,
        images={each.name: (directory / f"{each.name}.png").read_bytes() for each in sections},
        figure_formats=FIGURE_FORMATS,
        default_reason=default_reason,
        format_math=_format_math,
    )
    (directory / PAGE_FILE).write_text(page, "utf-8")
    return table


def _format_math(text: str) -> str:
    """Escape `text` as HTML, with `x^−a` and `x^(1/3)` as superscripts, `k_min` as a subscript."""
    html = re.sub(r"\^(?:\((.+?)\)|(−?\w+))", r"<sup>\1\2</sup>", escape(text))
    return re.sub(r"_([a-z]+)", r"<sub>\1</sub>", html)
