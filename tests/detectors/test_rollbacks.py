"""The checkpoint to return to, and the advice that goes with it."""

import pytest
from detector_runs import Run, curve, event
from ending_logs import QUOTA, look, read, steps, traceback
from spiketail.detectors.state.outcome import Liveness, Rollback
from spiketail.series import Store

NAN = "step {}/1000 | loss nan\n"


def run(saves, last=440, ending=None, first_lines=""):
    """Reports every ten steps, each followed by the lines that `saves` has for it, and then a NaN."""
    reports = "".join(steps(n, n) + saves.get(n, "") for n in range(10, last + 1, 10))
    return first_lines + reports + (NAN.format(last + 10) if ending is None else ending)


def saving(step):
    return f"Saving checkpoint to ck/step_{step}.pt\n"


def saved(step):
    return f"Saved checkpoint to ck/step_{step}.pt\n"


def in_background(step):
    return f"saving checkpoint at iteration {step} to /ck in torch_dist format\n"


def confirmed(step):
    return f"successfully saved checkpoint from iteration {step} to /ck\n"


UNNAMED, LAST, CRASH = "Saved the checkpoint.\n", "Saved checkpoint to last.pt\n", traceback(QUOTA)
TRAINER = "Saving model checkpoint to out/checkpoint-{0}\nModel weights saved in out/checkpoint-{0}/model.bin\n"
CASES = {
    "the last before the trouble": (run({200: saved(200), 400: saved(400)}), 400),
    "training went on after it began": (run({400: saving(400)}), 400),
    "it began, and the job died": (run({300: saving(300), 400: saving(400)}, 400, CRASH), 300),
    "it began, and an exception followed": (run({300: saving(300), 400: saving(400)}, 400, traceback()), 300),
    "it failed, and training went on": (run({300: saving(300), 400: saving(400) + "Failed to save checkpoint\n"}), 300),
    "for want of space": (run({300: saving(300), 400: saving(400) + "WARNING: No space left on device\n"}), 300),
    "the disk filled later": (run({400: saving(400), 420: "WARNING: No space left on device\n"}), 400),
    "it ended, and the job died": (run({400: saving(400) + saved(400)}, 400, CRASH), 400),
    "only its weights were written": (run({300: TRAINER.format(300), 400: TRAINER.format(400)}, 400, CRASH), 300),
    "the run closed after it began": (run({400: saving(400) + "Training complete\n"}, 400, CRASH), 400),
    "the run left after it began": (run({400: saving(400) + "Received SIGTERM\n"}, 400, CRASH), 400),
    "in the background": (run({300: in_background(300), 330: confirmed(300), 400: in_background(400)}), 300),
    "the run closed before it was confirmed": (
        run({400: in_background(400) + "Training complete\n"}, 400, CRASH),
        None,
    ),
    "saved again after a restart": (run({400: saved(400)}, 400, "") + run({400: saving(400)}, 400, CRASH), 400),
    "confirmed after the next began": (run({300: in_background(300), 400: in_background(400) + confirmed(300)}), 300),
    "every save is later": (run({}, 100) + saved(110) + steps(120, 120).replace("3.", "nan "), None),
    "the file was saved over": (run({100: saved(100), 400: LAST}) + LAST + NAN.format(460), 100),
    "the file has not been yet": (run({200: LAST, 400: LAST}), 400),
    "a folder holds many": (run({400: confirmed(400)}) + confirmed(450) + NAN.format(460), 400),
    "it was deleted": (
        run({300: TRAINER.format(300), 400: TRAINER.format(400)})
        + "Deleting older checkpoint [out/checkpoint-400] due to args.save_total_limit\n",
        300,
    ),
    "another was deleted": (
        run({400: TRAINER.format(400)}) + "Deleting older checkpoint [out/checkpoint-40] due to a limit\n",
        400,
    ),
    "one with no path stays": (run({400: UNNAMED}) + "Deleting older checkpoint [out/checkpoint-40]\n", 400),
    "it names no step": (run({200: UNNAMED, 400: UNNAMED}), 400),
    "it is printed before its step's line": (run({190: UNNAMED, 390: UNNAMED}), 400),
    "but names its own": (run({190: saved(190), 390: saved(390)}), 390),
    "saves out of step with round numbers": (run({150: UNNAMED, 350: UNNAMED}), 350),
    "between two reports": (run({420: UNNAMED}, first_lines="save_steps=25\n"), 425),
    "the one that it resumed from": ("Resuming from ck/step_5.pt\n" + run({}), 5),
    "a resume that names no step": (run({100: "Loaded checkpoint best.pt\n"}), None),
    "or no path": ("Resuming training from step 5\n" + run({}), None),
    "the log prints no saves": (run({}, first_lines="save_steps=200\n"), 400),
    "and the job died on a save's step": (run({}, 400, CRASH, "save_steps=200\n"), 200),
    "it prints them, but not that one": (run({200: saved(200)}, first_lines="save_steps=200\n"), 200),
    "none is due yet": (run({}, first_lines="save_steps=500\n"), None),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("piece", [None, 53])
def test_the_step_to_return_to(name, piece):
    text, expected = CASES[name]
    rollback = look(text, piece=piece).rollback
    assert (rollback and rollback.step) == expected


@pytest.mark.parametrize(("saved_at", "expected"), [("10:00:40", 400), ("10:00:39", 390)])
def test_a_lone_save_belongs_to_the_report_with_its_timestamp(saved_at, expected):
    lines = [f"2026-03-01 10:00:{n:02} INFO {steps(10 * n, 10 * n)}" for n in range(1, 45)]
    lines.insert(39, f"2026-03-01 {saved_at} INFO {UNNAMED}")
    assert look("".join(lines) + NAN.format(450)).rollback.step == expected


def test_a_later_attempt_s_save_is_no_way_back_from_an_earlier_one_s_trouble():
    detectors, facts = read({"job.out": run({200: saved(200)}, ending=CRASH) + run({300: saved(300)}, ending="")})
    (crash,) = (alert for alert in detectors.diagnose(Liveness(), facts).alerts if alert.kind == "crash")
    assert detectors.explain(crash, Store(), facts).rollback.step == 200


@pytest.mark.parametrize(
    ("facts", "path"),
    [
        ({"format": "hf-trainer", "output_dir": "out"}, "out/checkpoint-40"),
        ({"format": "hf-trainer", "output_dir": "out", "axis": "report"}, None),
        ({"format": "hf-trainer"}, None),
        ({"format": "generic", "output_dir": "out"}, None),
    ],
)
def test_trainer_names_its_checkpoints_by_their_steps(facts, path):
    trained = Run(**facts).feed(event("checkpoint", 40), loss=[*curve(50), float("nan")])
    assert trained.diagnose().rollback == Rollback(40, path)


def test_a_save_is_of_the_step_before_it_where_every_step_is_reported():
    lines = [f"2026-03-01 10:00:{n:02} INFO {steps(n, n)}" for n in range(1, 45)]
    lines.insert(39, f"2026-03-01 10:00:40 INFO {UNNAMED}")
    assert look("".join(lines) + NAN.format(45)).rollback.step == 39


def test_a_step_that_is_saved_again_after_a_restart_has_the_later_path():
    again = run({400: "Saved checkpoint to retry/step_400.pt\n"})
    assert look(run({400: saved(400)}, ending=CRASH) + again).rollback == Rollback(400, "retry/step_400.pt")


def test_a_failure_that_names_its_path_is_no_save():
    failed = event("checkpoint_failed", 40, checkpoint="ck/40")
    trained = Run().feed(event("checkpoint", 20, checkpoint="ck/20"), failed, loss=[*curve(50), float("nan")])
    assert trained.diagnose().rollback == Rollback(20, "ck/20")


def test_a_deletion_that_names_no_path_removes_no_save():
    trained = Run().feed(event("checkpoint", 40), event("checkpoint_deleted", 45), loss=[*curve(50), float("nan")])
    assert trained.diagnose().rollback == Rollback(40, None)
