"""Incidents, the verdict and the best value."""

import numpy as np
import pytest
from detector_runs import Run, curve, event, jitter, points
from msgspec.structs import replace
from spiketail.detectors import Detectors
from spiketail.detectors.alert import Alert, Best, Finding, Verdict
from spiketail.detectors.incidents import group
from spiketail.series import Batch
from spiketail.series.facts import UnreadLines
from spiketail.series.roles import Overrides

STEPS = np.arange(1000)


def red(kind, start, end=None, metric="loss", segment=0, raised=None):
    where = ("job.out", 1, segment, start, raised or start, end)
    return Alert(f"{kind}{start}", kind, "critical", metric, *where, Finding())


def yellow(kind, start, end=None, **fields):
    return replace(red(kind, start, end, **fields), severity="warning")


def grouped(*alerts, stride=1):
    return [" ".join(alert.id for alert in incident.alerts) for incident in group(alerts, stride, "loss")]


def test_one_blow_up_is_one_incident_that_keeps_its_id_as_its_rank_rises():
    loss, norm = curve(), jitter(1000, 0.1)
    loss[400:], norm[395:] = 30, 50
    loss[408:] = norm[408:] = np.nan
    run, seen = Run(), []
    for start, stop in ((0, 399), (399, 404), (404, 420)):
        (incident,) = run.feed(loss=loss[start:stop], grad_norm=norm[start:stop], first=start).diagnose().incidents
        seen.append((incident.id, incident.severity, incident.rank, incident.gravest.metric, incident.start_step))
    assert [row[1:] for row in seen] == [
        ("warning", 0, "grad_norm", 395),
        ("critical", 0, "loss", 400),
        ("critical", 6, "loss", 400),
    ]
    assert seen[1][0] == seen[2][0]
    assert [alert.incident for alert in run.alerts] == [seen[2][0]] * 4


def test_an_alert_that_is_raised_later_but_began_earlier_changes_no_id():
    first = red("collapse", 74)
    assert group([first], 1, None)[0].id == group([red("decline", 60, raised=90), first], 1, None)[0].id


def test_red_alerts_join_if_they_overlap_or_follow_closely():
    assert grouped(red("shift", 100), red("nonfinite", 900)) == ["shift100 nonfinite900"]
    assert grouped(red("spike", 100, 105), red("spike", 115, 120)) == ["spike100 spike115"]
    assert grouped(red("spike", 100, 105), red("spike", 116, 120)) == ["spike100", "spike116"]
    assert grouped(red("spike", 100, 105), red("spike", 200, 220), stride=10) == ["spike100 spike200"]
    assert grouped(red("shift", 100), red("spike", 150, segment=1)) == ["shift100", "spike150"]
    assert grouped(red("shift", 100), red("stall", 150), red("rule", 150)) == ["shift100", "stall150", "rule150"]


def test_a_crash_joins_only_open_trouble_and_ends_the_incident():
    assert grouped(red("shift", 100), red("crash", 150, 150), red("crash", 151)) == ["shift100 crash150", "crash151"]
    assert grouped(red("spike", 100, 148), red("crash", 150)) == ["spike100", "crash150"]
    assert grouped(yellow("grad_spike", 140), red("crash", 150)) == ["grad_spike140", "crash150"]
    assert grouped(red("shift", 100), yellow("crash", 150)) == ["shift100", "crash150"]


def test_yellow_alerts_join_but_tie_nothing_together():
    assert grouped(yellow("grad_spike", 20, 80), red("shift", 100)) == ["grad_spike20 shift100"]
    assert grouped(yellow("grad_spike", 20, 60), red("shift", 100)) == ["grad_spike20", "shift100"]
    assert grouped(yellow("grad_spike", 20), red("shift", 200)) == ["grad_spike20", "shift200"]
    assert grouped(yellow("grad_spike", 99, 99), red("shift", 100, segment=1)) == ["grad_spike99", "shift100"]
    assert grouped(red("shift", 100), yellow("grad_spike", 500)) == ["shift100 grad_spike500"]
    assert grouped(red("spike", 100, 102), yellow("grad_spike", 500, 501)) == ["spike100", "grad_spike500"]
    assert grouped(yellow("grad_spike", 99, 900), red("spike", 100, 102), red("spike", 150, 152)) == [
        "grad_spike99 spike100",
        "spike150",
    ]
    assert grouped(yellow("spike", 100, 101), yellow("grad_spike", 100, 101)) == ["spike100 grad_spike100"]


def test_a_warning_that_outlasts_the_red_alerts_is_still_shown():
    incidents = group([yellow("grad_spike", 99), red("spike", 100, 102)], 1, "loss")
    assert [(incident.severity, incident.open) for incident in incidents] == [("warning", True), ("critical", False)]


def test_the_gravest_alert_and_the_one_to_lead_with():
    def leaders(*alerts):
        (incident,) = group(alerts, 1, "reward")
        return incident.gravest.id, incident.leader("reward").id

    decline, collapse = red("decline", 70, metric="reward"), red("collapse", 72, metric="entropy")
    assert leaders(red("shift", 60), red("nonfinite", 70, 75)) == ("shift60", "shift60")
    assert leaders(decline, collapse) == ("collapse72", "decline70")
    assert leaders(replace(decline, metric="val_acc"), collapse) == ("collapse72", "collapse72")
    assert leaders(replace(decline, kind="shift"), collapse) == ("collapse72", "collapse72")
    assert leaders(replace(decline, severity="warning"), collapse) == ("collapse72", "collapse72")
    assert leaders(decline, red("nonfinite", 80)) == ("nonfinite80", "nonfinite80")


@pytest.mark.parametrize(
    ("series", "level", "sentence"),
    [
        ({"loss": curve(), "val_acc": STEPS, "val_loss": [2.0]}, "ok", "Nothing looks wrong in loss and val_acc."),
        ({"reward": STEPS, "entropy_loss": -jitter(1000, 0.1)}, "ok", "Nothing looks wrong in reward."),
        ({"reward": STEPS, "entropy": jitter(1000, 0.1)}, "ok", "Nothing looks wrong in reward and entropy."),
        ({"loss": curve(), "aux_loss": 0 * STEPS}, "ok", "Nothing looks wrong in loss."),
        ({"d_loss": -curve()}, "unchecked", "Too little was checked: in d_loss, only a NaN would be noticed."),
        ({"reward": STEPS, "loss": jitter(1000, 1)}, "ok", "Nothing looks wrong in reward."),
        ({"loss": curve(8)}, "unchecked", "Too early to judge: loss has only 8 points so far."),
        ({"reward": [np.nan] * 50}, "unchecked", "Too early to judge: reward has had no value so far."),
        ({"loss": [0.0] * 15}, "unchecked", "Not judged: loss has had the same value in every report."),
        ({"lr": STEPS}, "unchecked", "Nothing was checked: no series is a loss, a reward or a result."),
        ({"pg_loss": jitter(99, 1)}, "unchecked", "Too little was checked: no reward was found"),
        ({}, "unchecked", "No training metrics were found in its log."),
        ({"loss": [2.0, np.nan]}, "critical", "In trouble: non-finite loss from step 1."),
        (
            {"loss": curve() * np.where(STEPS == 500, 9, 1)},
            "ok",
            "Nothing is wrong now in loss, after 1 earlier incident.",
        ),
        (
            {"loss": curve(), "grad_norm": jitter(1000, 0.1) * np.where(STEPS < 500, 1, 20)},
            "warning",
            "Nothing urgent, but 1 warning is open: gradient spike.",
        ),
    ],
)
def test_the_verdict(series, level, sentence):
    verdict = Run().feed(**series).diagnose().verdict
    assert (verdict.level, verdict.sentence[: len(sentence)]) == (level, sentence)


def test_the_verdict_on_runs_that_ended_or_were_not_read():
    short = Run().feed(event("finished", 4), loss=curve(5)).diagnose().verdict
    assert short == Verdict("unchecked", "Too short to judge: loss has only 5 points.")
    failed = Run().feed(event("oom", 99, fatal=True), loss=curve(100)).diagnose().verdict
    assert failed == Verdict("critical", "What went wrong: out of memory at step 99.")
    unread = Run(unread=UnreadLines(7, "", "")).feed(val_acc=STEPS).diagnose().verdict
    assert (unread.level, unread.sentence[:24]) == ("unchecked", "Its loss was not checked")
    assert short.given("a.log: permission denied") == Verdict(
        "warning", "It is not being watched in full: a.log: permission denied."
    )
    assert (short.given(None), failed.given("gone")) == (short, failed)


def test_a_job_with_no_log_yet_is_not_green():
    assert Run().diagnose(exists=False).verdict == Verdict("unchecked", "Nothing has been checked yet.")


def test_points_that_may_still_change_are_counted_and_judged_once_there_are_four():
    def sentence(settled, count):
        run = Run().feed(loss=curve(settled))
        return run.diagnose([Batch({"loss": points(curve(count), settled)}, path="job.out")]).verdict.sentence

    assert sentence(1, 2) == "Too early to judge: loss has only 3 points so far."
    assert sentence(7, 3) == "Not judged yet: the latest points of loss may still change."
    assert sentence(7, 4) == "Nothing looks wrong in loss."


def test_a_headline_that_fits_no_series_is_named():
    run = Run()
    run.detectors = Detectors(overrides=Overrides(headline="eval/*"))
    sentence = run.feed(loss=curve()).diagnose().verdict.sentence
    assert sentence == "Nothing looks wrong in loss. No series fits the headline eval/*."


def test_a_term_is_judged_as_the_loss_only_until_a_total_comes():
    run = Run().feed(cls_loss=curve() * np.where(STEPS < 500, 1, 5))
    assert [alert.metric for alert in run.red] == ["cls_loss"]
    assert run.feed(loss=curve(), path="other.csv").alerts == ()
    run = Run().feed(cls_loss=curve() * np.where(STEPS < 500, 1, 300))
    assert len(run.alerts) == 1


def test_a_new_launch_clears_the_old_verdict_at_once():
    run = Run().feed(loss=[*curve(200), np.nan, np.nan]).feed(event("launch", 201, offset=5, fatal=True))
    assert run.diagnose().verdict == Verdict("unchecked", "Its latest launch has reported no step to check.")
    assert run.explain().what == "Loss became NaN at step 200. It lasted until the job was launched again."
    run.feed(event("restart", 0, offset=9000), loss=[9.0], segment=1, line=9000)
    assert run.diagnose().verdict.sentence == "Too early to judge: loss has only 1 point so far."
    run.feed(loss=[np.nan], first=1, segment=1, line=9000)
    assert [(incident.start_step, incident.open) for incident in run.diagnose().incidents] == [(200, False), (1, True)]


def test_a_new_launch_leaves_what_was_over_and_its_own_failure_as_they_are():
    run = Run().feed(loss=curve() * np.where(STEPS == 500, 9, 1))
    before = run.alerts
    run.feed(event("launch", 999, offset=5, fatal=True), event("oom", 999, offset=7, fatal=True))
    assert [alert for alert in run.alerts if not alert.open] == [*before]
    assert [alert.kind for alert in run.alerts if alert.open] == ["crash"]
    assert Run().feed(event("launch", None)).diagnose().verdict.sentence == "No training metrics were found in its log."


def test_alerts_are_shown_only_while_their_series_is_watched_in_that_role():
    explodes, falls = np.where(STEPS < 500, 0.04, 4) * jitter(1000, 0.01), np.where(STEPS < 500, 0.9, 0.1)
    run = Run().feed(kl=explodes, val_f1=falls * jitter(1000, 0.01))
    assert [alert.metric for alert in run.alerts] == ["val_f1"]
    assert run.diagnose([Batch({"val_acc": points([0.5])}, path="job.out")]).alerts == ()
    assert [alert.metric for alert in run.feed(reward=[0.0], val_acc=[0.5], path="other.csv").alerts] == ["kl"]


def test_the_best_value_and_its_checkpoint():
    accuracy = [0.1, np.nan, 0.75, 0.7, 0.75, 0.6]
    saves = [event("checkpoint", step, checkpoint=f"out/{step}") for step in (1, 2)]
    assert Run().feed(*saves, val_acc=accuracy).diagnose().best == Best("val_acc", 0.75, 2, "out/2")
    assert Run().feed(saves[0], val_acc=accuracy).diagnose().best == Best("val_acc", 0.75, 2, None)
    assert Run().feed(val_loss=[3, 2]).feed(val_loss=[2, 2.5], first=2).diagnose().best == Best("val_loss", 2, 1)
    assert Run().feed(loss=curve()).diagnose().best is None


@pytest.mark.parametrize(("named", "kept"), [("out/checkpoint-2", True), ("out/checkpoint-12", False)])
def test_the_trainers_own_best_checkpoint_counts_if_it_is_of_that_step(named, kept):
    run = Run().feed(val_acc=[0.1, 0.2, 0.75, 0.7])
    run.detectors.feed(Batch(best_checkpoint=named, path="job.out"))
    assert run.diagnose().best.checkpoint == (named if kept else None)
