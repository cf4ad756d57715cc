"""Remake docs/report.png: the top of a replay's report. Needs Playwright, and Chromium on PATH.

python -m benchmarks.report_picture
"""

from pathlib import Path
from zoneinfo import ZoneInfo

from streamnb.demo import simulate
from streamnb.reports import Replay, Report
from tests.servers import chromium

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "report.png"
WIDTH = 1120


def main():
    dam = simulate(2400)
    replay = Replay(dam.config)
    report = Report(replay)
    report.add(replay.process(dam.block))
    with chromium() as browser:
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.set_content(report.render("simulated-dam", ["simulated"], ZoneInfo("UTC")))
        second = page.locator("figure[id]").nth(1).bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": second["y"] + second["height"] + 10}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
