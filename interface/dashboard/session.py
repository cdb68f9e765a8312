"""The server-side state of one browser tab."""

import threading
import time
from collections.abc import Callable, Iterable

from rankgrowth.agents.model import RankModel
from rankgrowth.dashboard.frame import Frame, render_frame
from rankgrowth.dashboard.layout import Layout
from rankgrowth.dashboard.settings import MAX_NODES, Settings
from rankgrowth.graphstore.graph import Graph
from rankgrowth.utils.validation import check_integer

_STEP_TIMEOUT_SECONDS = 0.15  # then a partial frame is returned, and the page requests again


class DashboardSession:
    """A cache of one model and its latest frames.

    The settings and the node count determine a frame. The model resumes from the largest graph
    with the same settings in `frames` or `list_shared_frames()`, so going back regrows nothing.
    """

    def __init__(self, list_shared_frames: Callable[[], Iterable[Frame]] = tuple) -> None:
        self._lock = threading.Lock()
        self._list_shared_frames = list_shared_frames
        self._model: RankModel | None = None
        self._settings: Settings | None = None
        self._layout = Layout()
        # The last two: after Pause, the page shows the frame before the last one that it requested.
        self.frames: tuple[Frame, ...] = ()

    def get_frame(self, settings: Settings, n_nodes: int) -> Frame:
        """Return the frame at `n_nodes`, or an earlier one if stepping times out."""
        with self._lock:
            return self._advance_model(settings, n_nodes, _STEP_TIMEOUT_SECONDS)

    def get_graph(self, settings: Settings, n_nodes: int) -> Graph:
        """Return the graph at exactly `n_nodes`."""
        with self._lock:
            return self._advance_model(settings, n_nodes, float("inf")).graph

    def _advance_model(self, settings: Settings, n_nodes: int, timeout: float) -> Frame:
        n_nodes = check_integer("nodes", n_nodes, 1, MAX_NODES)
        model = self._model if settings == self._settings else None
        frames = [f for f in self.frames if f.settings == settings and f.graph.n_nodes <= n_nodes]
        if frames and frames[-1].graph.n_nodes == n_nodes:
            return frames[-1]
        if model is None or model.store.n_nodes >= n_nodes:
            # The last step is repeated, because a graph does not record the newest node's view.
            model = self._model = self._create_model(settings, n_nodes - 1)
            self._settings, self._layout = settings, self._layout if frames else Layout()
        deadline = time.monotonic() + timeout
        while model.store.n_nodes < n_nodes:
            model.step()
            if time.monotonic() > deadline:
                break
        self.frames = (*frames[-1:], render_frame(model, settings, self._layout))
        return self.frames[-1]

    def _create_model(self, settings: Settings, max_nodes: int) -> RankModel:
        """Return a model with as many of its first `max_nodes` nodes as any frame contains."""
        arguments = settings.to_model_arguments()
        frames = (*self.frames, *self._list_shared_frames())
        graphs = [frame.graph for frame in frames if frame.settings == settings]
        if not graphs or max_nodes == 0:
            return RankModel(**arguments)
        prefix = max(graphs, key=len).before(max_nodes)
        return RankModel.resume(prefix, MAX_NODES, attributes=arguments["attributes"])
