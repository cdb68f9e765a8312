"""Manages a local Neo4j server, without Docker."""

import json
import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock
import platformdirs
import psutil

from rankgrowth.graphstore.neo4j.java import Java
from rankgrowth.utils.atomic import atomic_write
from rankgrowth.utils.validation import check_integer

USERNAME = "neo4j"

_HOST = "127.0.0.1"
_MAIN_PACKAGE = "org.neo4j.server."
_MAIN_CLASS = _MAIN_PACKAGE + "Neo4jCommunity"
_READY_SIGNAL = b"\x06"  # Neo4j writes this byte to stderr when its startup is complete
_TIMEOUT_SECONDS = 600  # recovery after a crash, or the last checkpoint, can take minutes
_POLL_SECONDS = 0.05
# Windows ignores start_new_session. These flags detach the server from the console and its Ctrl-C.
DETACH_FLAGS = sum(
    getattr(subprocess, flag, 0) for flag in ("DETACHED_PROCESS", "CREATE_NEW_PROCESS_GROUP")
)

# The local server, the test container and docker-compose.yml all have these settings.
SHARED_SETTINGS = {
    # All four default to true, and fleet discovery broadcasts on the local network.
    "server.fleet_discovery.enabled": "false",
    "dbms.fleet_manager.enabled": "false",
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    # Neo4j 5.26 and its databases use Cypher 5. This keeps users' queries portable between them.
    "db.query.default_language": "CYPHER_5",
    # Otherwise Browser draws all edges among a result's nodes, which hides a walk or a snapshot.
    "browser.post_connect_cmd": "config autoComplete: false",
}
# With the transaction log inside it, a database is one directory, which an import can rename.
STORE_CONFIGURATION = """\
server.directories.transaction.logs.root=databases
db.tx_log.rotation.retention_policy=keep_none
db.tx_log.preallocate=false
"""
# Browser contacts analytics and crash-report hosts despite the settings. This policy blocks them.
BROWSER_POLICY = (
    "default-src 'self'; img-src 'self' data:; font-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; base-uri 'none'; object-src 'none'; "
    "frame-ancestors 'none'; connect-src 'self' ws://{bolt}"
)
_CONFIGURATION = """\
# Overwritten by `rankgrowth neo4j up`.
server.default_listen_address={host}
server.default_advertised_address={host}
server.bolt.enabled=true
server.bolt.listen_address={host}:{bolt_port}
server.bolt.advertised_address={host}:{bolt_port}
server.http.enabled=true
server.http.listen_address={host}:{http_port}
server.http.advertised_address={host}:{http_port}
dbms.security.auth_enabled=true
dbms.security.http_static_content_security_policy_header={policy}
# Otherwise every stop idles for ten seconds.
internal.dbms.bolt.netty_server_shutdown_quiet_period_duration=0s
""" + "".join(f"{name}={value}\n" for name, value in SHARED_SETTINGS.items())


class Settings(NamedTuple):
    """The settings that persist across restarts."""

    bolt_port: int = 7687
    http_port: int = 7474
    heap: str = "2g"


class LocalServer:
    """The server with data under `root`: by default RANKGROWTH_HOME, or the user data directory.

    The process is identified by its command line, so there is no PID file to become stale.
    """

    def __init__(self, root: Path | None = None) -> None:
        default = os.environ.get("RANKGROWTH_HOME") or platformdirs.user_data_dir("rankgrowth")
        self.home = Path(root or default).expanduser().resolve() / "neo4j"
        self._home_option = f"--home-dir={self.home}"
        self._settings_file = self.home / "settings.json"
        self._password_file = self.home / "password"
        self._log_directory = self.home / "logs"
        self._console_log = self._log_directory / "console.log"
        self._lock = filelock.FileLock(self.home / "lock")

    @property
    def settings(self) -> Settings:
        if not self._settings_file.exists():
            return Settings()
        return Settings(**json.loads(self._settings_file.read_text()))

    @property
    def uri(self) -> str:
        return f"bolt://{_HOST}:{self.settings.bolt_port}"

    @property
    def browser_url(self) -> str:
        return f"http://{_HOST}:{self.settings.http_port}/browser/"

    @property
    def auth(self) -> tuple[str, str]:
        return USERNAME, self._password_file.read_text().strip()

    def get_client_environment(self) -> dict[str, str]:
        """Return the environment variables that point a client at this server."""
        username, password = self.auth
        return {"NEO4J_URI": self.uri, "NEO4J_USERNAME": username, "NEO4J_PASSWORD": password}

    def find_process(self) -> psutil.Process | None:
        """Return the server's process, or None if it is not running."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.name().startswith("java") and self._is_server(process):
                    return process
        return None

    def start(
        self, bolt_port: int | None = None, http_port: int | None = None, heap: str | None = None
    ) -> bool:
        """Start the server and wait until it is ready. Return False if it was already running.

        An omitted setting keeps its previous value. If an omitted port is in use, a free port
        replaces it. Port 0 selects any free port.
        """
        if heap is not None and not re.fullmatch(r"[1-9]\d*[mMgG]", heap):
            raise ValueError(f"heap must be a size such as 512m or 4g, got {heap!r}")
        for port in bolt_port, http_port:
            check_integer("port", port or 0, 0, 65535)
        with self.hold_lock():
            process = self.find_process()
            if process is None:
                self._start_process(bolt_port, http_port, heap, save_settings=True)
            else:
                setting_pairs = zip((bolt_port, http_port, heap), self.settings, strict=True)
                if any(new and new != old for new, old in setting_pairs):
                    raise ValueError(
                        f"the server is running with other settings, {self.settings}: "
                        "stop it first with `rankgrowth neo4j down`"
                    )
                if self._console_log.exists():  # the user may have deleted the logs since the start
                    self._wait_until_ready(process)
        return process is None

    def stop(self) -> bool:
        """Stop the server cleanly. Return False if it was not running."""
        if not self.home.exists():
            return False
        with self.hold_lock():
            return self._stop_process()

    def kill(self) -> None:
        """Kill the Java processes that run in `home`: the server, or neo4j-admin before it."""
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.name().startswith("java") and Path(process.cwd()) == self.home:
                    process.kill()
                    self._wait_until_exited(process)

    @contextmanager
    def hold_lock(self) -> Iterator[None]:
        """Hold the lock that prevents other processes from starting or stopping the server."""
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock:
            yield

    @contextmanager
    def run_temporarily(self) -> Iterator[str]:
        """Run the stopped server on temporary ports that are not saved, and yield its URI."""
        with self.hold_lock():
            try:
                settings = self._start_process(0, 0, None, save_settings=False)
                yield f"bolt://{_HOST}:{settings.bolt_port}"
            finally:
                self._stop_process()

    def _is_server(self, process: psutil.Process) -> bool:
        """Match the main class by package, since its name differs between Neo4j versions."""
        match process.cmdline():
            case [*_, main_class, self._home_option, _] if main_class.startswith(_MAIN_PACKAGE):
                return process.username() == psutil.Process().username()
        return False

    def _start_process(
        self, bolt_port: int | None, http_port: int | None, heap: str | None, save_settings: bool
    ) -> Settings:
        previous = self.settings
        with (
            _reserve_port(bolt_port, previous.bolt_port) as bolt,
            _reserve_port(http_port, previous.http_port) as http,
        ):
            settings = Settings(bolt, http, heap or previous.heap)
            java = Java()
            self._write_configuration(java, settings)
        if save_settings:
            with atomic_write(self._settings_file, force=True) as temporary_path:
                temporary_path.write_text(json.dumps(settings._asdict()))
        options = [f"-Xmx{settings.heap}", "-XX:+UseParallelGC", "-XX:+ExitOnOutOfMemoryError"]
        arguments = [_MAIN_CLASS, self._home_option, f"--config-dir={self.home / 'conf'}"]
        with self._console_log.open("w") as log:
            child = subprocess.Popen(
                [*java.command, *options, *arguments],
                cwd=self.home,
                env=java.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                creationflags=DETACH_FLAGS,
            )
        child.returncode = 0  # the server outlives this process; suppress Popen's ResourceWarning
        self._wait_until_ready(psutil.Process(child.pid))
        return settings

    def _write_configuration(self, java: Java, settings: Settings) -> None:
        self._log_directory.mkdir(exist_ok=True)
        (self.home / "conf").mkdir(exist_ok=True)
        policy = BROWSER_POLICY.format(bolt=f"{_HOST}:{settings.bolt_port}")
        configuration = _CONFIGURATION.format(host=_HOST, policy=policy, **settings._asdict())
        (self.home / "conf" / "neo4j.conf").write_text(configuration + STORE_CONFIGURATION)
        if self._password_file.exists():
            return
        if (self.home / "data" / "databases" / "system").exists():
            raise FileNotFoundError(
                f"the password file {self._password_file} is missing: restore it"
            )
        password = secrets.token_hex(16)
        java.run_admin(self.home, "dbms", "set-initial-password", password)
        with atomic_write(self._password_file, force=False) as temporary_path:
            temporary_path.touch(0o600)
            temporary_path.write_text(password)

    def _wait_until_ready(self, process: psutil.Process) -> None:
        """Wait for the ready signal in the console log, which each start truncates."""
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not _has_exited(process):
            if _READY_SIGNAL in self._console_log.read_bytes():
                return
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Neo4j did not start within {_TIMEOUT_SECONDS} s; see {self._log_directory}"
                )
            time.sleep(_POLL_SECONDS)
        excerpt = self._console_log.read_text("locale", errors="replace")[:300]
        raise OSError(f"Neo4j did not start; see {self._log_directory}. {excerpt}")

    def _stop_process(self) -> bool:
        process = self.find_process()
        if process is None:
            return False
        with suppress(psutil.NoSuchProcess):
            process.terminate()  # a kill on Windows, so the next start replays the log
        self._wait_until_exited(process)
        return True

    def _wait_until_exited(self, process: psutil.Process) -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not _has_exited(process):
            if time.monotonic() > deadline:
                raise TimeoutError(
                    f"Neo4j did not stop within {_TIMEOUT_SECONDS} s; see {self._log_directory}"
                )
            time.sleep(_POLL_SECONDS)


def _has_exited(process: psutil.Process) -> bool:
    """A zombie counts as exited: only its parent, possibly another process, can reap it."""
    try:
        with suppress(psutil.TimeoutExpired):
            process.wait(0)
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def _reserve_port(requested_port: int | None, default_port: int) -> Iterator[int]:
    """Bind and yield `requested_port`; if it is None, `default_port` or else any free port."""
    try:
        listener = socket.create_server(
            (_HOST, default_port if requested_port is None else requested_port)
        )
    except OSError as error:
        if requested_port is not None:
            raise OSError(
                f"port {requested_port} is in use or not permitted: choose another"
            ) from error
        listener = socket.create_server((_HOST, 0))
    with listener:
        yield listener.getsockname()[1]
