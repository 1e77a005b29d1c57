"""The launches of a run, and its restarts."""

from datetime import datetime

import pytest
from ending_logs import (
    OOM,
    TORCHRUN_STARTS,
    agent_fails,
    batches_of,
    handled,
    hello,
    look,
    on_rank,
    read,
    slurm,
    srun,
    steps,
    summary,
    traceback,
)
from spiketail.detectors.narrative.verdict import is_starting_again
from spiketail.detectors.state.history import LAUNCHES_KEPT, FileHistory
from spiketail.detectors.state.outcome import Liveness

RUN, STARTS = steps(1, 100), "Starting training\n"


def resume(step):
    return f"Resuming from checkpoint ck/step_{step}.pt\n"


def attempts(*texts, **known):
    return [(a.first_step, a.last_step, a.steps_redone, a.cause or a.state) for a in look(*texts, **known).attempts]


def restarts(diagnosis):
    return [(event.step, event.count) for event in diagnosis.events if event.kind == "restart"]


ONE = [(1, 200, None, "idle")]
CASES = {
    "a resume": (
        RUN + slurm("TIME LIMIT") + TORCHRUN_STARTS + resume(50) * 2 + STARTS + steps(51, 200),
        [(1, 100, 50, "time_limit"), (51, 200, None, "idle")],
        [50],
    ),
    "only the steps show it": (
        steps(10, 100, every=10) + steps(60, 200, every=10),
        [(10, 100, 50, "idle"), (60, 200, None, "idle")],
        [60],
    ),
    "from a checkpoint between two reports": (
        steps(10, 100, every=10) + resume(55) + steps(60, 200, every=10),
        [(10, 100, 45, "idle"), (60, 200, None, "idle")],
        [55],
    ),
    "from a checkpoint that names no step": (
        RUN + "Killed\nResuming from last.pt\n" + steps(51, 200),
        [(1, 100, 50, "signal"), (51, 200, None, "idle")],
        [51],
    ),
    "from the very last step": (
        RUN + resume(100) + steps(101, 200),
        [(1, 100, 0, "idle"), (101, 200, None, "idle")],
        [100],
    ),
    "as Megatron says it": (
        RUN
        + "[exiting program after 9.1 minutes]\nsuccessfully loaded checkpoint at iteration 100\n"
        + steps(101, 200),
        [(1, 100, 0, "time_limit"), (101, 200, None, "idle")],
        [100],
    ),
    "the log opens with one": (resume(100) + steps(101, 200), [(101, 200, None, "idle")], [100]),
    "another rank's word of it comes late": (
        resume(100) + steps(101, 120) + resume(100) + steps(121, 200),
        [(101, 200, None, "idle")],
        [100],
    ),
    "the best weights are loaded in mid-run": (RUN + "Loaded checkpoint best.pt\n" + steps(101, 200), ONE, []),
    "each epoch announces itself": (STARTS + RUN + STARTS + steps(101, 200), ONE, []),
    "a second fold": (
        RUN + "Training complete\n" + STARTS + steps(1, 200),
        [(1, 100, None, "finished"), (1, 200, None, "idle")],
        [1],
    ),
    "a launch that died before its first step": (
        RUN + "Killed\n" + STARTS + traceback(OOM) + STARTS + resume(50) + steps(51, 200),
        [(1, 100, 50, "signal"), (None, None, None, "oom"), (51, 200, None, "idle")],
        [50],
    ),
    "the first launch died so": (
        STARTS + traceback() + STARTS + steps(1, 200),
        [(None, None, None, "traceback"), (1, 200, None, "idle")],
        [],
    ),
    "other ranks flush their start-up lines as they die": (
        STARTS + RUN + on_rank(1, OOM) + STARTS + summary({1: 1}),
        [(1, 100, None, "oom")],
        [],
    ),
    "and introduce themselves only then": (RUN + on_rank(1, OOM) + hello(2), [(1, 100, None, "oom")], []),
    "and a signal ended one of them": (
        STARTS + RUN + on_rank(0, "RuntimeError: Connection reset by peer") + STARTS + summary({0: 1, 1: -9}),
        [(1, 100, None, "signal")],
        [],
    ),
    "the launcher had already reported them": (
        STARTS + RUN + summary({1: 1}) + STARTS + agent_fails(1, -9),
        [(1, 100, None, "exit"), (None, None, None, "signal")],
        [],
    ),
    "an epoch begins after an error that was survived": (
        STARTS + RUN + traceback() + steps(101, 600) + STARTS + steps(601, 700),
        [(1, 700, None, "idle")],
        [],
    ),
    "or after another step's exit": (
        RUN + srun("n1", 0) + steps(101, 600) + STARTS + steps(601, 700),
        [(1, 700, None, "idle")],
        [],
    ),
    "ranks load and fail, each in its own time": (
        ("Loading model\n" + traceback()) * 3,
        [(None, None, None, "traceback")],
        [],
    ),
    "a launch that evaluates before it trains is one launch": (
        STARTS + RUN + traceback(OOM) + STARTS + "val loss 3.125\n" + RUN,
        [(1, 100, 100, "oom"), (1, 100, None, "idle")],
        [1],
    ),
    "but one that trained for a single report counts": (
        (STARTS + steps(1, 1)) * 2 + STARTS + RUN,
        [(1, 1, 1, "idle"), (1, 1, 1, "idle"), (1, 100, None, "idle")],
        [1, 1],
    ),
    "ranks that load minutes apart are of two launches": (
        "2026-03-01 10:00:00 Loading model\n" + traceback() + "2026-03-01 10:05:00 Loading model\n",
        [(None, None, None, "traceback"), (None, None, None, "idle")],
        [],
    ),
    "an epoch begins right after a handled error": (STARTS + RUN + handled() + STARTS + steps(101, 200), ONE, []),
    "a worker that a destructor finds killed ends no launch": (
        RUN + traceback("RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed.", "__del__") + STARTS,
        [(1, 100, None, "idle")],
        [],
    ),
    "a launch that trains on from the crash, and exits": (
        STARTS + RUN + traceback(OOM) + STARTS + steps(101, 200) + srun("n1", 0),
        [(1, 100, 0, "oom"), (101, 200, None, "exit")],
        [101],
    ),
    "a task of the next launch fails as it loads": (
        STARTS + RUN + traceback(OOM) + STARTS + traceback(label="1: "),
        [(1, 100, None, "oom"), (None, None, None, "traceback")],
        [],
    ),
    "a line that first came in mid-run starts no launch": (
        RUN + STARTS + steps(101, 150) + traceback(OOM) + STARTS,
        [(1, 150, None, "oom")],
        [],
    ),
    "one rank resumes after another has failed": (on_rank(1, OOM) + resume(50), [(None, None, None, "oom")], [50]),
    "a nameless checkpoint, and the last report again": (
        steps(10, 100, every=10) + "Killed\nResuming from last.pt\n" + steps(100, 200, every=10),
        [(10, 100, 10, "signal"), (100, 200, None, "idle")],
        [100],
    ),
    "a launch that is killed as it loads": (
        STARTS + RUN + traceback() + STARTS + "Killed\n",
        [(1, 100, None, "traceback"), (None, None, None, "signal")],
        [],
    ),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("piece", [None, 97])
def test_attempts_and_restarts(name, piece):
    text, expected, restart_steps = CASES[name]
    assert attempts(text, piece=piece) == expected
    assert restarts(look(text, piece=piece)) == [(step, 1) for step in restart_steps]


def test_an_error_log_tells_why_the_attempt_before_ended():
    both = attempts(RUN + steps(51, 200), traceback(OOM) + srun("n1", 0), err_age=9000)
    assert both == [(1, 100, 50, "oom"), (51, 200, None, "idle")]


def test_an_error_goes_to_the_attempt_that_has_no_other_end():
    three = attempts(RUN + steps(1, 150) + "Training complete\n" + steps(1, 200), traceback(OOM), err_age=9000)
    assert [attempt[-1] for attempt in three] == ["oom", "finished", "idle"]


def test_start_and_end_are_the_log_s_own_times():
    def stamped(text, hour):
        return "".join(f"2026-03-01 {hour}:{n:02}:00 INFO {line}\n" for n, line in enumerate(text.splitlines()))

    text = stamped(STARTS + steps(1, 20), 10) + slurm("TIME LIMIT", "2026-03-01T10:30:00")
    times = [(a.start, a.end) for a in look(text + stamped(resume(10) + steps(11, 30), 12), age=0).attempts]
    assert times == [(datetime(2026, 3, 1, 10), datetime(2026, 3, 1, 10, 30)), (datetime(2026, 3, 1, 12), None)]
    assert [(a.start, a.end) for a in look(RUN).attempts] == [(None, None)]


def crashing(count, advance=0, error=OOM):
    return "".join(STARTS + steps(1 + advance * n, 20 + advance * n) + traceback(error) for n in range(count))


def test_a_crash_loop_is_attempts_that_die_alike_and_get_no_further():
    def titles(text):
        return [(alert.title, alert.open) for alert in look(text, age=0).alerts]

    closed = [("out of memory", False)] * 2
    assert sorted(titles(crashing(6))) == [("crash loop", True), *closed]
    assert ("crash loop", True) in titles(crashing(6) + STARTS + steps(1, 20))
    assert ("crash loop", False) in titles(crashing(6) + STARTS + steps(1, 21))
    assert ("crash loop", False) in titles(crashing(6) + crashing(1, error="KeyError: 1") + STARTS)
    assert ("crash loop", False) in titles(crashing(6) + STARTS + steps(1, 9) + slurm())
    assert titles(crashing(3, advance=5)) == [*closed, ("out of memory", True)]
    assert titles(crashing(2) + crashing(1, error="KeyError: 1")) == [*closed, ("crash", True)]
    assert titles(crashing(2) + STARTS + steps(1, 20) + crashing(1)) == [*closed, ("out of memory", True)]
    (loop,) = (alert for alert in look(crashing(6)).alerts if alert.open)
    assert loop.message.startswith("crash loop: 6 attempts in a row got no further; the job ran out of memory")


def test_memory_is_bounded_over_many_restarts_and_each_is_counted():
    count = 3 * LAUNCHES_KEPT
    detectors, facts = read({"job.out": crashing(count)})
    diagnosis = detectors.diagnose(Liveness(), facts)
    assert len(diagnosis.attempts) == LAUNCHES_KEPT
    assert sum(number for _, number in restarts(diagnosis)) == count - 1
    assert [alert.id for alert in diagnosis.alerts if alert.open] == [a.id for a in look(crashing(5)).alerts if a.open]


def test_an_old_attempt_of_many_ranks_keeps_its_cause_and_culprit():
    first = hello(100) + RUN + on_rank(37, OOM) + summary({37: 1})
    oldest = look(first + crashing(3)).attempts[0]
    assert (oldest.cause, oldest.culprit.rank, oldest.culprit.host) == ("oom", 37, "n18")


@pytest.mark.parametrize(
    ("second_start", "error", "expected"),
    [
        ("10:30:00", traceback(OOM, "main"), ["oom", "idle"]),
        ("10:00:20", traceback(OOM, "main"), ["oom"]),  # another rank's
        ("10:30:00", "", ["idle"]),
    ],
)
def test_a_launch_long_after_a_logged_traceback_is_a_new_one(second_start, error, expected):
    text = f"2026-03-01 10:00:00 {STARTS}{error}2026-03-01 {second_start} {STARTS}"
    assert [outcome for *_, outcome in attempts(text)] == expected


def test_an_attempt_has_no_cause_while_the_verdict_waits():
    assert attempts(RUN + traceback(), age=1, seen_growing=True) == [(1, 100, None, "running")]


def test_an_attempt_that_was_cancelled_is_no_crash():
    diagnosis = look(RUN + slurm() + TORCHRUN_STARTS + steps(51, 200))
    assert ([attempt.state for attempt in diagnosis.attempts], diagnosis.alerts) == (["cancelled", "idle"], ())


def test_a_first_launch_is_not_starting_again():
    texts = [STARTS, STARTS + RUN + "Killed\n" + STARTS]
    assert [is_starting_again(look(text).attempts) for text in texts] == [False, True]


def test_an_attempt_does_not_end_at_a_time_of_the_next():
    def stamped(first, last):
        return "".join(f"2026-03-01 10:{n:02}:00 INFO {steps(n, n)}" for n in range(first, last + 1))

    text = STARTS + stamped(1, 20) + traceback() + STARTS + stamped(21, 40)
    assert [attempt.end.minute for attempt in look(text).attempts] == [20, 40]


def test_saves_are_listed_once_for_each_step_of_each_attempt():
    def saved(step):
        return f"Saving checkpoint to ck/step_{step}.pt\nSaved checkpoint to ck/step_{step}.pt\n"

    text = steps(1, 50) + saved(50) + steps(51, 100) + saved(100) + steps(51, 100) + saved(100)
    assert [event.step for event in look(text).events if event.kind == "checkpoint"] == [50, 100, 100]


@pytest.mark.parametrize(
    ("errors", "expected"),
    [
        (traceback(OOM) + traceback(), ["oom", "error"]),
        (on_rank(0, OOM) + on_rank(1), ["oom"]),
        (traceback(OOM) + slurm("TIME LIMIT"), ["oom", "time_limit"]),
        (slurm("TIME LIMIT") * 2, ["time_limit", "time_limit"]),
        ("Received SIGTERM: 15\n" * 2, ["signal"]),  # from each rank
    ],
)
def test_an_error_log_with_no_steps_shows_one_end_for_each_launch(errors, expected):
    history = FileHistory("job.err", 0)
    for batch in batches_of("job.err", errors):
        history.feed(batch)
    assert [failure.event.kind for failure in history.launch.failures.ends] == expected
