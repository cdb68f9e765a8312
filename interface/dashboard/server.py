"""The dashboard's HTTP server, which listens on the loopback interface only.

It is the standard library's server, not Mesa's SolaraViz, whose play loop starved the page.
Here the page requests each frame, and nothing runs between requests.
"""

import dataclasses
import functools
import json
import mimetypes
import os
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from rankgrowth.agents.simulation.agent_types import BUILTIN_AGENT_TYPES
from rankgrowth.dashboard import export
from rankgrowth.dashboard.frame import Frame
from rankgrowth.dashboard.session import DashboardSession
from rankgrowth.dashboard.settings import MAX_NODES, PRESETS, RULE_NAMES, Settings

HOST = "127.0.0.1"
_ALLOWED_HOSTS = (HOST, "localhost")
_STATIC_DIRECTORY = Path(__file__).with_name("page")
_MAX_REQUEST_BYTES = 1_000_000  # bytes; a rule file has a few hundred
_MAX_SESSIONS = 8  # an evicted session is rebuilt on its page's next request
_CONTENT_SECURITY_POLICY = "default-src 'self'; img-src data:; frame-ancestors 'none'"


def serve_dashboard(port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` receives the URL. Port 0 selects any free port."""
    with create_server(port) as server:
        DashboardSession().get_frame(Settings(), 300)  # compile before the first request
        on_ready(f"http://{HOST}:{server.server_port}")
        server.serve_forever()


def create_server(port: int) -> ThreadingHTTPServer:
    """Bind a server to `port`. Its threads are daemons, so no request can delay the exit."""
    try:
        return ThreadingHTTPServer(
            (HOST, port), functools.partial(_RequestHandler, _SessionCache())
        )
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise OSError(f"cannot listen on port {port} ({reason}); try another --port") from error


class _SessionCache:
    """A least-recently-used cache of sessions, keyed by page ID."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_page: dict[str, DashboardSession] = {}

    def get_session(self, page_id: str) -> DashboardSession:
        with self._lock:
            session = self._by_page.pop(page_id, DashboardSession(self._list_frames))
            self._by_page[page_id] = session
            if len(self._by_page) > _MAX_SESSIONS:
                del self._by_page[next(iter(self._by_page))]
            return session

    def _list_frames(self) -> list[Frame]:
        with self._lock:
            return [frame for session in self._by_page.values() for frame in session.frames]


class _RequestHandler(BaseHTTPRequestHandler):
    def __init__(self, sessions: _SessionCache, *arguments: Any) -> None:
        self._sessions = sessions
        super().__init__(*arguments)

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:  # the client disconnected
            return

    def parse_request(self) -> bool:
        """Reject foreign hosts and origins: any site can reach loopback, and /send writes data."""
        if not super().parse_request():
            return False
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if origin in (None, f"http://{host}") and host.partition(":")[0] in _ALLOWED_HOSTS:
            return True
        self.send_error(HTTPStatus.FORBIDDEN, "Host must be local, and Origin must match it")
        return False

    def do_GET(self) -> None:
        name = self.path.removeprefix("/") or "index.html"
        if name == "config.json":
            self._send_body(_build_page_config())
        elif name in (path.name for path in _STATIC_DIRECTORY.glob("[!_]*")):
            self._send_body((_STATIC_DIRECTORY / name).read_bytes(), mimetypes.guess_type(name)[0])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        settings = None
        try:
            length = int(self.headers.get("Content-Length", 0))
            if not 0 < length <= _MAX_REQUEST_BYTES:
                raise ValueError(
                    f"Content-Length must be from 1 to {_MAX_REQUEST_BYTES:,}, got {length:,}"
                )
            request = json.loads(self.rfile.read(length))
            settings = Settings(**request["settings"])
            response = self._dispatch_request(request, settings)
        except (ValueError, OSError, MemoryError) as error:
            # `unused` lets the page show the field that has the rejected value.
            body = {"error": str(error).replace("`", ""), "unused": settings and settings.unused}
            self._send_body(body, status=HTTPStatus.BAD_REQUEST)
        else:
            self._send_body(response)

    def log_message(self, *_arguments: Any, **_options: Any) -> None:
        """Disable the request log."""

    def _dispatch_request(
        self, request: dict[str, Any], settings: Settings
    ) -> dict[str, Any] | bytes:
        session = self._sessions.get_session(request["page"])
        if self.path == "/frame":
            return session.get_frame(settings, request["nodes"]).payload
        graph = session.get_graph(settings, request["nodes"])
        if self.path == "/send":
            return export.send_to_neo4j(graph, request["name"], request["replace"])
        return export.serialize_graph(graph, request["format"])

    def _send_body(
        self,
        body: dict[str, Any] | bytes,
        content_type: str | None = None,
        status: int = HTTPStatus.OK,
    ) -> None:
        if not isinstance(body, bytes):
            body, content_type = json.dumps(body).encode(), "application/json"
        self.send_response(status)
        self.send_header("Content-Type", content_type or "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _CONTENT_SECURITY_POLICY)
        self.end_headers()
        self.wfile.write(body)


def _build_page_config() -> dict[str, Any]:
    menus = {
        "rule": RULE_NAMES,
        "agent": {name: name for name in BUILTIN_AGENT_TYPES},
        "format": export.FORMATS,
    }
    defaults = dataclasses.asdict(Settings())
    return {"menus": menus, "presets": PRESETS, "defaults": defaults, "maxNodes": MAX_NODES}
