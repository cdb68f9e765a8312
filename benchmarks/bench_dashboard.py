"""The frame rate in Chromium, and the server's time for one frame."""

import shutil
import statistics
import threading

from harness import measure_seconds, parse_quick_flag
from playwright.sync_api import expect, sync_playwright

from rankgrowth.dashboard.server import create_server
from rankgrowth.dashboard.session import DashboardSession
from rankgrowth.dashboard.settings import Settings

PLAY_SECONDS = 4
COUNT_FRAMES = """() => {
    window.frames_shown = 0;
    new MutationObserver(() => frames_shown++).observe(counts, { childList: true });
}"""


def measure_frame_milliseconds(agent, n):
    session, settings = DashboardSession(), Settings(agent=agent)
    session.get_graph(settings, n)
    times = [measure_seconds(lambda i=i: session.get_frame(settings, n + i)) for i in range(1, 12)]
    return 1000 * statistics.median(times)


def measure_frame_rate(page, url, agent):
    """Play from 3,000 nodes at 20 nodes per second, which requests 20 frames per second."""
    page.goto(url)
    expect(page.locator("#counts")).to_contain_text("60 nodes")
    page.locator("[name=agent]").select_option(agent)
    page.locator("[name=start]").select_option("3000")
    expect(page.locator("#counts")).to_contain_text("3,000 nodes", timeout=60_000)
    page.get_by_label("Speed").press("ArrowRight")
    page.evaluate(COUNT_FRAMES)
    page.locator("#play").click()
    page.wait_for_timeout(1000 * PLAY_SECONDS)
    return page.evaluate("frames_shown") / PLAY_SECONDS


def main(agents):
    print("\n### Dashboard\n")
    print("| Agent | Frames a second at 3,000 nodes | A frame at 500 nodes (ms) | At 20,000 (ms) |")
    print("|---|--:|--:|--:|")
    with create_server(0) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for agent in agents:
            small, large = (
                measure_frame_milliseconds(agent, 500),
                measure_frame_milliseconds(agent, 20_000),
            )
            with browser.new_page(viewport={"width": 1366, "height": 700}) as page:
                rate = measure_frame_rate(page, f"http://127.0.0.1:{server.server_port}", agent)
            print(f"| {agent} | {rate:.1f} | {small:.0f} | {large:.0f} |", flush=True)
        server.shutdown()


if __name__ == "__main__":
    main(["fast"] if parse_quick_flag(__doc__) else ["fast", "literal"])
