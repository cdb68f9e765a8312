"""The result of `infer`, with its text, JSON and HTML forms."""

import os
from pathlib import Path
from typing import Any

from rankgrowth import __version__
from rankgrowth.inference import summary
from rankgrowth.inference.ranked_fits import RankedFits
from rankgrowth.inference.rule_fit import to_json_number
lazy from rankgrowth.inference.report import write_report
lazy from rankgrowth.plots.rendering import render_template


class Inference(RankedFits):
    """The result of `infer`: a `RuleFit` for each rule's name, best first.

    Attributes
    ----------
    graph : Graph
    counts : named tuple
        The number of directed edges (`arcs`); of those that are `without_time`, lead
        `to_new_nodes`, or are scored (`choices`); and of the choices in the test set (`held_out`).
    without_chooser : int
        The number of undirected edges whose source is unknown, which are not scored.
    before_birth : int
        The number of edges that are dated before their target's stated arrival time.
    repeats : bool
        Whether every event was scored. `counts` then counts events, not distinct edges.
    left_out : named tuple
        The numbers of `repeats` and `self_loops` that were not scored, and the unused `columns`.
    sampled : bool
        Whether only a sample of the choices was scored.
    corrected : bool
        Whether twins were used to correct a fit's bias from edges that share one partial view.
    seed : int
        Pass it as `rng` to reproduce the result.

    Examples
    --------
    >>> import rankgrowth as rg
    >>> result = rg.infer(rg.grow(5000, rng=7), ["youth", "degree"], rng=7)
    >>> list(result), result.told_apart("degree", "youth")
    (['degree', 'youth'], True)
    """

    @property
    def verdict(self) -> str:
        """A summary of the result in a few sentences."""
        return summary.format_verdict(self)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        name: str = "the network",
        command: str | None = None,
        force: bool = False,
    ) -> None:
        """Write the results, with figures and a twin, as one self-contained HTML page.

        Parameters
        ----------
        path : str or path
        name : str
            The network's name in the title.
        command : str, optional
            The command shown for reproducing the result; by default, the call of `infer`.
        force : bool
            Whether to overwrite an existing file.
        """
        write_report(self, Path(path).expanduser(), name, command, force)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-serialisable values."""
        return {
            "verdict": self.verdict,
            "best": self.best.name,
            "ties": self.ties,
            "runner_up": self._runner_up_name,
            "rules": [*map(self._serialize_fit, self)],
            "counts": self.counts._asdict(),
            "without_chooser": self.without_chooser,
            "before_birth": self.before_birth,
            "repeats": self.repeats,
            "left_out": self.left_out._asdict() | {"columns": list(self.left_out.columns)},
            "two_mode": self.graph.is_two_mode,
            "sampled": self.sampled,
            "corrected": self.corrected,
            "seed": self.seed,
            "rankgrowth": __version__,
        }

    def _serialize_fit(self, name: str) -> dict[str, Any]:
        difference, error = map(to_json_number, self.difference(self.best.name, name))
        return self[name].to_dict() | {
            "difference": difference,
            "difference_error": error,
            "uncertain_components": list(self._find_uncertain_components(name)),
        }

    def __repr__(self) -> str:
        return summary.format_text(self)

    def _repr_html_(self) -> str:
        return render_template("inference_summary.html", **summary.get_template_context(self))
