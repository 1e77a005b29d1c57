import itertools
import math

import pytest
from spiketail.detectors.alert import Best, Diagnosis, Verdict
from spiketail.monitor.leaderboard import (
    Standing,
    best_column,
    differing_settings,
    filtered,
    find_column,
    setting_text,
    short_titles,
    sorted_by,
    standing,
    worst_first,
)
from spiketail.monitor.snapshot import JobSnapshot
from spiketail.series import InputError, Summary
from spiketail.series.roles import classify

IDS = itertools.count()


def run(name, settings=None, state="finished", level="ok", best=None, **series):
    summaries = {
        metric: Summary(len(values), (0, values[0]), (len(values), values[-1]), min(values), max(values), 0)
        for metric, values in series.items()
    }
    diagnosis = Diagnosis(state, verdict=Verdict(level, ""), best=best)
    roles = classify(series)
    return JobSnapshot(next(IDS), name, (), diagnosis=diagnosis, series=summaries, settings=settings or {}, roles=roles)


def names(jobs):
    return " ".join(job.name for job in jobs)


SWEEP = [
    run(
        "a", {"optim.learning_rate": 0.1, "opt": "SGD", "amp": True}, loss=[3, 1], val_acc=[0.2, 0.7, 0.3], lr=[0.1, 0]
    ),
    run("b", {"optim.learning_rate": 1e-3, "opt": "adam", "amp": False}, loss=[3, 2], val_acc=[0.2, 0.6], lr=[1e-3, 0]),
    run("c", {"optim.learning_rate": 0.01, "loss": "mse"}, "failed", "critical", loss=[3, math.nan]),
    run("d", loss=[3, 1.5], val_acc=[0.9]),
]


@pytest.mark.parametrize(
    ("state", "level", "expected"),
    [
        ("running", "ok", Standing.RUNNING),
        ("finished", "ok", Standing.FINISHED),
        ("running", "unchecked", Standing.UNCHECKED),
        ("finished", "unchecked", Standing.UNCHECKED),
        ("finished", "critical", Standing.CRITICAL),
        ("cancelled", "warning", Standing.WARNING),
        ("cancelled", "ok", Standing.CANCELLED),
        ("idle", "ok", Standing.QUIET),
    ],
)
def test_standing_follows_the_verdict(state, level, expected):
    assert standing(run("a", state=state, level=level)) is expected


def test_trouble_comes_first_and_then_the_best():
    assert names(worst_first(SWEEP)) == "c d a b"


@pytest.mark.parametrize(
    ("by", "order", "reverse"),
    [
        ("best", "d a b c", "b a d c"),
        ("VAL_ACC", "d a b c", "b a d c"),
        ("last.val_acc", "d b a c", "a b d c"),
        ("last.loss", "a d b c", "b d a c"),
        ("loss", "a d b c", "c b d a"),
        ("lr", "b c a d", "a c b d"),
        ("opt", "b a c d", "a b c d"),
    ],
)
def test_runs_sort_in_the_good_direction_and_those_with_no_value_last(by, order, reverse):
    column = find_column(SWEEP, by)
    assert (names(sorted_by(SWEEP, column)), names(sorted_by(SWEEP, column, reverse=True))) == (order, reverse)


def test_the_diagnosis_has_the_say_on_the_best_value():
    job = run("a", best=Best("val_acc", 0.6, 2), val_acc=[0.9, 0.6])
    assert (best_column([job]).title, best_column([job]).value(job)) == ("best val_acc", 0.6)


def test_numbers_in_names_sort_as_numbers():
    jobs = [run("run10"), run("Run2")]
    assert names(sorted_by(jobs, find_column(jobs, "name"))) == "Run2 run10"


@pytest.mark.parametrize(
    ("query", "passing"),
    [
        ("lr<0.01", "b"),
        ("lr <= 1e-2", "b c"),
        ("lr>=0.01 failed", "c"),
        ("val_acc>0.65", "a d"),
        ("opt=sgd", "a"),
        ("opt!=sgd", "b"),
        ("opt<sgd", ""),
        ("amp=true", "a"),
        ("state=failed", "c"),
        ("lr<", "a b c d"),
        ("", "a b c d"),
    ],
)
def test_filters(query, passing):
    assert names(filtered(SWEEP, query)) == passing


def test_a_condition_may_be_a_part_of_a_name():
    jobs = [run("lr=0.1,seed=2", lr=[0.1, 0]), run("lr=0.3,seed=2", lr=[0.3, 0])]
    assert names(filtered(jobs, "seed=2 lr=0.1")) == "lr=0.1,seed=2"


def test_with_no_settings_the_learning_rate_is_its_peak():
    assert names(filtered([run("a", lr=[0, 0.1, 0]), run("b", lr=[0, 0.001, 0])], "lr<0.01")) == "b"


def test_an_unknown_or_ambiguous_name_gets_the_nearest():
    with pytest.raises(InputError, match="'val_ac'; the nearest are val_acc"):
        find_column(SWEEP, "val_ac")
    with pytest.raises(InputError, match=r"actor\.lr, critic\.lr"):
        find_column([run("a", {"actor.lr": 1, "critic.lr": 2})], "lr")


def test_only_the_settings_that_were_varied_differ():
    def settings(n, rate):
        return {
            "seed": n,
            "data": f"/datasets/corpus-{n % 2}",
            "learning_rate": rate,
            "lr": rate,
            "epochs": 3,
            "clip": float("nan"),
            "output_dir": f"out/{n}",
            "master_port": n,
            "lora_rank": 8 << n,
        }

    jobs = [run("a", settings(0, 0.1) | {"only_here": 1}), run("b", settings(1, 0.1)), run("c", settings(2, 0.3))]
    assert differing_settings(jobs) == ["lr", "lora_rank", "seed", "data"]


@pytest.mark.parametrize(
    ("value", "text"),
    [(3e-4, "3e-4"), (0.1 + 0.2, "0.3"), (32.0, "32"), (12345678901, "12345678901"), (True, "true"), (math.inf, "inf")],
)
def test_settings_are_written_as_people_write_them(value, text):
    assert setting_text(value) == text


def test_titles_are_shortened_only_while_they_stay_distinct():
    names = ["optim.learning_rate", "seed", "model.depth", "actor.clip", "critic.clip", "temperature"]
    assert short_titles(names, 6) == ["lr", "seed", "depth", "actor.clip", "critic.clip", "temperature"]
