"""Each file in parsers/formats carries its own samples. A user's rules go through the same code."""

import pytest
from parsing import FORMAT_TABLES, parse
from spiketail.parsers import load_format
from spiketail.series import InputError

SAMPLES = [pytest.param(sample, id=name) for name, table in FORMAT_TABLES.items() for sample in table["samples"]]


@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_sample(sample, line_end):
    parsed = parse(sample["text"].replace("\n", line_end))
    for name, points in sample["series"].items():
        assert parsed.series.get(name, []) == [tuple(point) for point in points], name
    others = {name for name in parsed.series if name not in sample["series"] and not name.startswith("timing/")}
    assert others == set(sample.get("others", []))
    assert parsed.kinds == sample.get("events", [])
    assert parsed.nonfinite == [tuple(nan) for nan in sample.get("nonfinite", [])]
    if "total_steps" in sample:
        assert parsed.facts.total_steps == sample["total_steps"]
    phases = {name[7:]: points[-1][1] for name, points in parsed.series.items() if name.startswith("timing/")}
    assert phases == pytest.approx(sample.get("timing", {}), abs=1e-9)


@pytest.mark.parametrize("name", FORMAT_TABLES)
def test_built_in_rules_pass_the_checks_that_a_users_do(name):
    assert len(load_format(name, FORMAT_TABLES[name]).rules) == len(FORMAT_TABLES[name].get("lines", []))


def test_a_users_rule_names_keys_and_unnamed_numbers():
    rule = {"has": "TICK", "match": r"TICK (?P<step>\d+)", "names": {"obj": "loss", "noise": ""}}
    parsed = parse("TICK 5 obj=0.75 noise=3\n", formats=[load_format("mine", {"lines": [rule]})])
    assert (parsed.series, parsed.facts.format) == ({"loss": [(5, 0.75)]}, "mine")


@pytest.mark.parametrize(
    "table, message",
    [
        ({"line": []}, "unknown key 'line'"),
        ({"lines": {"has": "x"}}, r"\[\[formats.mine.lines\]\]"),
        ({"lines": [{"match": "x"}]}, "needs `has`"),
        ({"lines": [{"has": "x", "nmes": {}}]}, "unknown key 'nmes'"),
        ({"lines": [{"has": "x", "only": "yes"}]}, "`only` must be true or false"),
        ({"lines": [{"has": "x", "weight": "high"}]}, "strong, normal, weak"),
        ({"lines": [{"has": "x", "match": "("}]}, "not a regular expression"),
        ({"lines": [{"has": "x", "timers": {"t": "lunch"}}]}, "timer 't'"),
    ],
)
def test_a_mistake_in_a_users_rule_is_named(table, message):
    with pytest.raises(InputError, match=message):
        load_format("mine", table)


@pytest.mark.parametrize(
    "match, series",
    [(r"TICK (?P<key>\w+) (?P<value>\S+) (?P<step>\d+)", "acc"), (r"TICK \w+ (?P<value>\S+) (?P<step>\d+)", "value")],
)
def test_the_groups_key_and_value_make_one_field(match, series):
    rule = {"has": "TICK", "match": match, "only": True}
    assert parse("TICK acc 0.75 5\n", formats=[load_format("mine", {"lines": [rule]})]).series == {series: [(5, 0.75)]}
