"""The default logit's terms for repeated events."""

from rankgrowth.inference.likelihood.history import History

PAIR_TERMS = "any(repeat_count)", "log1p(repeat_count)", "log1p(since_repeat)", "log1p(repeat_lag)"


def list_repeat_terms(history: History) -> list[str]:
    """Return the terms of a pair's earlier events, or none if `history` has no use for them."""
    if not (history.repeats and history.directed):
        return []
    is_repeat, _, delay, _ = PAIR_TERMS
    replies = [f"reciprocal*{is_repeat}", f"log1p(since_reciprocal)*{delay}"]
    return [*PAIR_TERMS, f"{delay}^2", *replies * (not history.graph.is_two_mode)]
