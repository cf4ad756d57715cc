"""Remake docs/console.png: a sensor's page in the demo. Needs Playwright, and Chromium on PATH.

python -m benchmarks.console_picture
"""

from pathlib import Path

from streamnb.console import Address, serving
from streamnb.demo import HOST, running_site, simulate, steps
from tests.servers import chromium

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "console.png"


def main():
    dam = simulate(2000)
    fault = dam.faults[2]
    with (
        running_site(dam.settings) as site,
        serving(site.config, Address(HOST, 0)) as address,
        chromium() as browser,
    ):
        for step in steps(fault.start + fault.rows - 5, paced=True):
            site.judge(step.readings)
        page = browser.new_page(viewport={"width": 1200, "height": 800}, device_scale_factor=1.5)
        page.goto(f"{address}sensor?sensor={fault.sensor}")
        chart = page.locator("#sensor").bounding_box()
        clip = {"x": 0, "y": 0, "width": 1200, "height": chart["y"] + chart["height"] + 12}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)
    print(f"{PICTURE}: {PICTURE.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
