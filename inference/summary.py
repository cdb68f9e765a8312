"""Formatting of an `Inference` as sentences and tables."""

import math
import textwrap
from typing import Any

from rankgrowth.graphstore.protocols import is_directed
from rankgrowth.inference import coefficient_table, formatting
from rankgrowth.inference.default_rules import DEFAULT_RULES, get_rule_name
from rankgrowth.inference.ranked_fits import RankedFits
from rankgrowth.utils.formatting import format_number, join_words

_LINE_WIDTH = 100
_SMALL_DIFFERENCE_NATS = 0.02
_MAX_SOURCES_PER_TIME = 3
_MAX_TERMS_WITH_GAINS = 8  # in a summary, since each added gain takes a refit


def format_verdict(result: RankedFits) -> str:
    """Describe the best rule, its gain, its ties and its uncertain components and parameters."""
    scope = (
        f" This covers only the {result.counts.choices:,} edges that nodes made on arrival. "
        "The source of the other undirected edges is unknown."
    )
    return _describe_best(result) + scope * bool(result.without_chooser)


def _describe_best(result: RankedFits) -> str:
    best, significant_names = result.best, result._significant_names
    if not significant_names:
        return "No rule that was tried predicts this network's edges better than uniform choice."
    if best.name not in significant_names:
        names = join_words(
            [f'"{name}" ({_format_ratio(result[name].gain)})' for name in significant_names]
        )
        return (
            "The evidence is inconclusive. The held-out edges are significantly likelier under "
            f'{names} than under uniform choice. That does not hold for "{best.name}", which has '
            "the most support from all the edges."
        )
    subject = best.rule.get_description(two_mode=result.graph.is_two_mode)
    if best.name not in (get_rule_name(best.rule), "closure", "mixture"):
        subject = f'"{best.name}"' + f", {subject}" * (not subject.startswith("the rule"))
    sentences = [
        f"This network's edges are best predicted by {subject}."
        if len(result) > 1
        else f"One rule was tried: {subject}.",
        f"A typical held-out edge is {_format_ratio(best.gain)} as likely as under uniform choice.",
    ]
    if effects := list(best._main_effects):
        noun = "effects are" if len(effects) > 1 else "effect is"
        sentences.append(f"The largest {noun} {join_words(effects)}.")
    sentences += _describe_lead(result)
    for name, reason in result._find_uncertain_components(best.name).items():
        sentences.append(f'The component "{name}" is uncertain: {reason}.')
    if unbounded := [name for name in best.parameters if _is_unbounded(name, *best.interval(name))]:
        names = join_words([*map(formatting.format_parameter_name, unbounded)], "or")
        sentences.append(f"The data cannot bound {names}.")
    if result._sources_per_time > _MAX_SOURCES_PER_TIME and any(
        part.depends_on_time_order for part in best.rule.parts
    ):
        sentences.append(
            f"About {result._sources_per_time:,.0f} sources share each time. If the times are "
            "rounded, the effects of age and recency are biased. Other effects may then be "
            "artefacts of the rounding."
        )
    return " ".join(sentences)


def _describe_lead(result: RankedFits) -> list[str]:
    """Describe the best rule's ties, or else its paired difference from the next rule."""
    if result.ties:
        names = [*dict.fromkeys(_format_rule_name(result, name) for name in result.ties)]
        return [f"It ties with {join_words(names)}: the gains do not differ significantly."]
    if (name := result._runner_up_name) is None:
        return []
    difference, error = result.difference(result.best.name, name)
    qualifier = "narrowly but " * (difference < _SMALL_DIFFERENCE_NATS)
    return [
        f"It is {qualifier}clearly ahead of the next rule, {_format_rule_name(result, name)}.",
        f"The paired difference in gain is {formatting.format_gain(difference, error)} nats a "
        "choice (± one standard error)."
        if math.isfinite(difference)
        else "That rule gives probability 0 to some held-out edges.",
    ]


def format_basis(result: RankedFits) -> str:
    """Describe which edges were scored, and how."""
    counts, graph = result.counts, result.graph
    skipped = {
        "to a new node": counts.to_new_nodes,
        "without a known source": result.without_chooser,
        "without a time": counts.without_time,
    }
    reasons = [f"{count:,} {reason}" for reason, count in skipped.items() if count]
    unit = "events" if result.repeats else "directed " * is_directed(graph) + "edges"
    shadowed = [name for name in DEFAULT_RULES if name in result and name in graph.attributes]
    return (
        f"Of {counts.arcs:,} {unit}, {counts.choices:,} are scored as choices. "
        + (f"Not scored: {join_words(reasons)}. " if reasons else "")
        + f"{result.before_birth:,} are dated before their target's birth. Such a target counts "
        "as present from its first edge. "
        * bool(result.before_birth)
        + _format_omitted_data(result)
        + "The graph has two modes: the first side chooses among the second. " * graph.is_two_mode
        + "".join(f'"{name}" is the built-in rule, not "attribute:{name}". ' for name in shadowed)
        + f"The last {counts.held_out:,} choices are held out. A gain is their mean log-likelihood "
        "ratio against uniform choice, in nats. A difference is the best rule's gain minus the "
        "row's. ± gives one standard error. "
        + "A random sample of the choices was scored. " * result.sampled
        + "Twins were used to correct the bias of partial views. " * result.corrected
        + f"Seed {result.seed}."
    )


def _format_omitted_data(result: RankedFits) -> str:
    repeat_count, loop_count, columns = result.left_out
    repeats = "repeats of an event at the same time"
    if not result.repeats:
        repeats = "repeats of an edge (--repeats or repeats=True scores them)"
    items = [f"{repeat_count:,} {repeats}"] * bool(repeat_count)
    items += [f"{loop_count:,} self-loops"] * bool(loop_count)
    names = textwrap.shorten(", ".join(columns), _LINE_WIDTH, placeholder=" ...")
    items.append("weights and other edge columns" + (f" ({names})" if columns else ", if any"))
    return f"Left out: {'; '.join(items)}. "


def format_text(result: RankedFits) -> str:
    """Format the verdict, the table and the basis for a terminal."""
    header = ["rule", "gain", "difference"], ["parameters (95% intervals)"]
    fields, parameters = zip(header, *_list_rule_rows(result), strict=True)
    lines = [textwrap.fill(format_verdict(result), _LINE_WIDTH), ""]
    for prefix, texts in zip(coefficient_table.align_rows([*fields]), parameters, strict=True):
        separator = "\n  " + " " * len(prefix)
        lines.append(f"{prefix}  {separator.join(texts)}".rstrip())
    for name, rows in _list_coefficient_tables(result):
        lines += ["", result[name]._format_headline(), *coefficient_table.align_rows(rows)]
    return "\n".join([*lines, "", textwrap.fill(format_basis(result), _LINE_WIDTH)])


def get_template_context(result: RankedFits) -> dict[str, Any]:
    """Return the variables of the notebook view, which the report shows too."""
    return {
        "verdict": format_verdict(result),
        "basis": format_basis(result),
        "rule_rows": _list_rule_rows(result),
        "coefficient_tables": _list_coefficient_tables(result),
    }


def _list_rule_rows(result: RankedFits) -> list[tuple[list[str], list[str]]]:
    """Return each rule's name, gain and difference from the best, and its lines of parameters."""
    rows = []
    for name, fit in result.items():
        difference = formatting.format_gain(*result.difference(result.best.name, name))
        fields = [name, formatting.format_gain(fit.gain, fit.error)]
        fields.append("" if fit.rule is result.best.rule else difference)
        rows.append((fields, _format_parameters(result, name)))
    return rows


def _list_coefficient_tables(result: RankedFits) -> list[tuple[str, list[list[str]]]]:
    tables = []
    for fit in result._fits_with_tables:
        is_short = len(fit.parameters) <= _MAX_TERMS_WITH_GAINS
        table = fit.to_pandas() if is_short else fit._build_table()
        tables.append((fit.name, coefficient_table.format_rows(table)))
    return tables


def _format_parameters(result: RankedFits, name: str) -> list[str]:
    """Return a line for each component of the rule `name`."""
    fit = result[name]
    if (first := next(other for other in result if result[other].rule is fit.rule)) != name:
        return [f"the same as {first}"]
    if fit._has_coefficients:
        return [f"{len(fit.parameters)} term{'s' * (len(fit.parameters) > 1)}"]
    by_part: dict[str, list[str]] = {}
    for key, text in zip(fit.parameters, fit.summary(), strict=True):
        part, _, _ = key.rpartition(".")
        by_part.setdefault(part, []).append(text.removeprefix(f"{part}."))
    if getattr(fit.rule, "full_view", False):
        by_part[""].append("full view")
    for part in result._find_uncertain_components(name):
        by_part[part].append("uncertain")
    return [f"{part}{': ' * bool(part)}{', '.join(texts)}" for part, texts in by_part.items()]


def _format_rule_name(result: RankedFits, name: str) -> str:
    """Return the rule's description, or `name` if the description is long or ambiguous."""
    rule = result[name].rule
    description = rule.get_description()
    matches = {fit.rule for fit in result.values() if fit.rule.get_description() == description}
    is_unique = len(rule.parts) == len(matches) == 1 and name in (get_rule_name(rule), "mixture")
    return description if is_unique else f'"{name}"'


def _is_unbounded(name: str, low: float, high: float) -> bool:
    return math.isinf(low) or math.isinf(high) or (name.rpartition(".")[2] == "h" and low == 0)


def _format_ratio(gain: float) -> str:
    return f"{format_number(math.exp(gain))} times"
