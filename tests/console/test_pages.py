"""Each page's job, in a browser, against the real service and Mosquitto."""

import re
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.pages import Page
from tests.stations import at, reading, readings

pytestmark = pytest.mark.xdist_group("console pages")
RENEWAL = 60_000
"""Milliseconds by which to move a page's clock on, so that it renews itself now."""


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def done(page, text):
    expect(page.get_by_role("status")).to_contain_text(text)


def drag(page, sensor, first, last):
    """Between two shares of its chart's width."""
    chart = page.locator(f'.selectable[data-sensor="{sensor}"] .plot').first
    chart.scroll_into_view_if_needed()
    box = chart.bounding_box()
    x, y = (box["x"] + share * box["width"] for share in (first, last)), box["y"] + 40
    page.mouse.move(next(x), y)
    page.mouse.down()
    page.mouse.move(next(x), y, steps=3)
    page.mouse.up()


def test_the_overview_puts_the_gravest_first_and_keeps_itself_current(site, page):
    for station in ("dam-calm", "dam-worse"):
        site.send(station, readings(0, 200) + readings(200, 272, None))
    page.clock.install()
    page.goto("/")
    worse = page.locator(".station", has_text="dam-worse")
    expect(worse).to_contain_text("Normal")
    expect(worse).to_contain_text("Review the 3 days since")

    site.send("dam-worse", [reading(272, None) | {"pressure": 250, "temperature": -9999}])
    page.clock.fast_forward(RENEWAL)
    expect(worse).to_contain_text("Alarm: pressure, above its action limit")
    expect(worse).to_contain_text("read 250 kPa, expected 1")
    expect(worse).to_contain_text("sends no value: temperature")
    names = page.locator(".station h2").all_inner_texts()
    assert names.index("dam-worse") < names.index("dam-calm")

    worse.get_by_label("Note").press_sequentially("half typed")
    site.send("dam-worse", [reading(273, None) | {"pressure": 251}])
    page.clock.fast_forward(RENEWAL)
    expect(worse).to_contain_text("251 kPa")
    expect(worse.get_by_label("Note")).to_have_value("half typed")
    expect(worse.get_by_label("Note")).to_be_focused()

    page.context.set_offline(True)
    page.clock.fast_forward(RENEWAL)
    expect(page.get_by_text("This page is not being renewed")).to_be_visible()


def test_a_sensors_page_draws_a_lone_spike_and_zooms_to_it(site, page):
    rows = readings(0, 5000)
    rows[2500] = reading(2500, "alert") | {"pressure": 333}
    site.send("dam-spike", rows)
    page.goto("/station?station=dam-spike")
    page.get_by_role("link", name="pressure").first.click()
    for name in (
        "measured and expected",
        "The load level",
        "against level",
        "its alarm",
        "label alert",
    ):
        expect(page.get_by_role("img", name=name)).to_be_visible()
    for text in ("action limit 200", "Smallest sudden step"):
        expect(page.get_by_text(text)).to_be_visible()
    line, plot = (page.locator(each).first.bounding_box() for each in (".line", ".plot.tall"))
    assert line["height"] > 0.8 * plot["height"]

    drag(page, "pressure", 0.49, 0.51)
    press(page, "Zoom to span")
    expect(page.locator(".period")).to_contain_text(re.compile(r": (9\d|10\d) values"))
    page.get_by_role("link", name="Zoom out").click()
    expect(page.locator(".period")).to_contain_text(re.compile(r": (19|20)\d values"))


def test_a_span_is_labelled_for_one_sensor_by_keyboard_alone(site, ann):
    site.send("dam-keys", readings(0, 30, None))
    ann.goto("/sensor?station=dam-keys&sensor=pressure")
    ann.locator("#chart").focus()
    for key in ("Home", "ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight"):
        ann.keyboard.press(key)
    expect(ann.locator(".readout")).to_contain_text(f"{reading(3)['pressure']} kPa")
    for key in ("Enter", *["Tab"] * 7, "Enter"):
        ann.keyboard.press(key)
    done(ann, "3 readings labelled alert for pressure")
    expect(ann.get_by_role("img", name="When: own alert")).to_be_visible()


def test_a_review_labels_a_span_approves_the_rest_and_is_undone(site, ann):
    def labels():
        rows, _ = site.exported("dam-review")
        return {hour: row["label"] for hour, row in rows.items() if hour >= 300}

    fault = readings(340, 350, None, 9)
    site.send("dam-review", readings(0, 300) + readings(300, 340, None) + fault)
    site.send("dam-review", readings(350, 401, None))
    ann.goto("/review?station=dam-review")
    expect(ann.get_by_text("101 readings with no label")).to_be_visible()
    expect(ann.locator("figcaption").first).to_contain_text("pressure had an alarm")

    drag(ann, "temperature", 0.795, 0.845)
    ann.locator("#span select").select_option("")
    press(ann, "Label alert")
    done(ann, "5 readings labelled alert,")
    site.send("dam-review", readings(401, 403, None))  # which nobody has looked at
    press(ann, "Approve as normal")
    done(ann, "approved as normal")
    rows, audit = site.exported("dam-review")
    in_alarm = [hour for hour, row in rows.items() if hour >= 300 and row["alarm"] == "true"]
    expected = dict.fromkeys(range(300, 401), "normal") | dict.fromkeys(range(380, 385), "alert")
    assert labels() == expected | dict.fromkeys([*range(340, 350), *in_alarm, 401, 402], "")
    assert (audit[-1]["event"], audit[-1]["by"]) == ("approve", "ann")
    expect(ann.get_by_text("2 readings with no label")).to_be_visible()

    ann.get_by_role("button", name="Undo").first.click()
    done(ann, "is undone")
    assert {*labels().values()} == {"", "alert"}
    ann.get_by_label("What to do with the alarm of pressure").select_option("approve")
    press(ann, "Approve as normal")
    done(ann, "98 readings approved")


def test_alarms_are_shelved_and_acknowledged_with_a_note_and_reported(site, ann):
    site.send("dam-alarm", [reading(0), reading(1) | {"pressure": 250}])
    ann.goto("/alarms?station=dam-alarm")
    ann.get_by_label("Shelve for").select_option("1h")
    press(ann, "Shelve")
    expect(ann.locator("#top")).to_contain_text("Alert, shelved")
    press(ann, "End the shelf")
    expect(ann.locator("#top")).to_contain_text("Alarm")
    ann.get_by_label("Note").fill("walked the toe")
    press(ann, "Acknowledge")
    history = ann.locator("section", has_text="History")
    expect(history).to_contain_text(re.compile("acknowledged by ann at .* walked the toe"))

    ann.get_by_role("link", name="Report").click()
    ann.get_by_label("First day").fill("2020-09-01")
    with ann.expect_download() as download:
        press(ann, "Download the report")
    text = Page(download.value.path().read_text()).text
    assert re.search("shelved by ann .* acknowledged by ann at .* walked the toe", text)


def test_only_the_alarms_that_were_shown_are_answered_and_enter_never_shelves(site, ann):
    site.send(
        "dam-shown", [reading(0), reading(1) | {"pressure": 250}, reading(2) | {"pressure": 7999}]
    )
    ann.goto("/alarms?station=dam-shown")
    ann.route("**/alarms?*", lambda route: route.abort())  # so that the page cannot renew itself
    site.send("dam-shown", [*readings(3, 6, None), reading(6) | {"pressure": 260}])
    shown = ann.locator("form", has_text="Acknowledge all").evaluate("x => [...new FormData(x)]")
    assert [value for key, value in shown if key == "alarm"] == ["1", "2"]
    ann.unroute("**/alarms?*")
    ann.request.post(
        "/command",
        data=urlencode([*map(tuple, shown), ("command", "ack")]),
        headers={"Content-Type": "application/x-www-form-urlencoded"},
    )
    ann.reload()
    expect(ann.locator(".alarm-row")).to_have_count(1)
    expect(ann.locator(".alarm-row")).to_contain_text(
        re.compile("not acknowledged.*read 260", re.S)
    )

    ann.get_by_label("Note").press("Enter")
    expect(ann.locator(".alarm-row")).to_contain_text("acknowledged by ann")
    ann.get_by_label("Note").fill("still high")
    ann.get_by_label("Note").press("Enter")
    ann.get_by_label("Shelve for").press("Enter")
    ann.keyboard.press("Escape")
    site.send("dam-shown", [reading(7) | {"pressure": 260}])
    assert "shelved" not in [entry["event"] for entry in site.exported("dam-shown")[1]]


def test_a_hand_reading_far_from_expected_is_queried_then_corrected(site, ann):
    site.send("dam-hand", readings(0, 300))
    right = reading(300)
    ann.goto("/readings?station=dam-hand")
    ann.get_by_label("Read at").fill(at(300)[:16])
    ann.get_by_label("level", exact=True).fill(str(right["level"]))
    ann.get_by_label("pressure", exact=True).fill("16,9")
    press(ann, "Check and send")
    expect(ann.get_by_role("alert")).to_contain_text("with no comma")
    for typo, button in (("1690", "Check and send"), ("16.9", "Send as it is")):
        ann.get_by_label("pressure", exact=True).fill(typo)
        press(ann, button)
        expect(ann.get_by_role("alert")).to_contain_text(f"{typo} is far from the expected")
    assert len(site.exported("dam-hand")[0]) == 300
    press(ann, "Send as it is")
    done(ann, "1 reading taken")

    ann.get_by_role("link", name="Correct pressure").click()
    ann.get_by_label("The right value").fill("1690")
    press(ann, "Correct")
    expect(ann.get_by_role("alert")).to_contain_text("1690 is far from the expected")
    ann.get_by_label("The right value").fill(str(right["pressure"]))
    press(ann, "Send as it is")
    done(ann, f"was 16.9, and is now {right['pressure']}")
    ann.get_by_role("link", name="Changes", exact=True).click()
    press(ann, re.compile("Undo entry"))
    done(ann, "(correct) is undone")
    assert "16.9" in {row["pressure"] for row in site.exported("dam-hand")[0].values()}


def test_no_page_is_wider_than_a_phone(site, ann):
    site.send("dam-phone", readings(0, 200) + readings(200, 210, None, 90))
    ann.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "sensor", "review", "alarms", "readings", "correct", "changes", "report"):
        assert ann.goto(f"/{path}?station=dam-phone&sensor=pressure").ok
        assert ann.evaluate("document.documentElement.scrollWidth") <= 360, path
