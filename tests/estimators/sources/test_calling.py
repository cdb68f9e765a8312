import asyncio
import json
import tempfile
import threading
from collections import Counter
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
import requests
from fake_api import ADJACENCY, GRAPH, PLAN, FakeApi, summarize_estimate

import rankgrowth as rg
from rankgrowth.estimators.sources import callback_executor
from rankgrowth.estimators.sources.retry_policy import get_retry_after

PAGE_SIZE = 25


@pytest.fixture(autouse=True)
def short_waits(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(callback_executor, "_FIRST_WAIT_SECONDS", 0.001)


@pytest.fixture(scope="module")
def expected():
    return summarize_estimate(rg.estimate(GRAPH, **PLAN))


class AsyncFakeApi(FakeApi):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.n_running, self.max_running, self.loops = 0, 0, set()

    async def __call__(self, label):
        self.loops.add(asyncio.get_running_loop())
        self.n_running += 1
        self.max_running = max(self.max_running, self.n_running)
        await asyncio.sleep(0.001)
        self.n_running -= 1
        return super().__call__(label)


def test_async_source_respects_concurrency_limit(expected):
    api = AsyncFakeApi()
    assert summarize_estimate(rg.estimate(api, concurrency=2, **PLAN)) == expected
    assert (api.max_running, len(api.queried)) == (2, 400)

    async def run_notebook_cell():
        return rg.estimate(lambda label: api(label), **PLAN)

    assert summarize_estimate(asyncio.run(run_notebook_cell())) == expected
    assert api.max_running <= 8
    assert len(api.loops) == 1


def test_estimate_async_uses_current_loop_and_supports_cancellation(expected):
    api = AsyncFakeApi()

    async def fetch_until_cancelled(label):
        if len(api.queried) >= 100:
            task.cancel()
            await asyncio.Event().wait()
        return await api(label)

    async def run_and_cancel():
        nonlocal task
        task = asyncio.current_task()
        with pytest.raises(asyncio.CancelledError) as caught:
            await rg.estimate_async(fetch_until_cancelled, concurrency=1, **PLAN)
        assert api.loops == {asyncio.get_running_loop()}
        assert len(caught.value.crawl.answers) == 100

    task = None
    asyncio.run(run_and_cancel())
    assert summarize_estimate(asyncio.run(rg.estimate_async(AsyncFakeApi(), **PLAN))) == expected


@pytest.mark.parametrize("error", [PermissionError, KeyboardInterrupt])
@pytest.mark.parametrize("api_type", [FakeApi, AsyncFakeApi])
def test_in_flight_answers_are_logged_on_failure(api_type, error, expected):
    api = api_type(fail_at=300, error=error)
    with pytest.raises(error) as caught:
        rg.estimate(api, concurrency=2 if api_type is AsyncFakeApi else 1, **PLAN)
    assert summarize_estimate(rg.estimate(caught.value.crawl)) == expected
    assert len(api.queried) == 400


def test_batch_source_is_chunked_and_validated(expected):
    async def fetch_by_label(labels):
        return {label: ADJACENCY[label] for label in labels}

    api = FakeApi(lambda labels: (ADJACENCY[label] for label in labels))
    assert summarize_estimate(rg.estimate(api, batch=2, **PLAN)) == expected
    assert max(map(len, api.queried)) == 2
    assert sum(map(len, api.queried)) == 400
    assert summarize_estimate(rg.estimate(fetch_by_label, batch=True, **PLAN)) == expected
    for reply in {"error": "down"}, [[1], [2]], None:
        with pytest.raises(ValueError, match="a batch function must"):
            rg.estimate(lambda _, reply=reply: reply, batch=True, **PLAN)


def test_batch_retry_repeats_only_failed_labels(expected):
    query_counts = Counter()

    def fetch(labels):
        query_counts.update(labels)
        return [OSError() if k % 50 == 0 and query_counts[k] == 1 else ADJACENCY[k] for k in labels]

    assert summarize_estimate(rg.estimate(fetch, batch=True, retries=1, **PLAN)) == expected
    assert all(count == 1 + (label % 50 == 0) for label, count in query_counts.items())


@pytest.mark.parametrize("method", ["auto", "paper", "metropolis"])
@pytest.mark.parametrize(("cost", "queries"), [(3, 133), (0.5, 800), (1 / 3, 1200)])
def test_budget_is_charged_by_answer_cost(method, cost, queries):
    api = FakeApi(lambda label: rg.Answer(ADJACENCY[label], cost=cost))
    result = rg.estimate(api, method=method, **PLAN)
    assert (result.queries, result.requests) == (len(api.queried), round(queries * cost))
    assert summarize_estimate(result) == summarize_estimate(
        rg.estimate(GRAPH, method=method, **PLAN | {"queries": queries})
    )


def test_backoff_is_exponential_unless_retry_after_is_set(monkeypatch):
    waits = []
    monkeypatch.setattr(callback_executor, "_FIRST_WAIT_SECONDS", 1)
    monkeypatch.setattr(
        callback_executor.CallbackExecutor, "_sleep", lambda _, seconds: waits.append(int(seconds))
    )
    rate_limit_error = OSError()
    rate_limit_error.headers = {"Retry-After": "30"}
    errors = iter([OSError(), OSError(), rate_limit_error, OSError(), TimeoutError()])

    def fetch(_):
        raise next(errors)

    with pytest.raises(TimeoutError):
        rg.estimate(fetch, retries=4, **PLAN)
    assert list(filter(None, waits)) == [1, 2, 30, 8]


def create_http_error(status):
    with HTTPError("", status, "", {}, None) as error:
        return error


def create_requests_error(status):
    response = requests.Response()
    response.status_code = status
    return requests.HTTPError(response=response)


def chain_error(error, cause):
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("create_error", "default_call_count", "explicit_call_count"),
    [
        (ConnectionResetError, 6, 3),
        (TimeoutError, 6, 3),
        (requests.ConnectionError, 6, 3),
        (requests.ReadTimeout, 6, 3),
        (lambda: chain_error(RuntimeError(), ConnectionResetError()), 6, 3),
        (lambda: ExceptionGroup("tasks", [TimeoutError()]), 6, 3),
        *[(partial(create_http_error, status), 6, 3) for status in (408, 429, 500, 503)],
        *[(partial(create_http_error, status), 1, 1) for status in (400, 401, 404)],
        (partial(create_requests_error, 502), 6, 3),
        (partial(create_requests_error, 403), 1, 1),
        (KeyError, 1, 3),
        (FileNotFoundError, 1, 3),
    ],
)
def test_only_transient_failures_are_retried_by_default(
    create_error, default_call_count, explicit_call_count
):
    for retries, expected_count in (None, default_call_count), (2, explicit_call_count), (0, 1):
        errors = []

        def fetch(_, errors=errors):
            errors.append(create_error())
            raise errors[-1]

        with pytest.raises(type(create_error())):
            rg.estimate(fetch, retries=retries, **PLAN)
        assert len(errors) == expected_count


@pytest.mark.parametrize(
    ("retry_after", "expected_seconds"),
    [
        ("Sat, 09 Jan 2027 10:01:30 GMT", 90),
        ("Sat, 09 Jan 2027 09:00:00 GMT", 7),
        ("Sat, 16 Jan 2027 10:00:00 GMT", 3600),
        ("soon", 7),
        ("nan", 7),
    ],
)
def test_retry_after_date_is_relative_to_server_time(retry_after, expected_seconds):
    error = create_requests_error(429)
    error.response.headers["date"] = "Sat, 09 Jan 2027 10:00:00 GMT"
    error.response.headers["retry-after"] = retry_after
    assert get_retry_after(error, 7) == expected_seconds


def test_resumed_crawl_retries_by_default(tmp_path, expected):
    path, failures = tmp_path / "crawl.jsonl", [ConnectionResetError()]
    rg.estimate(FakeApi(), save=path, retries=0, **PLAN | {"queries": 100})

    def fetch(label):
        if failures:
            raise failures.pop()
        return ADJACENCY[label]

    assert summarize_estimate(rg.estimate(fetch, save=path, **PLAN)) == expected


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("context", ["script", "notebook", "estimate_async"])
def test_batch_function_may_return_gather(context, expected):
    query_counts = Counter()

    async def fetch_one(label):
        query_counts[label] += 1
        await asyncio.sleep(0)
        if label % 50 == 0 and query_counts[label] == 1:
            raise ConnectionResetError
        return ADJACENCY[label]

    def fetch(labels):
        return asyncio.gather(*map(fetch_one, labels), return_exceptions=True)

    async def crawl():
        if context == "notebook":
            return rg.estimate(fetch, batch=20, **PLAN)
        return await rg.estimate_async(fetch, batch=20, **PLAN)

    result = rg.estimate(fetch, batch=20, **PLAN) if context == "script" else asyncio.run(crawl())
    assert summarize_estimate(result) == expected
    assert all(count == 1 + (label % 50 == 0) for label, count in query_counts.items())


class FlakyApiHandler(BaseHTTPRequestHandler):
    """Serves `/NODE/PAGE`. Some first requests get a 429, a 503 or a dropped connection."""

    def do_GET(self):
        node, page = map(int, self.path.split("/")[1:])
        self.server.hits[node, page] += 1
        failure_mode = node % 20 if self.server.hits[node, page] == 1 and page < 2 else None
        if failure_mode == 1:
            return
        status = 403 if node % 10 == 9 else {2: 429, 3: 503}.get(failure_mode, 200)
        neighbours = ADJACENCY[node]
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "0")
        self.end_headers()
        body = {
            "ids": neighbours[page * PAGE_SIZE : (page + 1) * PAGE_SIZE],
            "total": len(neighbours),
        }
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), FlakyApiHandler) as server:
        server.hits = Counter()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_flaky_paginated_server_matches_reference(server, tmp_path):
    opener = build_opener(ProxyHandler({}))

    def fetch(node):
        ids = []
        for page in range(4):
            try:
                with opener.open(f"http://127.0.0.1:{server.server_port}/{node}/{page}") as reply:
                    body = json.load(reply)
            except HTTPError as error:
                error.close()
                if error.code == 403:
                    raise rg.Unavailable from error
                raise
            ids += body["ids"]
            if len(ids) == body["total"]:
                break
        return rg.Answer(ids, degree=body["total"], cost=page + 1)

    def fetch_reference(node):
        if node % 10 == 9:
            raise rg.Unavailable
        neighbours = ADJACENCY[node][: 4 * PAGE_SIZE]
        return rg.Answer(
            neighbours, degree=len(ADJACENCY[node]), cost=-(-len(neighbours) // PAGE_SIZE)
        )

    plan = PLAN | {"queries": 600}
    result = rg.estimate(fetch, concurrency=4, save=tmp_path / "crawl.jsonl", **plan)
    assert repr(result) == repr(rg.estimate(fetch_reference, **plan))
    assert repr(result) == repr(rg.estimate(tmp_path / "crawl.jsonl"))
    assert result.queries < result.requests <= len(server.hits) <= 600
    assert server.hits.total() > len(server.hits) + 50
    assert result.size == pytest.approx(5000, rel=0.25)
