"""Parameter recovery of `infer` on grown graphs, and its results on real networks."""

import itertools

import harness
import numpy as np
from timed_networks import FILES, load_network, strip_metadata

import rankgrowth as rg

VIEWS = {"full": {}, "h = 0.1": {"h": 0.1}, "h = 0.02": {"h": 0.02}, "beta = 1.1": {"beta": 1.1}}


def evaluate_rank_rules(n: int, alphas: list[float], out_degrees: list[int]) -> None:
    print(
        f"\n### Graphs of {n:,} nodes by age and by degree; alpha in {alphas}, m in {out_degrees}\n"
    )
    print("| View | True rule best | Intervals that cover | Worst alpha | Worst view |")
    print("|---|--:|--:|--:|--:|")
    seeds = itertools.count(1)
    for label, view in VIEWS.items():
        is_best, covered, errors, factors = [], [], [], [1.0]
        for ranking, alpha, m in itertools.product(("age", "degree"), alphas, out_degrees):
            seed = next(seeds)
            graph = rg.grow(n, m=m, rank_by=ranking, alpha=alpha, rng=seed, **view)
            result = rg.infer(strip_metadata(graph), rng=seed)
            fit = result[ranking]
            is_best.append(result.best.name == ranking)
            errors.append(abs(fit.rule.alpha / alpha - 1))
            for name, true_value in {"alpha": alpha, **view}.items():
                covered.append(is_covered(fit, name, true_value))
                if name in view:  # an undetected view counts as h = 1, or as infinite beta
                    ratio = (getattr(fit.rule, name) or np.inf) / true_value
                    factors.append(max(ratio, 1 / ratio))
        hit_counts = (f"{sum(hits)} of {len(hits)}" for hits in (is_best, covered))
        worst = (
            f"{max(errors):.1%} off | {max(factors):.2f}x" if view else f"{max(errors):.1%} off |"
        )
        print(f"| {label} | {' | '.join(hit_counts)} | {worst} |", flush=True)


def is_covered(fit: rg.RuleFit, name: str, true_value: float) -> bool:
    try:
        low, high = fit.interval(name)
    except ValueError:  # the fitted rule has no such parameter
        return False
    return low <= true_value <= high


def evaluate_other_rules(n: int, out_degrees: list[int]) -> None:
    print(f"\n### Graphs of {n:,} nodes by other rules; m in {out_degrees}\n")
    print("| Rule | Best | Highest gain |\n|---|---|--:|")
    for rule in rg.Uniform(), rg.Preferential(), rg.Preferential(0.7), rg.Preferential(1, 5):
        results = [
            rg.infer(strip_metadata(rg.grow(n, m=m, rule=rule, rng=m)), rng=m) for m in out_degrees
        ]
        names = ", ".join(result.best.name for result in results)
        highest = max(fit.gain for result in results for fit in result.values())
        print(f"| {rule} | {names} | {highest:.4f} |", flush=True)


def evaluate_real_networks() -> None:
    rule_names = "preferential", "degree", "recent", "latest", "closure", "mixture", "logit"
    print("\n### Held-out gains on real networks, in nats a choice\n")
    print(
        f"| Network | {' | '.join(rule_names)} | The mixture |\n|---|{'--:|' * len(rule_names)}---|"
    )
    for name in FILES:
        if (graph := load_network(name)) is not None:
            result = rg.infer(graph, rng=7)
            gains = " | ".join(f"{result[rule].gain:.2f}" for rule in rule_names)
            parameters = result["mixture"].parameters.items()
            weights = (
                f"{k.removesuffix('.share')} {v:.0%}" for k, v in parameters if ".share" in k
            )
            print(f"| {name} | {gains} | {', '.join(weights)} |", flush=True)


if __name__ == "__main__":
    if harness.parse_quick_flag(__doc__):
        evaluate_rank_rules(3000, [1.0], [3])
    else:
        evaluate_rank_rules(30_000, [0.5, 1.0, 1.6], [1, 3, 10])
        evaluate_other_rules(30_000, [1, 3, 10])
        evaluate_real_networks()
