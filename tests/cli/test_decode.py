import json

import pytest
from click.testing import CliRunner

from streamnb.cli import main
from tests.samples import EXAMPLES, FOLDER, messages


def decode(example, *arguments, body=None):
    return CliRunner().invoke(main, ["decode", str(FOLDER / example), *arguments], input=body)


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_reads_its_samples(example):
    for topic, file, station, readings in messages(example):
        result = decode(example, topic, str(file))
        assert (result.exit_code, result.stderr) == (0, "")
        assert [json.loads(line) for line in result.stdout.splitlines()] == [
            {"station": station, "time": time, "values": pytest.approx(values), "label": None}
            for time, values in readings
        ]


def test_a_problem_is_shown_beside_what_was_read():
    body = '{"water_level": 1, "gate": "ajar", "seepage_pressure": -7999, "label": 0}'
    result = decode("bare.yaml", "streamnb/north-dam/readings", body=body)
    assert result.exit_code == 1
    assert result.stdout.endswith('"values": {"water_level": 1.0}, "label": "normal"}\n')
    assert result.stderr.startswith("north-dam: bad_value: 'gate': 'ajar' is not")


@pytest.mark.parametrize(
    ("topic", "cause"),
    [("sight/a/b", "site/{station}/{sensor}"), ("site/north-dam/rssi", "no reading")],
)
def test_a_message_that_gives_nothing_says_why(topic, cause):
    result = decode("bare.yaml", topic, body="1")
    assert result.exit_code == 1 and cause in result.stderr
