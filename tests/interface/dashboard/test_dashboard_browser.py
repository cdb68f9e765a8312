"""End-to-end tests of the dashboard, with its real server and headless Chromium."""

import http.client
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

import rankgrowth as rg
from rankgrowth.dashboard import server
from rankgrowth.dashboard.session import DashboardSession
from rankgrowth.dashboard.settings import Settings

TIMEOUT_SECONDS = 60
FRAME_DELAY_SECONDS = 0.3  # seconds: six times the interval between frames at top speed
expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@contextmanager
def run_server(port=0):
    with server.create_server(port) as listener:
        thread = threading.Thread(target=listener.serve_forever, args=[0.02])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.server_port}"
        finally:
            listener.shutdown()
            thread.join()


@pytest.fixture(scope="module")
def address():
    with run_server() as address:
        yield address


@pytest.fixture
def slow_frames(monkeypatch):
    """Delay each frame beyond the frame interval. Clear `unblocked` to block the next one."""
    get_frame, unblocked, waiting = DashboardSession.get_frame, threading.Event(), threading.Event()

    def get_frame_slowly(*arguments):
        time.sleep(FRAME_DELAY_SECONDS)
        if not unblocked.is_set():
            waiting.set()
            unblocked.wait(TIMEOUT_SECONDS)
        return get_frame(*arguments)

    unblocked.set()
    monkeypatch.setattr(DashboardSession, "get_frame", get_frame_slowly)
    yield unblocked, waiting
    unblocked.set()


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no chromium on PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        with closing(playwright.chromium.launch(executable_path=path, args=flags)) as browser:
            yield browser


@contextmanager
def open_page(browser, address):
    """Yield the loaded page, then assert that it made no external request and had no error."""
    with closing(browser.new_context(viewport={"width": 1366, "height": 700})) as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page, requested_urls, errors = context.new_page(), [], []
        context.route(lambda url: not url.startswith(address), lambda route: route.abort())
        page.on("request", lambda request: requested_urls.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(address)
        expect(locate_node_count(page)).to_have_text("60")
        yield page
        hosts = {
            urlsplit(url).netloc for url in requested_urls if not url.startswith(("data:", "blob:"))
        }
        assert hosts == {urlsplit(address).netloc}
        assert errors == []


@pytest.fixture
def page(browser, address):
    with open_page(browser, address) as page:
        yield page


def locate_node_count(page):
    return page.locator("#counts b").first


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def enter_text(page, label, text):
    box = page.get_by_label(label, exact=True)
    box.fill(text)
    box.press("Enter")


def select_option(page, menu, option):
    page.get_by_role("combobox", name=menu, exact=True).select_option(label=option)


def read_node_count(page):
    return int(locate_node_count(page).inner_text().replace(",", ""))


def play_at_top_speed(page):
    page.get_by_label("Speed").press("End")
    expect(page.locator("#speed-value")).to_have_text("2,000 nodes a second")
    click_button(page, "Play")
    expect(locate_node_count(page)).not_to_have_text("60")


def download_graph(page, directory, label):
    select_option(page, "File format", label)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").press("Enter")
    path = directory / download.value.suggested_filename
    download.value.save_as(path)
    return rg.read(path)


def record_stepped_sizes(monkeypatch):
    """Return a list that receives the node count before each step of any model."""
    sizes, step = [], rg.RankModel._step_new_agent
    monkeypatch.setattr(
        rg.RankModel, "_step_new_agent", lambda model, node: sizes.append(node) or step(model, node)
    )
    return sizes


def choose_rule_file(page, path):
    with page.expect_file_chooser() as chooser:
        click_button(page, "Choose a rule file")
    chooser.value.set_files(path)


def assert_edges_match_settings(graph, **changes):
    expected = DashboardSession().get_graph(Settings(**changes), graph.n_nodes).edges()
    np.testing.assert_array_equal(graph.labels[graph.edges()].astype(int), expected)


def test_controls_step_play_and_reset_update_panels(page):
    enter_text(page, "alpha", "0.5")
    expect(page.locator("#distribution p")).to_contain_text("Predicted exponent 3.00")
    before = [figure.inner_html() for figure in page.locator(".figure").all()]

    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text("61")
    expect(page.locator("#selection p")).to_contain_text("Node 60 saw")
    expect(page.locator("#network circle")).to_have_count(61)
    expect(page.locator("#network g.chosen")).to_have_count(3)
    after = [figure.inner_html() for figure in page.locator(".figure").all()]
    assert all(map(str.__ne__, before, after, strict=True))

    click_button(page, "Play")
    expect(locate_node_count(page)).not_to_have_text(re.compile("^6[12]$"))
    click_button(page, "Reset")
    expect(locate_node_count(page)).to_have_text("60")
    assert [figure.inner_html() for figure in page.locator(".figure").all()] == before

    for _ in range(7):
        page.get_by_label("alpha slider").press("ArrowRight")
    expect(page.get_by_label("alpha", exact=True)).to_have_value("0.85")
    expect(page.locator("#distribution p")).to_contain_text("Predicted exponent 2.18")


def test_pause_is_immediate_and_drops_pending_frame(page, slow_frames, tmp_path):
    select_option(page, "Agent", "fast")
    expect(page.locator("#selection p")).to_contain_text("no view to show")
    play_at_top_speed(page)
    unblocked, waiting = slow_frames
    unblocked.clear()
    while not waiting.is_set():
        page.wait_for_timeout(20)
    click_button(page, "Pause")
    expect(page.locator("#play")).to_have_text("Play")
    paused, caption = read_node_count(page), page.locator("#selection p").inner_text()
    unblocked.set()
    page.wait_for_timeout(3000 * FRAME_DELAY_SECONDS)
    assert (read_node_count(page), page.locator("#selection p").inner_text()) == (paused, caption)
    graph = download_graph(page, tmp_path, "Parquet")
    assert graph.n_nodes == paused
    assert_edges_match_settings(graph, agent="fast")
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text(f"{paused + 1:,}")


def test_export_and_preset_change_do_not_stop_playback(
    page, slow_frames, neo4j_env, neo4j_store, tmp_path
):
    select_option(page, "Agent", "fast")
    expect(page.locator("#selection p")).to_contain_text("no view to show")
    play_at_top_speed(page)
    for label in "CSV (Gephi)", "GraphML", "Edge list":
        min_nodes = read_node_count(page)
        graph = download_graph(page, tmp_path, label)
        assert min_nodes <= graph.n_nodes <= read_node_count(page)
        assert_edges_match_settings(graph, agent="fast")
    page.get_by_label("Speed").press("Home")
    enter_text(page, "Graph name", neo4j_store.name)
    expect(page.locator("#status")).to_contain_text("Sent")
    assert_edges_match_settings(neo4j_store, agent="fast")
    expect(locate_node_count(page)).not_to_have_text(f"{neo4j_store.n_nodes:,}")

    select_option(page, "Preset", "The Web")
    expect(page.locator("#distribution p")).to_contain_text("Predicted exponent 2.11")
    expect(locate_node_count(page)).not_to_have_text("60")
    click_button(page, "Pause")
    assert_edges_match_settings(
        download_graph(page, tmp_path, "Parquet"), agent="fast", alpha="1.6", view="beta"
    )


def test_run_persists_across_reload_and_server_restart(browser):
    with (
        ExitStack() as first,
        open_page(browser, address := first.enter_context(run_server())) as page,
    ):
        enter_text(page, "Seed", "8")
        select_option(page, "Nodes at start", "300")
        expect(locate_node_count(page)).to_have_text("300")
        click_button(page, "Step")
        expect(locate_node_count(page)).to_have_text("301")
        caption = page.locator("#selection p").inner_text()
        first.close()
        click_button(page, "Step")
        expect(page.locator("#error")).to_contain_text("no response from the server")
        with run_server(urlsplit(address).port):
            page.reload()
            expect(page.locator("#selection p")).to_have_text(caption)


def test_pause_reload_and_step_repeat_one_step_only(page, monkeypatch):
    play_at_top_speed(page)
    click_button(page, "Pause")
    paused = read_node_count(page)
    page.reload()
    expect(locate_node_count(page)).to_have_text(f"{paused:,}")
    # The server is now ahead of the page, as it is when Pause drops a frame.
    page.evaluate("nodes => fetchFrame({ nodes })", paused + 5)
    stepped_sizes = record_stepped_sizes(monkeypatch)
    page.reload()
    expect(locate_node_count(page)).to_have_text(f"{paused:,}")
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text(f"{paused + 1:,}")
    assert set(stepped_sizes) <= {paused - 1, paused}


def test_duplicated_tab_continues_run_without_changing_original(page, monkeypatch):
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text("61")
    stepped_sizes = record_stepped_sizes(monkeypatch)
    with page.expect_popup() as popup:
        page.evaluate("open(location.href)")  # copies sessionStorage, as "Duplicate tab" does
    expect(locate_node_count(popup.value)).to_have_text("61")
    assert stepped_sizes == [60]
    enter_text(popup.value, "m", "1")
    expect(popup.value.locator("#counts")).to_contain_text("60 nodes 59 edges")
    stepped_sizes.clear()
    click_button(page, "Step")
    expect(page.locator("#counts")).to_contain_text("62 nodes 180 edges")
    assert stepped_sizes == [61]


def test_reload_during_growth_shows_progress_and_keeps_target(page, monkeypatch):
    select_option(page, "Agent", "fast")
    expect(page.locator("#selection p")).to_contain_text("no view to show")
    with monkeypatch.context() as patch:
        patch.setattr("rankgrowth.dashboard.session._STEP_TIMEOUT_SECONDS", -1)  # a node a frame
        select_option(page, "Nodes at start", "3,000")
        expect(page.locator("#progress")).to_have_text("Growing to 3,000 nodes …")
        page.reload()
        expect(page.locator("#progress")).to_have_text("Growing to 3,000 nodes …")
    expect(locate_node_count(page)).to_have_text("3,000")
    expect(page.locator("#progress")).to_be_empty()


def test_invalid_setting_shows_error_and_preserves_run(page):
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text("61")
    error = page.locator("#error")
    enter_text(page, "h", "<b>0</b>")
    expect(error).to_contain_text("h must be in (0, 1], got '<b>0</b>'")
    enter_text(page, "h", "0.3")
    expect(error).to_be_empty()
    expect(locate_node_count(page)).to_have_text("61")
    for restore_settings in (
        lambda: click_button(page, "Reset"),
        lambda: select_option(page, "Preset", "The Web"),
    ):
        enter_text(page, "m", "0")
        expect(error).to_contain_text("m must be")
        restore_settings()
        expect(error).to_be_empty()
        expect(page.get_by_label("m", exact=True)).to_have_value("3")
    expect(page.locator("#distribution p")).to_contain_text("Predicted exponent 2.11")


def test_rejected_value_is_visible_when_its_rule_is_selected_again(page):
    error, power = page.locator("#error"), page.get_by_label("power", exact=True)
    select_option(page, "Rule", "preferential attachment")
    enter_text(page, "power", "x")
    expect(error).to_contain_text("power must be")
    select_option(page, "Rule", "uniform choice")
    expect(power).to_be_hidden()
    expect(error).to_be_empty()
    select_option(page, "Rule", "preferential attachment")
    expect(error).to_contain_text("power must be")
    enter_text(page, "power", "0.5")
    expect(page.locator("#rule")).to_contain_text("preferential attachment (power = 0.5")
    expect(error).to_be_empty()


def test_failure_messages_are_cleared_by_success(page, tmp_path):
    error, status = page.locator("#error"), page.locator("#status")
    with page.route(re.compile("/(frame|download)$"), lambda route: route.abort()):
        enter_text(page, "m", "4")
        expect(error).to_contain_text("Cannot start the run: no response")
        expect(page.get_by_label("m", exact=True)).to_have_value("3")
        click_button(page, "Step")
        expect(error).to_contain_text("Playback stopped: no response")
        click_button(page, "Download")
        expect(status).to_contain_text("Download failed")
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text("61")
    expect(error).to_be_empty()
    expect(status).to_be_empty()
    download_graph(page, tmp_path, "Edge list")
    expect(status).to_have_text("Downloaded rankgrowth.txt.")

    enter_text(page, "m", "0")
    expect(error).to_contain_text("m must be")
    click_button(page, "Step")
    expect(locate_node_count(page)).to_have_text("62")
    expect(error).to_contain_text("m must be")  # the field still has the rejected value


def test_edited_rule_file_is_reloaded_and_rejected_file_is_not_retained(page, tmp_path):
    path, rejected_path = tmp_path / "<b>.toml", tmp_path / "rejected.toml"
    select_option(page, "Rule", "a rule file")
    for alpha in 0.5, 1:
        rg.ByRank("age", alpha).save(path, force=True)
        choose_rule_file(page, path)
        description = f"Rule from <b>.toml: ranking by age (α = {alpha})."
        expect(page.locator("#rule")).to_have_text(description)
    for text, message in [
        ("a,b", "with rejected.toml: the rule file is not valid TOML"),
        (rg.ByRank(attribute="quality").to_toml(), "requires the node attribute 'quality'"),
        ("#" * 2_000_000, "rejected.toml is too large"),
    ]:
        rejected_path.write_text(text)
        choose_rule_file(page, rejected_path)
        expect(page.locator("#error")).to_contain_text(message)
        expect(page.locator("#file-name")).to_have_text(path.name)
    enter_text(page, "m", "1")
    expect(page.locator("#counts")).to_contain_text("59 edges")
    expect(page.locator("#rule")).to_have_text(description)


def test_homophily_preset_marks_and_exports_groups(page, tmp_path):
    select_option(page, "Preset", "Homophily")
    expect(page.locator("#rule")).to_contain_text("exp(1 × log1p(in_degree) + 2 × same(group))")
    graph = download_graph(page, tmp_path, "Parquet")
    groups, rule = graph.attributes["group"], rg.Logit({"log1p(in_degree)": 1, "same(group)": 2})
    expected = rg.grow(60, rule=rule, attributes={"group": groups}, rng=7)
    np.testing.assert_array_equal(graph.edges(), expected.edges())
    expect(page.locator("#network g.minority")).to_have_count(list(groups).count("minority"))
    fraction = np.mean([groups[source] == groups[target] for source, target in graph.edges()])
    expect(page.locator("#network p")).to_contain_text(f"{fraction:.0%} of all edges are within")
    assert download_graph(page, tmp_path, "CSV (Gephi)").n_edges == graph.n_edges
    expect(page.locator("#status")).to_contain_text("Only GraphML and Parquet store the groups")


def test_uploaded_rule_file_matches_grow_and_ignores_closure_setting(page, tmp_path):
    select_option(page, "Preset", "Fashion and friends")
    expect(page.get_by_label("closure", exact=True)).to_have_value("0.4")
    rule = rg.Mixture({rg.ByRank("recent", window=50): 0.6, rg.Closure(): 0.4})
    rule.save(tmp_path / "rule.toml")
    select_option(page, "Rule", "a rule file")
    expect(page.locator("#error")).to_contain_text("no rule file is selected")
    choose_rule_file(page, tmp_path / "rule.toml")
    expect(page.locator("#rule")).to_contain_text("Rule from rule.toml: 60% ranking by recent")
    expect(page.get_by_label("closure", exact=True)).to_be_hidden()
    edges = download_graph(page, tmp_path, "Parquet").edges()
    np.testing.assert_array_equal(edges, rg.grow(60, rule=rule, rng=7).edges())


@pytest.mark.parametrize("width", [390, 820])
def test_narrow_viewport_shows_network_buttons_and_errors(page, width):
    page.set_viewport_size({"width": width, "height": 900})
    for selector in "#play", "#step", "#network svg", "#selection svg":
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.99)
    assert (
        page.locator("aside").bounding_box()["y"] > page.locator("#selection").bounding_box()["y"]
    )
    enter_text(page, "h", "0")
    expect(page.locator("#error")).to_contain_text("h must be")
    expect(page.locator("#error")).to_be_in_viewport(ratio=0.99)


def test_send_without_neo4j_shows_error(page, monkeypatch):
    with socket.socket() as reserved_socket:  # bound but not listening, so connections are refused
        reserved_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NEO4J_URI", f"bolt://127.0.0.1:{reserved_socket.getsockname()[1]}")
        monkeypatch.setenv("NEO4J_PASSWORD", "unused")
        click_button(page, "Send to Neo4j")
        expect(page.locator("#status")).to_contain_text("Upload failed: no answer from Neo4j")


def test_send_replaces_existing_graph_only_after_confirmation(page, neo4j_env, neo4j_store):
    rg.write(rg.grow(5, rng=1), neo4j_store)
    status = page.locator("#status")
    enter_text(page, "Graph name", " ")
    expect(status).to_contain_text("Upload failed: a graph in Neo4j needs a name")

    page.get_by_label("Graph name").fill(neo4j_store.name)
    page.get_by_role("button", name="Send to Neo4j").dblclick(delay=200)
    expect(status).to_contain_text("already exists")
    assert neo4j_store.n_nodes == 5

    page.get_by_label("Graph name").fill("another name")
    expect(page.locator("#replace")).to_be_hidden()
    expect(status).to_be_empty()
    enter_text(page, "Graph name", neo4j_store.name)
    click_button(page, "Replace it")
    expect(status).to_contain_text("Sent 60 nodes and 174 edges")
    link = page.get_by_role("link", name="Open in Browser")
    with rg.Neo4jStore(neo4j_store.name) as store:  # configured by NEO4J_*, as the dashboard's is
        expect(link).to_have_attribute("href", store.browser_link())
    assert_edges_match_settings(neo4j_store)


def test_command_binds_loopback_and_exits_on_sigint(browser):
    command = [sys.executable, "-m", "rankgrowth", "dashboard", "--port", "0"]
    with psutil.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            address = process.stdout.readline().strip()
            assert {link.laddr.ip for link in process.net_connections()} == {"127.0.0.1"}
            with open_page(browser, address) as page:
                play_at_top_speed(page)
                process.send_signal(signal.SIGINT)
                assert process.wait(TIMEOUT_SECONDS) == 0
            assert not re.search("warn|error|traceback", process.stderr.read(), re.IGNORECASE)
        finally:
            if process.poll() is None:
                process.kill()


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/", {}, 200),
        ("GET", "/", {"Host": "elsewhere.example"}, 403),
        ("POST", "/send", {"Origin": "http://elsewhere.example"}, 403),
        ("GET", "/../server.py", {}, 404),
        ("POST", "/frame", {"Content-Length": str(10**9)}, 400),
    ],
)
def test_server_validates_host_origin_path_and_length(address, method, path, headers, status):
    with closing(http.client.HTTPConnection(urlsplit(address).netloc)) as connection:
        connection.request(method, path, headers=headers)
        assert connection.getresponse().status == status
