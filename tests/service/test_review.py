"""Approving a review, and undoing what was done."""

import pytest

from streamnb.readings.block import AS_ITS_READING
from streamnb.readings.units import HOUR
from streamnb.store import reviewed_until
from tests.stations import START, at, reading, readings

WORDS = {0: "n", 1: "a", -1: "."}


def labels(site):
    (part,) = site.stored.history([range(100, site.stored.seq)])
    return "".join(map(WORDS.get, part.records.head["label"].tolist()))


def span(start, stop, **more):
    return {"from": at(start), "to": at(stop), **more}


def undo_last(site, event):
    entry = site.store.value("SELECT max(id) FROM audit WHERE event = ?", event)
    return site.command("undo", entry=entry)


@pytest.fixture
def site(bench):
    site = bench()
    site.send(readings(0, 100) + readings(100, 110, None) + readings(110, 111, "alert"))
    site.send(readings(111, 120, None))
    return site


def test_approval_labels_only_what_was_seen_and_nobody_decided_on(site):
    site.command("label", **span(101, 103), label="alert", excerpt=True)
    site.command("label", **span(104, 105), label="none", excerpt=True)
    left_out = [span(107, 109), span(106, 108), span(112, 114, sensor="pressure")]
    left_out.append(span(106, 107, sensor="level"))
    answer = site.command("approve", **span(100, 200), except_=left_out, seen=118)
    assert answer["message"].startswith("11 readings approved")
    assert labels(site) == "naan.n...nannnnnnn.."
    (part,) = site.stored.history([range(111, 115)])
    assert part.own_labels[:, 1].tolist() == [AS_ITS_READING, -1, -1, AS_ITS_READING]
    assert not site.command("approve", **span(100, 106))["ok"]


def test_an_excerpt_does_not_end_the_review_but_an_approval_does(site):
    site.command("label", **span(115, 117), label="normal", excerpt=True)
    assert reviewed_until(site.stored.archive) == START + 99 * HOUR
    site.command("approve", **span(100, 999))
    assert reviewed_until(site.stored.archive) == START + 119 * HOUR


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("label", span(50, 115, label="alert")),
        ("approve", span(100, 120, except_=[span(105, 107)])),
        ("correct", {"sensor": "pressure", "time": at(60), "value": 170}),
        ("correct", {"sensor": "pressure", "time": at(60), "withdraw": True}),
    ],
)
def test_after_an_undo_the_model_is_as_if_nothing_was_done(site, command, fields):
    before = site.model(), labels(site)
    assert site.command(command, **fields)["ok"]
    assert site.model() != before[0]
    site.open()
    assert undo_last(site, command)["ok"]
    assert (site.model(), labels(site)) == before
    assert "undone already" in undo_last(site, command)["message"]


def test_undoing_a_hand_reading_ends_its_alarm_and_a_shelf_ends(site):
    for hour in range(120, 123):
        site.command("import", readings=[reading(hour, None, 50)])
    assert site.command("shelve")["ok"]
    assert undo_last(site, "shelved")["ok"]
    assert site.stored.alarms.view()["alarm"]
    assert undo_last(site, "import")["ok"]
    site.model()
    assert not site.stored.alarms.active()


def test_what_cannot_be_undone_is_refused(site):
    site.command("import", readings=readings(120, 125, None, 50))
    site.command("ack")
    for value in (170, 171):
        site.command("correct", sensor="pressure", time=at(60), value=value)
    first = site.store.value("SELECT min(id) FROM audit WHERE event = 'correct'")
    assert "has changed since" in site.command("undo", entry=first)["message"]
    for event in ("acknowledged", "import"):
        assert "cannot be undone" in undo_last(site, event)["message"]
    assert "has no entry" in site.command("undo", entry=10**9)["message"]
