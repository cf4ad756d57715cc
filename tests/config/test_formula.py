import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.config import ConfigError, parse_config
from tests.stations import station_config

HEAD = "stations:\n  dam:\n    sensors:\n      hz: {}\n      note: {kind: text}\n      p:\n"


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("Hz * 2", "'Hz' is not a sensor here; did you mean 'hz'?"),
        ("p + hz", "circle, p needs p"),
        ("hz ^ 2", "write a power with **"),
        ("0,5 * hz", "decimals with a point"),
        ("2 hz", "write * for times"),
        ("(hz", "check its brackets"),
        ("", "cannot be read"),
        ("5", "needs a sensor"),
        ("sqr(hz)", "did you mean 'sqrt'?"),
        ("sqrt(hz, hz)", "takes one value"),
        ("min(hz)", "two or more"),
        ("sum_over(hz)", "like sum_over(rain, '72h')"),
        ("sum_over(hz, '3 days')", "not a duration"),
        ("sum_over(hz, '9y')", "at most 2y"),
        ("increase(5)", "needs a sensor"),
        ("note * 2", "is text"),
        ("hz.real", "not allowed"),
        ("hz[0]", "not allowed"),
        ("hz > 1", "not allowed"),
        ("hz if hz else 0", "not allowed"),
        ("hz * 'a'", "not allowed"),
        ("hz * True", "not allowed"),
        ("abs(hz, out=hz)", "not allowed"),
        ("__import__('os')", "not a function"),
        ("-" * 500 + "hz", "operations deep"),
        ("hz+" * 1000 + "hz", "2000"),
    ],
)
def test_a_bad_formula_is_refused_with_its_line(formula, cause):
    with pytest.raises(ConfigError) as refusal:
        parse_config(HEAD + f'        formula: "{formula}"\n')
    assert str(refusal.value).startswith("config.yaml:7: stations.dam.sensors.p.formula: ")
    assert cause in str(refusal.value)


def test_a_circle_is_spelled_out():
    sensors = {"a": {"formula": "b"}, "b": {"formula": "c"}, "c": {"formula": "a + 1"}}
    with pytest.raises(ValueError, match="a needs b needs c needs a"):
        station_config(sensors)


@given(st.lists(st.sampled_from([*"+-*/%(),.'` 1e\0", "hz", "**", "min", "sum_over", "'1h'"])))
def test_any_text_is_a_formula_or_a_config_error(parts):
    try:
        config = station_config({"hz": {}, "p": {"formula": "".join(parts)}})
    except ValueError as error:
        assert error.errors()[0]["ctx"]["error"].path == ("sensors", "p", "formula")
    else:
        assert config.inputs == {"p": ["hz"]}


def test_any_name_can_be_written():
    names = {"P-1 (m)": {}, "µS": {}, "水位": {}, "in": {}}
    config = station_config(names | {"x": {"formula": "`P-1 (m)` * µS + 水位 - `in`"}})
    assert config.inputs["x"] == list(names)


def test_a_calibration_changes_with_any_formula_behind_it_but_not_with_spaces():
    def digest(formula):
        sensors = {"hz": {}, "kpa": {"formula": formula}, "m": {"formula": "kpa / 9.8"}}
        return station_config(sensors).calibrations["m"]

    assert digest("2*hz") == digest("(2.0 * hz)") != digest("2.1*hz")


def test_a_comment_cannot_swallow_the_rest_of_a_folded_formula():
    folded = "        formula: >\n          0.5 * hz  # the sheet's factor\n          - 5.72\n"
    with pytest.raises(ConfigError, match=r"config.yaml:7: .*has a `#`"):
        parse_config(HEAD + folded)
    assert station_config({"#1": {}, "p": {"formula": "2 * `#1`"}}).inputs == {"p": ["#1"]}
