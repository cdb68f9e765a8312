"""`rankgrowth run`."""

import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import dropwhile
from pathlib import Path
from typing import Any
lazy from traceback import TracebackException

import click

from rankgrowth.cli.growth_options import add_growth_options, print_run_summary, require_nodes
from rankgrowth.cli.options import print_note
from rankgrowth.cli.sources import check_target_writable, open_location
lazy from rankgrowth.agents.creators import LiteralCreator
lazy from rankgrowth.agents.model import RankModel
lazy from rankgrowth.agents.simulation.agent_types import BUILTIN_AGENT_TYPES, AgentType
lazy from rankgrowth.experiments.sweeps.serialization import load_reference
lazy from rankgrowth.graphstore.growable import Store
lazy from rankgrowth.graphstore.read_write import write
lazy from rankgrowth.growth.rules.exponent import solve_alpha


@click.command("run")
@add_growth_options
@click.option("--agent", help="fast, literal, walking, or yours as FILE.py:CLASS.  [default: fast]")
@click.option("--store", metavar="neo4j:NAME", help="Keep the graph in Neo4j as it grows.")
@click.option("--resume", is_flag=True, help="Continue the run in --store, to --nodes if given.")
def command(
    model: dict[str, Any],
    out: str | None,
    force: bool,
    as_json: bool,
    agent: str | None,
    store: str | None,
    resume: bool,
) -> None:
    """Run the Mesa model, one agent per step. The same seed gives the same edges as `grow`."""
    if not resume:
        require_nodes(model)
    elif store is None:
        raise click.UsageError("--resume requires --store neo4j:NAME")
    start_time = time.perf_counter()
    with ExitStack() as stack:
        if agent is not None:
            model["agent_types"] = BUILTIN_AGENT_TYPES.get(agent) or stack.enter_context(
                _load_agent_type(agent)
            )
        run_store, target = (
            stack.enter_context(open_location(name)) if name else None for name in (store, out)
        )
        if isinstance(run_store, Path):
            raise click.UsageError(
                f"--store must be neo4j:NAME, got {store!r}; use --out for files"
            )
        if out == store:
            target = None
        if target is not None:
            check_target_writable(target, force)
        if resume and run_store is not None:
            run = _resume_run(run_store, model)
        else:
            run = RankModel(**model, store=run_store, force=force)
        try:
            run.run_model()
            if target is not None:
                write(run.store, target, force=force)
        except KeyboardInterrupt:
            if store:
                print_note(
                    f"Stopped. Continue with: rankgrowth run --resume {_format_current_options()}"
                )
            raise
    print_run_summary(run.parameters, start_time, out or store, as_json)


@contextmanager
def _load_agent_type(reference: str) -> Iterator[AgentType]:
    """Yield the class "FILE.py:CLASS". If its code raises, show the traceback from FILE down."""
    file_name = reference.rpartition(":")[0]  # a Windows drive letter also has a colon
    if not file_name.endswith(".py"):
        choices = ", ".join(BUILTIN_AGENT_TYPES)
        raise ValueError(f"--agent must be {choices} or FILE.py:CLASS, got {reference!r}")
    if not (path := Path(file_name).resolve()).is_file():
        raise FileNotFoundError(f"cannot load --agent: the file {file_name} does not exist")
    try:
        agent_type = load_reference("--agent", reference, Path())
        if not (isinstance(agent_type, type) and issubclass(agent_type, LiteralCreator)):
            raise ValueError(
                f"--agent must be a subclass of rankgrowth.Creator or LiteralCreator, "
                f"got {reference}"
            )
        yield agent_type
    except Exception as error:
        summary = TracebackException.from_exception(error)
        summary.stack[:] = dropwhile(lambda frame: frame.filename != str(path), summary.stack)
        if not (summary.stack or isinstance(error, SyntaxError)):
            raise
        details = "".join(summary.format()).rstrip()
        raise click.ClickException(f"{file_name} raised an exception\n{details}") from error


def _format_current_options() -> str:
    """Return this invocation's options, except --resume, quoted for a shell."""
    context, arguments = click.get_current_context(), []
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if value is False:
            arguments += option.secondary_opts  # such as --no-header
        elif value is not None and option.name != "resume":
            arguments += [option.opts[0]] if value is True else [option.opts[0], str(value)]
    return shlex.join(arguments)


def _resume_run(store: Store, model: dict[str, Any]) -> RankModel:
    """Resume the run in `store`. Options in `model` must match the stored parameters."""
    names = "n", "rule", "attributes", "agent_types"
    resume_options = {name: model.pop(name) for name in names if name in model}
    store.find_run()
    stored = store.metadata
    for name, _ in stored.get("agents", []):
        if name not in BUILTIN_AGENT_TYPES and "agent_types" not in resume_options:
            raise ValueError(
                f"the stored run uses {name}; pass --agent FILE.py:{name.removeprefix('class ')}"
            )
    if (initial := model.pop("initial", None)) is not None:
        edges = store.edges()[: len(initial.edges())]
        size = {"nodes": initial.n_nodes, "arcs": len(initial.edges())}
        if stored.get("initial") != size or (edges != initial.edges()).any():
            raise ValueError("--initial differs from the initial graph of the stored run")
    if "gamma" in model:
        model["alpha"] = solve_alpha(model.pop("gamma"), stored.get("beta"))
    for name, value in model.items():
        name = "seed" if name == "rng" else name
        unused = name in ("fitness", "refresh") and name not in stored
        if stored.get(name) != value and not unused and "model" in stored:
            raise ValueError(
                f"cannot resume with {name}={value}: the stored run has {name}={stored.get(name)}"
            )
    return RankModel.resume(store, **resume_options)
