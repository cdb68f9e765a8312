"""Neo4j: loading, walking and growing, compared with baseline queries, on temporary servers."""

import argparse
import os
import tempfile
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain

import neo4j
import numpy as np
from harness import (
    compare_workloads,
    measure_min_seconds,
    measure_seconds,
    print_heading,
    print_row,
)

import rankgrowth as rg
from rankgrowth.graphstore.neo4j.server import LocalServer
from rankgrowth.utils.array_types import Floats

BASELINE_BATCH_ROWS = 10_000
RUN_NODES = 4_000
# The edges loaded, the walk steps, the nodes of the larger graph, and the calls of step().
SIZES = {
    "quick": (50_000, 5_000, 10_000, 100),
    "default": (100_000, 5_000, 40_000, 400),
    "full": (1_000_000, 50_000, 100_000, 1_000),
}
WALK_KINDS = ("simple", "metropolis", "non_backtracking")


@contextmanager
def create_server(started: bool = True) -> Iterator[None]:
    """Create a temporary server with a 2 GB heap, as the default of `Neo4jStore(name)`."""
    for name in [name for name in os.environ if name.startswith("NEO4J_")]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="rankgrowth-bench-") as home:
        os.environ["RANKGROWTH_HOME"] = home
        try:
            if started:
                LocalServer().start(bolt_port=0, http_port=0, heap="2g")
            yield
        finally:
            LocalServer().stop()


@contextmanager
def open_session() -> Iterator[neo4j.Session]:
    server = LocalServer()
    with (
        neo4j.GraphDatabase.driver(server.uri, auth=server.auth) as driver,
        driver.session(database="neo4j") as session,
    ):
        yield session


def run_baseline_load(session: neo4j.Session, graph: rg.Graph, label: str) -> None:
    session.run(f"CREATE CONSTRAINT FOR (n:{label}) REQUIRE n.id IS UNIQUE").consume()
    nodes = f"UNWIND $rows AS id CREATE (:{label} {{id: id}})"
    edges = f"""UNWIND $rows AS row
        MATCH (a:{label} {{id: row[0]}}) MATCH (b:{label} {{id: row[1]}}) CREATE (a)-[:LINK]->(b)"""
    for query, rows in (nodes, np.arange(graph.n_nodes)), (edges, graph.edges()):
        for first in range(0, len(rows), BASELINE_BATCH_ROWS):
            session.run(query, rows=rows[first : first + BASELINE_BATCH_ROWS].tolist()).consume()


def run_baseline_read(session: neo4j.Session, name: str) -> rg.Graph:
    """Read the header for labels, edges, scores and metadata, and look for no other property."""
    header = "MATCH (g:RankGraph {name: $name, state: 'ready'})"
    for _ in range(4):
        [properties] = session.run(f"{header} RETURN properties(g)", name=name).value()
    query = f"""{header} RETURN COLLECT {{
        MATCH (n:RankArcs {{graph: g.graph}}) WHERE n.page >= 0 RETURN n.ends ORDER BY n.page }}"""
    [pages] = session.run(query, name=name).value()
    endpoints = np.fromiter(chain.from_iterable(pages), np.int32)
    return rg.Graph(endpoints.reshape(-1, 2), properties["nodes"])


def run_baseline_walk(session: neo4j.Session, steps: int) -> None:
    query = "MATCH (:Baseline {id: $id})-[:LINK]-(next) RETURN collect(next.id)"
    node = 0
    for u in np.random.default_rng(1).random(steps):
        [neighbours] = session.run(query, id=node).value()
        node = neighbours[int(u * len(neighbours))]


def run_baseline_ranking(session: neo4j.Session, name: str) -> None:
    """Resolve one new node's ranks by sorting all nodes. No edge is written."""
    query = """MATCH (g:RankGraph {name: $name}) MATCH (n:RankNode {graph: g.graph})
        WITH n ORDER BY n.in_degree DESC WITH collect(n.id) AS order
        RETURN [rank IN [3, 200, 9000] | order[rank - 1]]"""
    session.run(query, name=name).consume()


def measure_node_seconds(ranking: str, sizes: tuple[int, int], steps: int) -> tuple[Floats, Floats]:
    """Return the seconds per node at each size, for `step()` and for `run_model()`.

    The sizes alternate, so that noise affects both equally.
    """
    stores = [rg.Neo4jStore(f"{ranking}-{n}") for n in sizes]
    for n, store in zip(sizes, stores, strict=True):
        rg.grow(n, rank_by=ranking, rng=1, store=store)

    def resume_models(extra_nodes: int) -> list[rg.RankModel]:
        return [rg.RankModel.resume(store, n=store.n_nodes + extra_nodes) for store in stores]

    models = resume_models(steps + 1)
    step_seconds = [[timeit.timeit(model.step, number=1) for model in models] for _ in range(steps)]
    run_seconds = [
        [measure_seconds(model.run_model) / RUN_NODES for model in resume_models(RUN_NODES)]
        for _ in range(2)
    ]
    # The first half warms the server.
    return np.median(step_seconds[steps // 2 :], axis=0), np.min(run_seconds, axis=0)


def benchmark_loading(session: neo4j.Session, n_edges: int) -> None:
    print_heading("Neo4j: loading over Bolt, against UNWIND/MATCH/CREATE batches")
    warm_up = rg.grow(15_000, rng=0)
    run_baseline_load(session, warm_up, "WarmUp")
    rg.write(warm_up, rg.Neo4jStore("warm-up"))
    for m, label in (3, "Baseline"), (10, "Denser"):
        graph = rg.grow(n_edges // m, m=m, rng=1)
        peer_seconds = measure_seconds(partial(run_baseline_load, session, graph, label))
        our_seconds = measure_seconds(partial(rg.write, graph, rg.Neo4jStore(label)))
        print_row(f"{n_edges:,} edges, m = {m}", our_seconds, peer_seconds, 2)


def benchmark_reading(session: neo4j.Session) -> None:
    print_heading("Neo4j: reading a plain graph, against its edge pages alone, as 0.1.0 did")
    for name in "Baseline", "Denser":
        store = rg.Neo4jStore(name)
        workloads = partial(rg.read, store), partial(run_baseline_read, session, name)
        compare_workloads(f"{store.n_nodes:,} nodes", *workloads, 1 / 1.5, repeats=20)


def benchmark_walks(session: neo4j.Session, steps: int) -> None:
    print_heading(f"Neo4j: {steps:,} steps of a walk, against one query a step")
    store = rg.Neo4jStore("Baseline")
    peer_seconds = 10 * measure_min_seconds(lambda: run_baseline_walk(session, steps // 10))
    for kind in WALK_KINDS:
        print_row(
            kind,
            measure_min_seconds(partial(rg.walk, store, steps, kind=kind, rng=1)),
            peer_seconds,
            10,
        )

    print_heading(f"Neo4j: a walk on a star of {2 * steps:,} nodes, against walks elsewhere")
    nodes = np.arange(1, 2 * steps)
    shapes = {
        "star": np.c_[nodes, 0 * nodes],
        "a star of 1,000 nodes": np.c_[nodes, 0 * nodes][:999],
        "a ring": np.c_[nodes, np.roll(nodes, 1)],
    }
    walks = []
    for name, edges in shapes.items():
        rg.write(rg.Graph(edges, len(edges) + 1), store := rg.Neo4jStore(name))
        walks.append(partial(rg.walk, store, steps, start=1, rng=1))
    our_seconds, *others = np.min(
        [[measure_seconds(walk) for walk in walks] for _ in range(5)], axis=0
    )
    for name, other in zip(list(shapes)[1:], others, strict=True):
        print_row(f"against {name}", our_seconds, other)


def benchmark_growth(session: neo4j.Session, large_size: int, steps: int) -> None:
    times = {
        by: measure_node_seconds(by, (2_000, large_size), steps)
        for by in ("age", "degree", "fitness")
    }
    print_heading("Neo4j: a node of run_model(), against step(), which commits each as 0.1.0 did")
    for ranking, (step_seconds, run_seconds) in times.items():
        print_row(
            f"by {ranking}", run_seconds[1], step_seconds[1], None if ranking == "fitness" else 4
        )
    print_heading(f"Neo4j: a node at {large_size:,} nodes, against one at 2,000")
    for ranking, timings in times.items():
        for method, (small, our_seconds) in zip(("step()", "run_model()"), timings, strict=True):
            print_row(
                f"{method} by {ranking}",
                our_seconds,
                small,
                1 / (4 if ranking == "fitness" else 1.5),
            )
    print_heading(f"Neo4j: an agent's step at {large_size:,} nodes, against ranks by ORDER BY")
    peer_seconds = measure_min_seconds(
        partial(run_baseline_ranking, session, f"degree-{large_size}"), 10
    )
    for ranking in "age", "degree":
        print_row(
            f"by {ranking}",
            times[ranking][0][1],
            peer_seconds,
            10 if large_size >= SIZES["full"][2] else None,
        )


def benchmark_huge_graph() -> None:
    print_heading("Neo4j: 1,000,000 nodes and 10,000,000 edges, with a 2 GB heap")
    graph = rg.grow(1_000_000, m=10, rng=1)
    with create_server(), open_session() as session:
        peer_seconds = measure_seconds(lambda: run_baseline_load(session, graph, "Baseline"))
    with (
        create_server(False),
        rg.Neo4jStore("huge") as store,
        rg.Neo4jStore("again") as second_store,
    ):
        print_row(
            "import offline, and start",
            measure_seconds(lambda: store.load(graph, offline=True)),
            peer_seconds,
            5,
        )
        print_row("walk 100,000 steps", measure_seconds(lambda: rg.walk(store, 100_000, rng=1)))
        print_row("read the edges back", measure_seconds(store.edges))
        if not np.array_equal(rg.walk(store, 10_000, rng=2), rg.walk(graph, 10_000, rng=2)):
            raise RuntimeError("the walk with rng=2 differs between the store and memory")
        print_row(
            "load again, over Bolt",
            measure_seconds(lambda: rg.write(graph, second_store)),
            peer_seconds,
            1,
        )
        print_row("drop", measure_seconds(store.drop))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small inputs only")
    parser.add_argument("--full", action="store_true", help="large inputs, for some minutes")
    parser.add_argument("--huge", action="store_true", help="only the case of 10,000,000 edges")
    parser.add_argument("--transfer", action="store_true", help="only loading and reading")
    options = parser.parse_args()
    if options.huge:
        return benchmark_huge_graph()
    size = "quick" if options.quick else "full" if options.full else "default"
    n_edges, walk_steps, large_size, steps = SIZES[size]
    with create_server(), open_session() as session:
        benchmark_loading(session, n_edges)
        benchmark_reading(session)
        if not options.transfer:
            benchmark_walks(session, walk_steps)
            benchmark_growth(session, large_size, steps)


if __name__ == "__main__":
    main()
