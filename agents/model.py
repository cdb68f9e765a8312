"""The Mesa model. Each step creates one agent and its node."""

import inspect
from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any, Self

import mesa
from mesa.experimental.scenarios import Scenario

from rankgrowth.agents.creators import Creator, LiteralCreator
from rankgrowth.agents.simulation import mesa_workarounds
from rankgrowth.agents.simulation.agent_registry import AgentRegistry
from rankgrowth.agents.simulation.agent_types import AgentTypeMixture, AgentTypes
from rankgrowth.agents.simulation.batches import BatchRunner
from rankgrowth.agents.simulation.collector import GrowthCollector
from rankgrowth.agents.simulation.node_agents import NodeAgent
from rankgrowth.agents.simulation.run_state import RunState
from rankgrowth.graphstore.graph import Graph
from rankgrowth.graphstore.growable import Store
from rankgrowth.graphstore.memory.store import MemoryStore
from rankgrowth.graphstore.neo4j.names import resolve_store
from rankgrowth.growth.engines.parameters import (
    Parameters,
    RankBy,
    RankKeywords,
    add_rank_keywords,
)
from rankgrowth.growth.rules.rule import Rule
from rankgrowth.utils.array_types import Floats, Ints
from rankgrowth.utils.keywords import explain_keywords
from rankgrowth.utils.memory_limits import check_memory
from rankgrowth.utils.progress import progress_bar
from rankgrowth.utils.seeds import Rng
from rankgrowth.utils.validation import check_integer
lazy from rankgrowth.graphstore.read_write import read

_AGENT_BYTES = 800
_EDGE_BYTES = 60
_STEPS_PER_UPDATE = 32  # of the progress bar
_RANK_KEYWORDS = tuple(RankKeywords.__annotations__)
_COLLECTOR_KEYWORDS = {"model_reporters", "agent_reporters", "collect_every"}
_NO_PROGRESS_MESSAGE = (
    "step() added no node, so run_model() would not terminate. An overriding step() must call "
    "super().step(). If an exception corrupted Mesa's schedule, use RankModel.resume(model.store)"
)


def _expand_signature[Function: Callable[..., Any]](init: Function) -> Function:
    """Add the ranking keywords to the signature of `init`, before its `**keywords`."""
    *_, var_keyword = inspect.signature(init).parameters.values()
    explicit = inspect.signature(add_rank_keywords(init)).parameters.values()
    parameters = [*explicit, var_keyword.replace(annotation=var_keyword.empty)]
    init.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return init


class RankModel(mesa.Model):  # type: ignore[misc]
    """Growth as a Mesa model, one agent per step. For a given seed, its edges are those of `grow`.

    Parameters
    ----------
    n, m, alpha, rule, initial, attributes, rng
        As for `grow`. Agents can read the given `attributes`, but not change them.
    store : MemoryStore, Neo4jStore or "neo4j:NAME", optional
        The store for the graph; by default, a new `MemoryStore`.
    force : bool, default False
        Replace an existing graph in the store.
    agent_types : class, or dict from class to weight, default Creator
        The agent classes. Each step samples one in proportion to its weight.
    model_reporters, agent_reporters : dict, optional
        As for `mesa.DataCollector`. An agent reporter may also name one of its `attributes`,
        or a dotted path. It gives None where an agent lacks the value, and raises
        `AttributeError` at the end of the run if no agent has had or declared it.
    collect_every : int, default 1
        Collect data at the start, every `collect_every` steps, and at the end.
    scenario : mesa.experimental.scenarios.Scenario, optional
        Copied to `model.scenario`; `SolaraViz` passes one. Its seed is the default for `rng`.
    **keywords
        The other `ByRank` keywords of `grow` (`h`, `rank_by` and so on), and agent parameters:
        a value for any class attribute that the classes in `agent_types` declare.

    Attributes
    ----------
    store
        The current graph.
    parameters
        The validated `n`, `m`, `rule`, `initial` and `seed`.
    agent_parameters : dict
        The values passed for agent parameters.
    datacollector : mesa.DataCollector
        "nodes", "edges", "max_in_degree", and your reporters.
    newest : Creator
        The most recently created agent.
    newest_view, newest_prestige : numpy.ndarray
        Its view in rank order, and the ranking scores of those nodes; None if it sampled no view.

    References
    ----------
    E. ter Hoeven et al., "Mesa 3: Agent-based modeling with Python in 2025", J. Open Source
    Softw. 10, 7668 (2025).

    Examples
    --------
    >>> import rankgrowth as rg
    >>> model = rg.RankModel(1000, m=3, h=0.1, rng=7, collect_every=500)
    >>> model.run_model()
    >>> model.datacollector.get_model_vars_dataframe()["edges"].tolist()
    [0, 1497, 2994]
    """

    _resume_arguments: tuple[Parameters, AgentTypeMixture, Store] | None = None

    @_expand_signature
    @explain_keywords
    def __init__(
        self,
        n: int,
        m: Any = 3,
        alpha: float | None = None,
        *,
        rule: Rule | None = None,
        initial: Any = None,
        attributes: Any = None,
        rng: Rng = None,
        store: Store | str | None = None,
        force: bool = False,
        agent_types: AgentTypes = Creator,
        model_reporters: Mapping[str, Any] | None = None,
        agent_reporters: Mapping[str, Any] | None = None,
        collect_every: int = 1,
        scenario: Scenario[Any] | None = None,
        **keywords: Any,
    ) -> None:
        rng = scenario.rng if scenario is not None and rng is None else rng
        arguments = {name: keywords.pop(name) for name in _RANK_KEYWORDS if name in keywords}
        arguments |= {"rule": rule, "initial": initial, "attributes": attributes}
        p, self._mixture, store = self._resume_arguments or (
            Parameters.from_arguments(n, m, alpha, rng=rng, **arguments),
            AgentTypeMixture(agent_types, keywords),
            store,
        )
        if type(self) is RankModel and self._mixture.is_builtin:
            p.check_rule_attributes()
        self.parameters: Parameters = p
        self.agent_parameters = self._mixture.parameter_values
        self._collect_every = check_integer("collect_every", collect_every, 1)
        self.datacollector = GrowthCollector(
            model_reporters, agent_reporters, self._mixture.weights
        )
        self.store = self._open_store(store, force)
        self._run_state = RunState(p, self.store, self._mixture.values_by_type)
        if p.planned_attributes and not self._resume_arguments:
            buffer = self._run_state.attribute_buffer
            buffer.unsaved = buffer.get_changes(range(p.first_node))
            buffer.flush()
        self._registry = AgentRegistry(self, self._run_state, self._mixture)
        self._next_other_id = p.n
        self.newest: LiteralCreator | None = None
        self.newest_view: Ints | None = None
        self.newest_prestige: Floats | None = None
        if scenario is not None:  # a copy, since Mesa requires one model and an equal seed
            scenario = type(scenario)(**dict(scenario) | {"rng": p.seed, "model": None})
        super().__init__(rng=p.seed, scenario=scenario)
        self._mesa_step = self.step
        self.running = self.store.n_nodes < p.n
        self.datacollector.collect(self)
        mesa_workarounds.finish_if_batch_run(self, p.n - self.store.n_nodes)

    @classmethod
    def resume(
        cls,
        store: Store | Graph | str,
        n: int | None = None,
        *,
        rule: Rule | None = None,
        rank_by: RankBy | None = None,
        m: Any = None,
        attributes: Any = None,
        agent_types: AgentTypes | None = None,
        **keywords: Any,
    ) -> Self:
        """Continue a stored run. The edges and attributes equal those of an uninterrupted run.

        Parameters
        ----------
        store : store, Graph, "neo4j:NAME" or path
            A `Graph` or a file is copied into a new `MemoryStore`.
        n : int, optional
            The final node count; by default, the `n` of the stored run.
        rule, rank_by, m, agent_types
            Required only for custom scores, functions or classes, which a store cannot save.
        attributes : dict or DataFrame, optional
            As for `grow`, or for only the nodes after the stored ones. Required if the run had any.
        **keywords
            Reporters, `collect_every`, and agent parameters that are not numbers or strings.

        Returns
        -------
        RankModel

        Examples
        --------
        >>> import rankgrowth as rg
        >>> model = rg.RankModel.resume(rg.grow(500, rng=7), n=800)
        >>> model.run_model()
        >>> bool((model.store.edges() == rg.grow(800, rng=7).edges()).all())
        True
        """
        run_store = _as_store(store)
        run_store.find_run()
        p = Parameters.from_store(
            run_store, n, rule=rule, rank_by=rank_by, m=m, attributes=attributes
        )
        metadata = run_store.metadata
        agent_parameters = {
            name: keywords.pop(name)
            for name in metadata.get("agent_parameters", ()) & keywords.keys()
        }
        mixture = AgentTypeMixture.from_metadata(metadata, agent_types, agent_parameters)
        if cls.__init__ is RankModel.__init__:
            for name in keywords.keys() - _COLLECTOR_KEYWORDS:
                raise TypeError(f"resume() cannot take {name!r}: it uses the stored parameters")
        model = cls.__new__(cls)
        model._resume_arguments = p, mixture, run_store
        model.__init__(p.n, **keywords)  # type: ignore[misc]
        return model

    def step(self) -> None:
        """Create one agent and store its node, unless the graph is complete."""
        counts, p = None, self.parameters
        if self._run_state.pending_steps:
            targets, counts = self._run_state.pending_steps.popleft()
            creator = self._registry.create_agent(counts[0] - 1)
            creator._targets = targets
        elif (node := self.store.n_nodes) < p.n:
            creator = self._step_new_agent(node)
        else:
            self.running = False
            return
        self.newest, size = creator, creator.node + 1
        if size == p.n:
            self.running = False
        if (
            self._collect_every == 1
            or (size - p.first_node) % self._collect_every == 0
            or size == p.n
        ):
            if counts is None:
                self.datacollector.collect(self)
            else:
                self.datacollector.collect(self, counts)

    def run_model(self, progress: bool | None = None) -> None:
        """Step until the graph is complete.

        If no user code can read the graph between steps, many nodes are stored in one commit.

        Parameters
        ----------
        progress : bool, optional
            Show a progress bar on a long run; by default, only in a terminal.
        """
        mesa_workarounds.restore_schedule(self)
        store, batches = self.store, None
        if self._can_batch():
            batches = BatchRunner(self, self._run_state, self._registry, self._collect_every)
        with progress_bar(self.parameters.n - store.n_nodes, "nodes", progress) as advance:
            while self.running:
                node = store.n_nodes
                if batches:
                    batches.run_next_batch()
                elif self._has_default_step():
                    mesa_workarounds.run_steps(self, _STEPS_PER_UPDATE)
                else:
                    self.step()
                added = store.n_nodes - node
                if self._run_state.pending_steps or (self.running and not added):
                    raise RuntimeError(_NO_PROGRESS_MESSAGE)
                advance(added)

    def agent_of(self, node: int) -> NodeAgent:
        """Return a node's agent, which has its `attributes`, `degree`, `rank` and `neighbours`.

        Parameters
        ----------
        node : int
            A node number, as `draw` gives. For a label, use `model.store.node(label)`.

        Returns
        -------
        Creator
            For node 0 or a node of `initial`, a plain agent that is not in `model.agents`.

        Examples
        --------
        >>> import rankgrowth as rg
        >>> model = rg.RankModel(100, rng=7)
        >>> model.run_model()
        >>> model.agent_of(model.store.top(1)[0]).rank
        1
        """
        return self._registry.agents_by_node.get(node) or self._registry.restore_agent(node)

    @property
    def agents(self) -> Any:
        """All agents, in order of creation. A resumed run restores earlier agents on access."""
        self._restore_agents()
        return super().agents

    @property
    def agents_by_type(self) -> Any:
        """The agents of each class."""
        self._restore_agents()
        return super().agents_by_type

    def register_agent(self, agent: mesa.Agent) -> None:
        """Register a new agent; Mesa calls this. A creator's `unique_id` is its node number."""
        # Mesa takes the id from its counter before it hashes the agent and notifies observers.
        if isinstance(agent, NodeAgent):
            self.agent_id_counter = agent.node
            self._registry.agents_by_node[agent.node] = agent
        else:
            self.agent_id_counter = self._next_other_id
            self._next_other_id += 1
        super().register_agent(agent)

    def _open_store(self, source: Store | str | None, force: bool) -> Store:
        p = self.parameters
        store: Store = MemoryStore() if source is None else resolve_store(source)
        if not hasattr(store, "add_nodes"):
            raise ValueError(
                f"store must be a MemoryStore, a Neo4jStore or 'neo4j:NAME', got {source!r}; "
                "to extend an existing graph, pass it as initial"
            )
        first = store.n_nodes if self._resume_arguments else p.first_node
        check_memory((p.n - first) * _AGENT_BYTES, f"a model of {p.n:,} agents")
        edge_count = p.count_edges_before(p.n) - p.count_edges_before(first)
        check_memory(edge_count * _EDGE_BYTES, f"a model with {edge_count:,} edges")
        metadata = p.build_metadata(resumable=True) | self._mixture.to_metadata()
        if self._resume_arguments:
            store.reopen(metadata)
        else:
            store.begin(metadata, initial=p.initial, replace=force)
        return store

    def _step_new_agent(self, node: int) -> LiteralCreator:
        state = self._run_state
        buffer = state.attribute_buffer
        if node != state.writer.prepared_node:
            state.prepare_node(node)
        self.newest_view = self.newest_prestige = None
        buffer.in_step = True
        try:
            creator = self._registry.create_agent(node)
            creator.step()
            if self.store.n_nodes != node + 1:
                raise RuntimeError(
                    f"{type(creator).__name__}.step() must add exactly one node, "
                    f"but added {self.store.n_nodes - node}"
                )
            if buffer.unsaved:
                buffer.flush()
        except BaseException:
            # Roll back. The next step retries this node, unless the store already added it.
            self._registry.remove_agent(node)
            state.reset(node)
            raise
        finally:
            buffer.in_step = False
            state.generators.cache.clear()
        return creator

    def _restore_agents(self) -> None:
        """Create the missing agents of stored nodes, and sort all agents by `unique_id`."""
        if not self._run_state.has_all_agents:
            self._registry.restore_agents()
            for agents in (self.agents, *self.agents_by_type.values()):
                agents.sort(attrgetter("unique_id"), ascending=True, inplace=True)

    def _has_default_step(self) -> bool:
        return type(self).step is RankModel.step and self.step == self._mesa_step

    def _can_batch(self) -> bool:
        return (
            bool(self._mixture.batchable_types)
            and not self._run_state.writer.reads_store
            and self._has_default_step()
            and type(self).register_agent is RankModel.register_agent
            and type(self.datacollector) is GrowthCollector
        )


def _as_store(source: Any) -> Store:
    store = resolve_store(source)
    if hasattr(store, "add_nodes"):
        return store  # type: ignore[no-any-return]
    copy = MemoryStore()
    copy.load(store if isinstance(store, Graph) else read(store))
    return copy
