"""The numpy paths against the plain Python that they stand for, and the limits."""

import importlib.resources
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from parsing import FORMAT_TABLES, parse
from spiketail.parsers import catalogue
from spiketail.parsers.analyse import fields
from spiketail.parsers.analyse.analyser import Analyser
from spiketail.parsers.plan import TOKEN
from spiketail.parsers.scan import scanner, shapes
from spiketail.parsers.scan.splitter import LONGEST_LINE
from spiketail.series import InputError

seeded = settings(derandomize=True, deadline=None, database=None)
SAMPLE_TEXTS = [sample["text"] for table in FORMAT_TABLES.values() for sample in table["samples"]]
SAMPLE_LOGS = [
    path.read_bytes()
    for path in sorted(importlib.resources.files("spiketail.sample_logs").iterdir(), key=lambda path: path.name)
    if path.name.endswith((".log", ".json"))
]


def converted(texts):
    return parse("".join(f"step {step} loss {text}\n" for step, text in enumerate(texts))).values("loss")


@seeded
@given(st.text("0123456789.eE+- x\x01", max_size=40))
def test_a_layout_has_the_tokens_of_its_line(text):
    (layout,) = shapes.layouts_of(text.encode() + b"\n")
    tokens = shapes.tokenise(layout, np.array([len(layout)]))
    found = [text[start:end].lstrip("-.") for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    assert found == TOKEN.findall(text)
    assert tokens.shapes[0].count(shapes.MARKER) == len(found)


def test_conversion_is_exactly_float():
    rng = random.Random(1)
    values = [rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30) for _ in range(20_000)]
    texts = [format(value, rng.choice(["", ".4f", ".6E", ".17g", ".0f", "010.3f"])) for value in values]
    texts += [
        "9007199254740993",
        "1e400",
        "1e-400",
        "0.000000000000000000000000001",
        "9" * 400,
        ".5",
        "-.25",
        "1e9999999999",
        "0e999",
        "1" + "0" * 40 + "e-40",
    ]
    assert converted(texts) == [float(text) for text in texts]


def test_digits_that_ran_together_drop_their_line_only():
    assert parse("step 1 loss 2.5\nstep 2 loss 2.42.4\nstep 3 loss 2.25\n").series["loss"] == [(1, 2.5), (3, 2.25)]


def test_infinities_keep_their_signs():
    assert parse("step 1 loss inf\nstep 2 loss -inf\n").values("loss") == [np.inf, -np.inf]


@settings(seeded, max_examples=60)
@given(st.sampled_from(SAMPLE_LOGS), st.data())
def test_cutting_a_sample_log_changes_nothing(log, data):
    cuts = data.draw(st.lists(st.integers(0, len(log)), max_size=12))
    assert parse(log, cuts, peek=True) == parse(log)


@settings(seeded, max_examples=150)
@given(st.lists(st.sampled_from("".join(SAMPLE_TEXTS).encode().splitlines(keepends=True)), max_size=25), st.data())
def test_cutting_a_jumble_of_formats_changes_nothing(lines, data):
    log = b"".join(lines)
    cuts = data.draw(st.lists(st.integers(0, len(log)), max_size=12))
    assert parse(log, cuts, peek=True) == parse(log)


def test_an_overlong_line_is_skipped_with_a_note():
    parsed = parse(b"step 1 loss 2.5\n" + b"x" * 2 * LONGEST_LINE + b"\nstep 2 loss 2.25\n")
    assert (parsed.series["loss"], parsed.lines["loss"]) == ([(1, 2.5), (2, 2.25)], [1, 3])
    assert parsed.facts.notes == ("lines over 1 MB are not read",)


def test_past_the_limit_on_names_the_loss_is_still_read(monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_SERIES", 20)
    parsed = parse("".join(f"step {step} loss 2.5 m{step}: 1\n" for step in range(100)))
    assert len(parsed.series["loss"]) == 100
    assert len(parsed.series) < 20 and "names are not read" in parsed.facts.notes[0]


@pytest.mark.parametrize("log", SAMPLE_LOGS, ids=range(len(SAMPLE_LOGS)))
def test_emptying_the_cache_of_plans_changes_nothing(log, monkeypatch):
    whole = parse(log)
    monkeypatch.setattr(scanner, "_PLAN_BYTES", 0)
    monkeypatch.setattr(scanner, "_LAYOUT_BYTES", 0)
    assert parse(log, range(0, len(log), len(log) // 7)) == whole


def test_invalid_utf8_and_deep_nesting_harm_nothing_else():
    log = b"\xff\xc3 step 1 loss 2.5\n" + b'{"a":' * 20_000 + b"\n" + b"[" * 50_000 + b"\nstep 2 loss 2.25 \x80\n"
    assert parse(log).series["loss"] == [(1, 2.5), (2, 2.25)]


def test_steps_and_values_at_the_limits_of_their_types():
    parsed = parse(f"step 1 loss 1e308\nstep {2**53 - 1} loss 1e999\nstep {10**30} loss 5e-324\n")
    assert parsed.series["loss"][:2] == [(1, 1e308), (2**53 - 1, np.inf)]
    assert parsed.series["loss"][2:] == [(2**53 - 1, 5e-324)]


@pytest.mark.parametrize(
    "data, message", [(random.Random(0).randbytes(2000), "binary file"), ("step,loss\n".encode("utf-16"), "UTF-16")]
)
def test_what_is_not_utf8_text_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        parse(data)


@pytest.mark.parametrize("indent", [None, 1])
def test_a_json_array_of_records(indent):
    document = json.dumps([{"loss": 2.5, "step": 10}, {"loss": 2.25, "step": 20}], indent=indent)
    assert parse(document).series == parse(document, range(len(document))).series == {"loss": [(10, 2.5), (20, 2.25)]}


def test_a_checkpoint_is_placed_on_the_axis_of_a_log_that_only_counts_reports():
    parsed = parse("loss 2.5\nloss 2.25\nSaving model checkpoint to out/checkpoint-500\n")
    assert [(event.step, event.checkpoint) for event in parsed.events] == [(2, "out/checkpoint-500")]


def test_past_the_limit_on_fields_the_rest_of_a_line_is_not_read(monkeypatch):
    monkeypatch.setattr(fields, "MOST_FIELDS", 3)
    assert list(parse("step 1 loss 2.5 acc 0.5 f1 0.25\n").series) == ["loss", "acc"]


def test_only_the_first_line_of_a_log_opens_a_launch():
    reader = scanner.Scanner(Analyser(), catalogue.Catalogue())
    scans = [reader.read(line, 1, None) for line in (b"we start the run now\n", b"and here are other words\n") * 2]
    assert [scan.rows.of("banner").tolist() for scan in scans] == [[True], [], [True], []]
