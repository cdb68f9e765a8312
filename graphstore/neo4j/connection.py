"""Locates a server, runs queries on it, and translates the driver's errors."""

import os
import re
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self
from urllib.parse import urlsplit

import neo4j
import tenacity
from neo4j import exceptions

from rankgrowth.graphstore.neo4j.retry import build_retrying
from rankgrowth.graphstore.neo4j.server import USERNAME, LocalServer, Settings
from rankgrowth.utils.validation import check_integer
lazy from rankgrowth.graphstore.neo4j.properties import describe_decoding_error

type Auth = tuple[str, str] | neo4j.Auth

_URI_PATTERN = r"(bolt|neo4j)(\+s|\+ssc)?://([\w.-]+|\[[\w:.%]+\])(:(?P<port>\d+))?/?(\?.*)?"
_LOOPBACK_HOSTS = ("127.0.0.1", "localhost")
_CONNECT_TIMEOUT_SECONDS = 5
_IDLE_SECONDS_BEFORE_PING = 1  # the server may have restarted while the connection was idle
# In all, the driver's own default of 30 s, which outlasts a cluster's election.
_RETRY_SECONDS = (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, *[3] * 9)
_INITIAL_RETRY_COUNT = 2  # until a server first responds, it is more likely down than busy
_DRIVER_ERRORS = (exceptions.Neo4jError, exceptions.DriverError)
_IF_RETRYABLE = tenacity.retry_if_exception(
    lambda error: isinstance(error, _DRIVER_ERRORS) and error.is_retryable()
)


class Connection:
    """A connection to the server in the arguments, else in NEO4J_*, else to the local server.

    It connects on first use. After that, threads may share it.
    """

    def __init__(
        self, uri: str | None = None, auth: Auth | None = None, database: str | None = None
    ) -> None:
        self._uri = uri or os.environ.get("NEO4J_URI")
        if self._uri:
            _check_uri(self._uri)
        if auth is None and (password := os.environ.get("NEO4J_PASSWORD")):
            auth = os.environ.get("NEO4J_USERNAME") or USERNAME, password
        is_pair = isinstance(auth, tuple) and [type(item) for item in auth] == [str, str]
        if not (auth is None or is_pair or isinstance(auth, neo4j.Auth)):
            raise ValueError(
                "auth must be a (user name, password) tuple of strings or a neo4j.Auth, "
                f"got a value of type {type(auth).__name__}"
            )
        self._auth = auth
        self.database = database or os.environ.get("NEO4J_DATABASE") or None
        self.round_trips = 0
        self._has_responded = False
        # In a cluster, bookmarks make each query see the writes of earlier queries.
        is_routed = self._uri and self._uri.startswith("neo4j")
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager() if is_routed else None

    @cached_property
    def local_server(self) -> LocalServer | None:
        """The server that `rankgrowth neo4j up` started, if this connection is to it."""
        server = LocalServer()
        return server if self.points_at_server(server) and server.find_process() else None

    def points_at_server(self, server: LocalServer) -> bool:
        if not self._uri:
            return True
        address = urlsplit(self._uri)
        port = address.port or Settings().bolt_port
        return address.hostname in _LOOPBACK_HOSTS and port == server.settings.bolt_port

    @cached_property
    def uri(self) -> str:
        if self._uri:
            return self._uri
        if self.local_server is None:
            self._clear_cached_server()
            raise ConnectionError(
                "no Neo4j server is running: start one with `rankgrowth neo4j up`, "
                "or set NEO4J_URI and NEO4J_PASSWORD"
            )
        return self.local_server.uri

    @property
    def browser_url(self) -> str:
        """The URL of Neo4j Browser. A remote server is assumed to use the default ports."""
        if self.local_server:
            return self.local_server.browser_url
        address = urlsplit(self.uri)
        host = address.netloc.removesuffix(f":{address.port}")
        if host.endswith(".neo4j.io"):  # Aura has no HTTP port of its own
            return "https://browser.neo4j.io/"
        is_encrypted = "+" in address.scheme
        return f"https://{host}:7473/browser/" if is_encrypted else f"http://{host}:7474/browser/"

    @property
    def username(self) -> str:
        """The user name for logging in to Browser."""
        if isinstance(self._auth, tuple):
            return self._auth[0]
        return str(getattr(self._auth, "principal", USERNAME))

    def read(self, query: str, /, **parameters: Any) -> list[Any]:
        """Run a query in read-only mode, and return its first column."""
        return self._run_with_retries(
            lambda session: session.run(query, parameters).value(), neo4j.READ_ACCESS
        )

    def write(self, query: str, /, **parameters: Any) -> list[Any]:
        """Run a query, and return its first column. Retry only if it did not commit."""
        return self.write_in_transaction([query], **parameters)

    def write_in_transaction(self, queries: list[str], /, **parameters: Any) -> list[Any]:
        """Run `queries` in one transaction, and return the first column of the last."""

        def run_queries(session: neo4j.Session) -> list[Any]:
            with session.begin_transaction(_build_transaction_metadata(parameters)) as transaction:
                return [transaction.run(query, parameters).value() for query in queries][-1]

        return self._run_with_retries(run_queries)

    def write_idempotent(self, query: str, /, **parameters: Any) -> list[Any]:
        """Like `write`, but in one message instead of three. `query` must be idempotent."""
        tagged_query = neo4j.Query(query, _build_transaction_metadata(parameters))
        return self._run_with_retries(lambda session: session.run(tagged_query, parameters).value())

    def run_user_query(self, query: str, parameters: dict[str, Any], write: bool) -> Any:
        """Return a user's query result as a DataFrame. If `write` is true, never retry."""
        return self._run_with_retries(
            lambda session: session.run(query, parameters).to_df(parse_dates=True),
            neo4j.WRITE_ACCESS if write else neo4j.READ_ACCESS,
            allow_retry=not write,
        )

    def close(self) -> None:
        if driver := vars(self).pop("_driver", None):
            driver.close()
        self._clear_cached_server()

    def _clear_cached_server(self) -> None:
        """Forget the address and driver, since the local server may restart on another port."""
        self._has_responded = False
        for name in "_driver", "uri", "local_server":
            vars(self).pop(name, None)

    @cached_property
    def _driver(self) -> neo4j.Driver:
        uri, server = self.uri, self.local_server
        try:
            driver = neo4j.GraphDatabase.driver(
                uri,
                auth=self._auth or (server.auth if server else None),
                connection_timeout=_CONNECT_TIMEOUT_SECONDS,
                connection_acquisition_timeout=2 * _CONNECT_TIMEOUT_SECONDS,
                liveness_check_timeout=_IDLE_SECONDS_BEFORE_PING,
                notifications_min_severity=neo4j.NotificationMinimumSeverity.OFF,
                telemetry_disabled=True,
            )
        except exceptions.ConfigurationError as error:
            raise _translate_error(error, uri) from error
        weakref.finalize(self, driver.close)
        return driver

    def _run_with_retries[Result](
        self,
        callback: Callable[[neo4j.Session], Result],
        access_mode: str = neo4j.WRITE_ACCESS,
        allow_retry: bool = True,
    ) -> Result:
        driver, uri = self._driver, self.uri
        delays = _RETRY_SECONDS if self._has_responded else _RETRY_SECONDS[:_INITIAL_RETRY_COUNT]

        def run_attempt() -> Result:
            self.round_trips += 1
            with driver.session(
                database=self.database,
                default_access_mode=access_mode,
                bookmark_manager=self._bookmarks,
                fetch_size=-1,
            ) as session:
                return callback(session)

        try:
            result = build_retrying(delays if allow_retry else (), _IF_RETRYABLE)(run_attempt)
        except _DRIVER_ERRORS as error:
            if not isinstance(error, exceptions.ClientError):
                self._clear_cached_server()
            raise _translate_error(error, uri) from error
        self._has_responded = True
        return result


def _check_uri(uri: str) -> None:
    if "@" in uri:
        raise ValueError("the Neo4j URI must not contain credentials: use NEO4J_PASSWORD or auth=")
    if not (match := re.fullmatch(_URI_PATTERN, uri)):
        raise ValueError("the Neo4j URI must have the form bolt://HOST:7687 or neo4j+s://HOST")
    if match["port"]:
        check_integer("the port of a Neo4j URI", int(match["port"]), 1, 65535)
    if "?" in uri and uri.startswith("bolt"):
        raise ValueError("a routing context after '?' requires the URI scheme neo4j, got bolt")


def _build_transaction_metadata(parameters: dict[str, Any]) -> dict[str, Any]:
    """Tag a transaction with the graph number, so that a drop can wait for it to end."""
    return {"rankgrowth": parameters.get("graph")}


def _format_causes(error: BaseException) -> str:
    """Join the messages of an exception chain, down to the socket or TLS error."""
    message = " ".join(str(error).split())
    cause = error.exceptions[-1] if isinstance(error, ExceptionGroup) else error.__cause__
    cause_message = _format_causes(cause) if cause else ""
    if isinstance(error, ExceptionGroup):
        return cause_message
    return message if cause_message in message else f"{message}: {cause_message}"


def _translate_error(error: Exception, uri: str) -> Exception:
    if isinstance(error, exceptions.ConfigurationError):
        return ValueError(f"cannot use Neo4j at {uri}: {error}")
    if isinstance(error, exceptions.BrokenRecordError):
        return ValueError(describe_decoding_error("the query's result", _format_causes(error)))
    if not isinstance(error, exceptions.Neo4jError):
        return ConnectionError(
            f"no answer from Neo4j at {uri} ({_format_causes(error)}): check the URI, and that the "
            "server is running (`rankgrowth neo4j up` starts a local one)"
        )
    if isinstance(error, exceptions.AuthError) or "Authentication" in error.code:
        return PermissionError(
            f"Neo4j at {uri} rejected the user name or password: "
            "check NEO4J_USERNAME and NEO4J_PASSWORD (auth= in Python)"
        )
    if error.code.startswith("Neo.ClientError.Security.") or "ReadOnly" in error.code:
        return PermissionError(f"Neo4j at {uri} denied the request: {error.message}")
    return OSError(f"Neo4j at {uri} returned an error: {error.message}")


def get_status_code(error: BaseException) -> str:
    """Return the Neo4j status code of the cause of `error`, or "" if it has none."""
    return error.__cause__.code if isinstance(error.__cause__, exceptions.Neo4jError) else ""


class ConnectionOwner:
    """A base class for objects that own a connection. As a context manager, closes it on exit."""

    _connection: Connection

    @property
    def round_trips(self) -> int:
        """The number of queries sent."""
        return self._connection.round_trips

    def close(self) -> None:
        """Disconnect. The next use connects again."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()
