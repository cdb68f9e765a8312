"""`RankModel` against a minimal Mesa model, and a custom agent against NetworkX."""

from functools import partial

import mesa
import networkx as nx
from harness import compare_workloads, measure_seconds, parse_quick_flag, print_heading, print_row

import rankgrowth as rg

SEED = 7


class MinimalModel(mesa.Model):
    def step(self):
        mesa.Agent(self).step()


class TriadicClosureAgent(rg.Creator):
    def pick(self):
        first = self.draw(1)
        return first + self.draw(self.n_links - 1, rule=rg.Closure())


class NeighbourAgent(rg.Creator):
    """Draws one target, and selects the others among its neighbours in `model.store`."""

    def pick(self):
        (first,) = self.draw(1)
        neighbours = self.model.store.neighbours(first)
        count = min(self.n_links - 1, len(neighbours))
        return [first, *self.rng.choice(neighbours, count, replace=False).tolist()]


def step_model(model, n):
    for _ in range(n - 1):
        model.step()
    return model


def run_minimal_model(n):
    return step_model(MinimalModel(rng=SEED), n)


def run_rank_model(n, **parameters):
    model = rg.RankModel(n, rng=SEED, **parameters)
    model.run_model(progress=False)
    return model


def step_rank_model(n, **parameters):
    return step_model(rg.RankModel(n, rng=SEED, **parameters), n)


def benchmark_against_mesa(n):
    print_heading(f"The Mesa model beside a bare one, {n:,} agents")
    baseline = partial(run_minimal_model, n)
    for case in {"rank_by": "degree"}, {"rank_by": "age", "h": 0.1}, {"rank_by": "fitness"}:
        settings = ", ".join(f"{name}={value}" for name, value in case.items())
        compare_workloads(
            f"`run_model`, {settings}", partial(run_rank_model, n, **case), baseline, 1 / 3
        )
    compare_workloads("`step` by `step`, rank_by=degree", partial(step_rank_model, n), baseline)


def benchmark_against_networkx(n):
    """Time each case once, because a run takes seconds."""
    print_heading(
        "An agent that draws one target and closes triangles, beside `powerlaw_cluster_graph`"
    )
    triangles = partial(run_rank_model, agent_types=TriadicClosureAgent)
    triangles(100)  # compiles
    durations, baseline_durations = {}, {}
    for m in 3, 10:
        durations[m] = measure_seconds(partial(triangles, n, m=m))
        baseline_durations[m] = measure_seconds(partial(nx.powerlaw_cluster_graph, n, m, 0.5, SEED))
        print_row(f"{n:,} nodes, m = {m}", durations[m], baseline_durations[m], 1 / 2)
    large = measure_seconds(partial(triangles, 10 * n))
    print_row(
        f"{10 * n:,} nodes, m = 3, beside ten times the peer's {n:,}",
        large,
        10 * baseline_durations[3],
        1 / 2,
    )
    print_row(f"The same, beside ten times its own {n:,}", large, 10 * durations[3], 10 / 15)


if __name__ == "__main__":
    size = 10**4 if parse_quick_flag(__doc__) else 10**5
    benchmark_against_mesa(size)
    benchmark_against_networkx(size)
