"""Link prediction: accuracy on public networks and tgbl-wiki, and the speed of top-10 lists."""

import time

import numpy as np
from harness import measure_seconds, parse_quick_flag, print_heading, print_row
from timed_networks import DATA_DIRECTORY, FILES, load_network

import rankgrowth as rg

RULES = {
    "uniform": rg.Uniform(),
    "preferential": rg.Preferential(),
    "by degree": rg.ByRank("degree"),
    "by recent edges, partial views": rg.ByRank("recent", h=0.1),
    "closure": rg.Closure(),
    "mixture": rg.Mixture({rg.ByRank("degree"): 1, rg.ByRank("latest"): 1, rg.Closure(): 1}),
}


def print_accuracy(names: list[str]) -> None:
    """Compare with the baselines on all held-out edges, and with the mixture on 2,000 batches."""
    print("\n| Network | Logit | Best baseline | Lead | Mixture | Lead |")
    print("|---|--:|---|--:|--:|--:|")
    for name in names:
        if (graph := load_network(name)) is None:
            continue
        table = rg.evaluate_links(graph, sample_size=10**9, rng=7)
        size = round(2000 * table.ranks.groupby(["source", "time"]).size().mean())
        mixture = rg.evaluate_links(graph, "mixture", sample_size=size, rng=7)
        best = table.mrr.iloc[1:].idxmax()
        pairs = mixture.ranks.iloc[:, :4].merge(table.ranks, on=["source", "target", "time"])
        leads = (
            1 / table.ranks.logit - 1 / table.ranks[best],
            1 / pairs.logit - 1 / pairs.iloc[:, 3],
        )
        blocks = [lead.groupby(np.arange(len(lead)) * 20 // len(lead)).mean() for lead in leads]
        first, second = (f"{each.mean():.4f} ± {each.sem():.4f}" for each in blocks)
        print(
            f"| {name} | {table.mrr.logit:.3f} | {table.mrr[best]:.3f}, {best} | {first} "
            f"| {mixture.mrr.iloc[0]:.3f} | {second} |",
            flush=True,
        )


def print_tgbl_wiki() -> None:
    """Follow the Temporal Graph Benchmark. An edit of a page that is new counts as a miss."""
    if not (path := DATA_DIRECTORY / "wikipedia-edits.csv.gz").exists():
        return
    start, graph = time.perf_counter(), rg.read(path)
    events = graph.events()
    train_end, validation_end = np.quantile(events.time, [0.7, 0.85])
    rule = rg.predict_links(graph.before(int(train_end) + 1), [], repeats=True, rng=7).rule
    ranks = rg.evaluate_links(graph, rule, 0.151, repeats=True, sample_size=10**9).ranks
    test_events = events[events.time > validation_end]
    reciprocals = 1 / test_events.merge(ranks)[["logit", "repeat first"]]
    print(f"\ntgbl-wiki, {len(test_events):,} test events, {time.perf_counter() - start:.0f} s")
    print((reciprocals.sum() / len(test_events)).round(4).to_string(), flush=True)


def print_speed(node_count: int, source_count: int) -> None:
    """The peer is a call of `probabilities` for each source, extrapolated from five."""
    print_heading(f"Top-10 lists for {source_count:,} sources on {node_count:,} nodes")
    graph = rg.grow(node_count, rng=7)
    sources = np.random.default_rng(7).choice(node_count, source_count, replace=False)
    logit = rg.predict_links(graph, [0], rng=7).rule
    print_row("fitting the default logit", measure_seconds(lambda: rg.predict_links(graph, [])))
    for name, rule in (RULES | {"default logit": logit}).items():
        rg.predict_links(rg.grow(100), rule=rule)  # loads the compiled code
        seconds = measure_seconds(lambda rule=rule: rg.predict_links(graph, sources, rule=rule))
        peer = measure_seconds(
            lambda rule=rule: [rule.probabilities(graph, s) for s in sources[:5]]
        )
        print_row(name, seconds, peer * source_count / 5, 50)


if __name__ == "__main__":
    is_quick = parse_quick_flag(__doc__)
    print_speed(*((20_000, 500) if is_quick else (500_000, 5000)))
    print_accuracy([*FILES][: 1 if is_quick else None])
    if not is_quick:
        print_tgbl_wiki()
