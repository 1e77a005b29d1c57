"""How a run ended, in one look at its files."""

import itertools
import random

import pytest
from ending_logs import (
    HOUR,
    LOST_PEER,
    OOM,
    QUOTA,
    TIMED_OUT,
    TORCHRUN_STARTS,
    agent_fails,
    agent_stops,
    bar,
    batches_of,
    end,
    handled,
    look,
    on_rank,
    open_alerts,
    read,
    slurm,
    srun,
    steps,
    summary,
    traceback,
    watchdog,
    words,
)
from spiketail.detectors import Detectors
from spiketail.detectors.alert import Verdict
from spiketail.detectors.narrative.findings.endings import cause_title
from spiketail.detectors.state.outcome import Liveness
from spiketail.series import Batch, Event

RUN, WHOLE = steps(1, 100), steps(901, 1000)
CLOSING = "Training complete\n"
IGNORED = "Exception ignored in: <function Loader.close>\n"
NOISE = "a warning from some library\n"
CTRL_C = traceback("KeyboardInterrupt")
TERMINATING = "srun: Terminating StepId=7.0\n"

ENDINGS = {
    # What a traceback's frames say
    "uncaught": (RUN + traceback(), "failed traceback"),
    "printed by a handler": (RUN + handled(), "probably failed traceback"),
    "a handler round an import": (
        RUN + handled().replace("    work()", '  File "lib.py", line 1, in <module>'),
        "probably failed traceback",
    ),
    "from runpy": (RUN + traceback(first_frame="_run_module_as_main"), "failed traceback"),
    "in a spawned worker": (RUN + traceback(first_frame="_bootstrap"), "failed traceback"),
    "in a thread": (RUN + traceback(first_frame="_bootstrap_inner"), "idle"),
    "in a destructor": (RUN + traceback(first_frame="__del__"), "idle"),
    "ignored": (RUN + IGNORED + handled(), "idle"),
    "ignored, twice": (RUN + IGNORED * 2 + handled() * 2, "idle"),
    "ignored, then a real one": (RUN + IGNORED + handled() + traceback("ValueError: x"), "failed traceback"),
    "ignored, and a rank's at once": (RUN + "[rank1]: " + IGNORED + on_rank(1), "failed traceback"),
    "logged as a warning": (RUN + traceback(label="2026-03-01 10:00:00 WARNING "), "idle"),
    "a warning, then a real one": (
        RUN + "2026-03-01 10:00:00 WARNING Traceback (most recent call last):\n" + traceback(),
        "failed traceback",
    ),
    "logged as a warning by glog": (RUN + traceback(label="[rank0]:W0104 10:00:00.1 4 torch/x.py:9] "), "idle"),
    "in a sample's code": (RUN + traceback().replace("run.py", "<string>"), "idle"),
    "a group of exceptions": (
        RUN + "  + Exception Group Traceback (most recent call last):\n",
        "probably failed traceback",
    ),
    "in a Ray actor": (RUN + traceback(label="(Grader pid=7) "), "idle"),
    "an actor's error explains the driver's": (
        RUN + traceback(OOM, label="(Worker pid=7) ") + traceback("ray.exceptions.ActorDiedError: x"),
        "failed oom",
    ),
    "Hydra leaves out frames": (RUN + "Error executing job with overrides: []\n" + handled(), "failed traceback"),
    "on NFS": (RUN + handled("OSError: [Errno 16] Device or resource busy: '.nfs0042'"), "idle"),
    "an exception of no known name": (RUN + traceback("Halt"), "failed traceback"),
    "two ranks' lines mixed": (
        RUN
        + "".join(itertools.chain(*zip(*(traceback(label=f"{n}: ").splitlines(True) for n in (0, 1)), strict=True))),
        "failed traceback",
    ),
    "a thread's frame below the entry": (
        RUN + traceback().replace("    work()", '  File "x.py", line 1, in __del__'),
        "failed traceback",
    ),
    "a frame with no traceback": (RUN + '  File "run.py", line 9, in <module>\n', "idle"),
    "a retry with no error": ("Retrying\n" + RUN, "idle"),
    "a traceback cut off long ago": (
        RUN + traceback(first_frame="__del__", error="") + NOISE * 300 + "ValueError: x\n",
        "probably failed traceback",
    ),
    "ignored, though it starts at the entry": (RUN + IGNORED + traceback(), "idle"),
    "a kill is not the end of a thread's traceback": (
        RUN + traceback("Halt", "_bootstrap_inner") + "Killed\n",
        "failed signal",
    ),
    "nor is a library's own message": (
        RUN + traceback("Halt", "_bootstrap_inner") + "CUDA Error: out of memory\n",
        "probably failed oom",
    ),
    # What follows an error
    "handled, and trained past": (RUN + handled() + steps(101, 101), "idle"),
    "handled, and much is printed after": (RUN + handled() + NOISE * 101, "idle"),
    "uncaught, and much is printed after": (RUN + traceback() + NOISE * 101, "failed traceback"),
    "handled before, in the same words": (RUN + handled() + steps(101, 200) + handled(), "idle"),
    "handled before, in other words": (
        RUN + handled() + steps(101, 200) + handled("KeyError: 'x'"),
        "probably failed traceback",
    ),
    "handled as a routine": (
        "".join(steps(n, n) + handled(f"KeyError: {name}") for n, name in enumerate("abc", 1)),
        "idle",
    ),
    "handled before, and now uncaught": (RUN + handled() + steps(101, 400) + traceback(), "failed traceback"),
    "a handler round the whole loop": (RUN + traceback() + steps(101, 400) + traceback(), "probably failed traceback"),
    "and training goes on": (RUN + traceback() + steps(101, 400) + traceback() + steps(401, 402), "idle"),
    "a buffer is flushed at exit": (RUN + traceback(OOM) + steps(101, 300), "probably failed oom"),
    "the whole log is one buffer": (traceback(OOM) + "Starting training\n" + RUN, "probably failed oom"),
    "--tee is slower than the launcher": (
        on_rank(1) + summary({1: 1}) + "[default0]:Starting training\n" + RUN,
        "failed traceback",
    ),
    "or than Slurm": (slurm("NODE FAILURE") + RUN, "failed node_failure"),
    "or than a rank's exit": (agent_fails(1, 1) + RUN, "failed exit"),
    "more than a buffer": (RUN + traceback(OOM) + steps(101, 500), "idle"),
    "few steps, but more lines than a buffer": (RUN + traceback(OOM) + "a sample\n" * 400 + steps(101, 103), "idle"),
    "a large buffer, and an exit": (RUN + traceback(OOM) + steps(101, 900) + srun("n1", 0), "failed oom"),
    "a dead process meets no time limit": (traceback(OOM) + RUN + slurm("TIME LIMIT"), "failed time_limit"),
    "but one that hangs on its way out does": (RUN + traceback(OOM) + slurm("TIME LIMIT"), "failed oom"),
    "or whose peers do": (on_rank(1, OOM) + RUN + slurm("TIME LIMIT"), "failed oom"),
    "and srun clears up after one": (traceback(OOM) + RUN + srun("n1", 0) + slurm(), "failed oom"),
    "a handled error explains no exit": (RUN + handled(OOM) + steps(101, 900) + srun("n1", 0), "failed exit"),
    "nor does one with no traceback": (RUN + watchdog(0) + steps(101, 900) + srun("n1", 0), "failed exit"),
    "nor one that recurs": (
        RUN + traceback(OOM) + steps(101, 500) + traceback(OOM) + steps(501, 900) + srun("n1", 0),
        "failed exit",
    ),
    "an old error explains no time limit": (
        RUN + traceback(OOM) + steps(101, 900) + slurm("TIME LIMIT"),
        "failed time_limit",
    ),
    "a bar is never buffered": (bar(1, 9, loss=True) + traceback() + bar(10, 20, loss=True), "idle"),
    "nor is one with no values": (bar(1, 9) + traceback() + bar(10, 20), "idle"),
    "but it is drawn again at exit": (bar(1, 9, loss=True) + traceback() + bar(9, 9, loss=True), "failed traceback"),
    "steps while Slurm waits to kill": (RUN + slurm("TIME LIMIT") + steps(101, 120), "failed time_limit"),
    "one frame while it waits": (bar(1, 9) + slurm("TIME LIMIT") + bar(10, 10), "failed time_limit"),
    "too many for that": (RUN + slurm("TIME LIMIT") + steps(101, 900), "idle"),
    "a helper was killed": (RUN + "Killed\n" + steps(101, 102), "idle"),
    "helpers are killed all the time": (RUN + "Killed\n" + steps(101, 102) + "Killed\n", "idle"),
    "a worker is killed at exit": (
        RUN + CLOSING + IGNORED + handled("RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed."),
        "finished",
    ),
    "a handler skips a NaN": (RUN + handled("ValueError: loss is NaN") + steps(101, 102), "idle"),
    "Ctrl-C, as a handler prints it": (RUN + handled("KeyboardInterrupt"), "cancelled"),
    "accelerate's child is killed": (
        RUN + traceback("subprocess.CalledProcessError: Command 'x' died with <Signals.SIGKILL: 9>."),
        "failed signal",
    ),
    "a task was killed": (RUN + srun("n1", 1, "Killed") + steps(101, 102), "failed signal"),
    "a rank was killed": (RUN + agent_fails(1, -9) + steps(101, 102), "failed signal"),
    "a script relaunches it without a word": (
        RUN + srun("n1", 0) + steps(101, 120) + srun("n1", 0) + steps(121, 140),
        "idle",
    ),
    "a command before training failed": (srun("n1", 0) + RUN, "idle"),
    "silent relaunches, long after an error": (
        RUN + traceback() + steps(101, 600) + srun("n1", 0) + steps(601, 620) + srun("n1", 0) + steps(621, 640),
        "idle",
    ),
    "an old error explains no kill": (RUN + traceback(OOM) + steps(101, 900) + "Killed\n", "failed signal"),
    "a flush, and then srun's cancellation": (RUN + traceback(OOM) + steps(101, 120) + slurm(), "failed oom"),
    "an old checkpoint is deleted": (RUN + "Deleting older checkpoint [out/checkpoint-40] due to a limit\n", "idle"),
    # Finishing
    "the total": (WHOLE, "probably finished"),
    "a closing message": (RUN + CLOSING, "finished"),
    "with no steps": (CLOSING, "finished"),
    "early stopping": (RUN + "Early stopping triggered\n", "finished"),
    "a last summary after it": (RUN + CLOSING + steps(101, 102), "finished"),
    "training went on": (RUN + CLOSING + steps(101, 103), "idle"),
    "it closes each epoch": (steps(1, 1) + CLOSING + steps(2, 2) + CLOSING, "idle"),
    "each rank closes": (RUN + CLOSING + CLOSING, "finished"),
    "two models stop early": (steps(1, 5) + "early stopping\n" + steps(6, 9) + "early stopping\n", "finished"),
    "two stages exit": (
        steps(1, 5) + "Process 5 exits successfully.\n" + steps(6, 9) + "Process 6 exits successfully.\n",
        "finished",
    ),
    "a bare Done": (steps(1, 9, total=None) + "Done\n", "probably finished"),
    "a bare Done after a closing message": (steps(1, 9, total=None) + CLOSING + "Done\n", "finished"),
    "a bare Done short of the total": (RUN + "Done\n", "idle"),
    "a bare Done near the total": (steps(901, 990) + "Done\n", "probably finished"),
    "a bare Done before any step": ("Downloading\nDone!\n", "idle"),
    "the final save fails": (WHOLE + CLOSING + traceback(QUOTA), "failed disk_full"),
    "and a handler logs it": (WHOLE + handled(QUOTA), "probably failed disk_full"),
    "and gets over it": (WHOLE + handled(QUOTA) + CLOSING, "finished"),
    "or logs it after the closing message": (WHOLE + CLOSING + handled(QUOTA), "probably failed disk_full"),
    "a handled error after the last step": (WHOLE + handled(), "probably finished"),
    "the script says Done after a crash": (RUN + traceback() + CLOSING, "failed traceback"),
    "an error shortly before the total": (steps(901, 990) + traceback() + steps(991, 1000), "probably finished"),
    "killed shortly before the total": (steps(901, 990) + srun("n1", 1) + steps(991, 1000), "failed exit"),
    "the best weights are tested": (WHOLE + CLOSING + "Restoring states from the checkpoint at a.ckpt\n", "finished"),
    # Stops
    "scancel": (RUN + slurm() + srun("n1", 0, "Terminated") + traceback(LOST_PEER), "cancelled"),
    "scancel reaches torchrun": (RUN + slurm() + "Received 15 death signal\n", "cancelled"),
    "scancel, after a handled error": (RUN + handled() + slurm(), "cancelled"),
    "srun clears up": (RUN + srun("n2", 9) + TERMINATING + slurm() + srun("n1", 0, "Killed"), "failed exit"),
    "Ctrl-C": (RUN + CTRL_C, "cancelled"),
    "Ctrl-C, and the other ranks complain": (RUN + CTRL_C + on_rank(1, LOST_PEER) + srun("n1", 1), "cancelled"),
    "Ctrl-C reaches torchrun": (RUN + "Received 2 death signal, shutting down workers\n", "cancelled"),
    "SIGTERM reaches it": (RUN + "Received 15 death signal, shutting down workers\n", "cancelled signal"),
    "SIGHUP reaches it": (RUN + "Received 1 death signal, shutting down workers\n", "failed signal"),
    "SIGTERM, and its effects": (RUN + "Received SIGTERM: 15\n" + steps(101, 110) + traceback(), "cancelled signal"),
    "SIGTERM, and an error at once": (RUN + "Received SIGTERM: 15\n" + traceback(), "cancelled signal"),
    "SIGTERM was Slurm's": (RUN + "Terminated\n" + slurm("TIME LIMIT"), "failed time_limit"),
    "SIGTERM after another node's exit": (RUN + srun("n2", 1) + "Received 15 death signal\n", "failed exit"),
    "SIGTERM after a kill": (RUN + "Killed\nTerminated\n", "failed signal"),
    "its own time limit": (RUN + "[exiting program after 230.1 minutes] datetime: x\n", "cancelled time_limit"),
    "and a closing message": (RUN + "Ran out of data; last step was canceled.\n" + CLOSING, "cancelled out_of_data"),
    "and its last save fails": (RUN + "Time limit reached.\n" + traceback(), "failed traceback"),
    "it was something else's time limit": (RUN + "Time limit reached.\n" + steps(101, 103), "idle"),
    "and is again": (RUN + "Time limit reached.\n" + steps(101, 103) + "Time limit reached.\n", "idle"),
    "at its last step": (WHOLE + "[exiting program at iteration 1000]\n", "probably finished"),
    "a stop on NaN": (RUN + "Aborting training due to NaN loss.\n", "failed nan"),
    "an exception for NaN": (RUN + traceback("ValueError: loss is NaN"), "failed traceback"),
    "a NaN that is only printed": (RUN + "Loss is nan\n", "idle"),
    # Which error explains the others
    "memory, then peers": (RUN + on_rank(0, LOST_PEER) + on_rank(1, OOM) + summary({0: 1, 1: 1}), "failed oom"),
    "hardware": (RUN + on_rank(0, "RuntimeError: CUDA error: unknown") + "NVRM: Xid 79\n", "failed hardware"),
    "a kill, then peers": (RUN + on_rank(0, LOST_PEER) + agent_fails(1, -9), "failed signal"),
    "a kill after a handled error": (RUN + handled() + "Killed\n", "failed signal"),
    "a kill for memory": (RUN + "Killed\n" + slurm() + "Detected 1 oom_kill event\n", "failed oom"),
    "a time-out, then an abort": (RUN + watchdog(0) + agent_fails(0, -6), "failed nccl"),
    "a time-out, then a crash on the way down": (RUN + watchdog(0) + "Segmentation fault\n", "failed nccl"),
    "a time-out, then a kill of nobody in particular": (RUN + watchdog(0) + "Killed\n", "failed nccl"),
    "a time-out, then its GPU's work fails": (
        RUN + watchdog(0) + on_rank(0, "RuntimeError: CUDA error: x"),
        "failed nccl",
    ),
    "another rank's did": (RUN + watchdog(0) + on_rank(1, "RuntimeError: CUDA error: x"), "failed cuda_error"),
    "the launcher's own SIGKILL": (RUN + on_rank(0, TIMED_OUT) + agent_stops(1) + summary({1: -9}), "failed traceback"),
    "a crash while it is told to stop": (
        RUN + on_rank(0, LOST_PEER) + agent_stops(1) + summary({1: -11}),
        "failed signal",
    ),
    "a hang until the time limit": (RUN + watchdog(0) + slurm("TIME LIMIT"), "failed nccl"),
    "a kill, and a hang until the limit": (RUN + srun("n1", 1, "Killed") + slurm("TIME LIMIT"), "failed signal"),
    "a lost peer at the time limit": (RUN + on_rank(0, LOST_PEER) + slurm("TIME LIMIT"), "failed time_limit"),
    "LSF gives its reason last": (RUN + "User defined signal 2\nTERM_RUNLIMIT: job killed\n", "failed time_limit"),
    "a time-out, then the node is missed": (RUN + watchdog(0) + slurm("NODE FAILURE"), "failed node_failure"),
    "an abort with no traceback": (RUN + "terminate called without an active exception\n", "failed signal"),
}


@pytest.mark.parametrize("name", ENDINGS)
def test_how_a_log_ends(name):
    text, expected = ENDINGS[name]
    assert end(text) == expected


@pytest.mark.parametrize("name", ENDINGS)
def test_how_the_bytes_arrive_changes_nothing(name):
    text, _ = ENDINGS[name]
    whole, cut = look(text), look(text, piece=max(61, len(text) // 12))
    assert (words(cut), cut.attempts, cut.root, cut.ranks) == (words(whole), whole.attempts, whole.root, whole.ranks)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RUN + traceback(), "failed traceback"),
        (RUN + handled(), "probably failed traceback"),
        (RUN + traceback("ConnectionError: hub"), "failed traceback"),
        (RUN + handled("ConnectionError: hub"), "running"),
        (RUN + traceback() + "Retrying in 30 s\n", "running"),
        (RUN + traceback() + NOISE + "Retrying in 30 s\n", "failed traceback"),
        ("AttributeError: 'Factory' object has no attribute 'x'\n", "running"),
        (RUN + "RuntimeError: CUDA out of memory\n", "probably failed oom"),
        (RUN + traceback() + steps(101, 110), "running"),
        (RUN + "CUDA out of memory with batch size 64, trying 32\n", "running"),
    ],
)
def test_a_log_that_was_written_just_now(text, expected):
    assert end(text, age=1) == expected


def test_steps_between_two_deaths_are_a_flush_only_where_there_are_ranks():
    twice = RUN + traceback(QUOTA) + steps(101, 120) + traceback(OOM)
    assert (end(twice), end(twice + srun("n1", 0))) == ("failed oom", "failed disk_full")


STAMPED = "".join(f"2026-03-01 10:{n:02}:00 INFO step {n}/1000 | loss 3.{n}1\n" for n in range(1, 41))
RELAUNCHED = RUN + steps(51, 150)


@pytest.mark.parametrize(
    ("out", "err", "err_is_older_by", "expected"),
    [
        (RUN, traceback(), 0, "failed traceback"),
        (RUN, traceback(), 20, "failed traceback"),  # the flush at exit
        (RUN, traceback(), 60, "idle"),
        (RUN, traceback() + NOISE * 201, 0, "idle"),
        (RUN, traceback() + NOISE * 201, -60, "failed traceback"),
        (WHOLE + CLOSING, traceback(QUOTA), -60, "failed disk_full"),
        (WHOLE + CLOSING, traceback(), 3 * HOUR, "finished"),
        (RUN, handled(), 0, "probably failed traceback"),
        (RUN, handled(), 10, "idle"),
        (RUN, "AttributeError: no attribute 'x'\n", 0, "idle"),
        (RUN, "RuntimeError: CUDA out of memory\n", 0, "probably failed oom"),
        ("Starting training\n", handled(), 500, "probably failed traceback"),
        (RUN, srun("n1", 0), 300, "failed exit"),  # the scheduler's epilogue
        (RUN, "Segmentation fault\n", HOUR, "idle"),
        (RUN, CLOSING, 0, "finished"),
        (RUN, CLOSING, HOUR, "idle"),
        (RUN, RUN + traceback(), 300, "failed traceback"),  # by its step, it came last
        (RUN, steps(1, 50) + traceback(), 300, "idle"),
        (STAMPED, "2026-03-01 10:35:00 ERROR " + traceback(), 0, "idle"),
        (STAMPED, "2026-03-01 09:00:00 ERROR " + traceback(), 0, "idle"),
        (STAMPED, slurm("TIME LIMIT", "2026-03-01T05:50:00"), -600, "failed time_limit"),  # a zone, and a hang
        (STAMPED, "2026-03-01 10:20:00 ERROR " + traceback() + NOISE * 101, -600, "idle"),
        (STAMPED, "2026-03-01 10:40:01 ERROR " + traceback(), 300, "failed traceback"),
        (STAMPED, "2026-03-01 05:40:01 ERROR " + traceback(), 0, "failed traceback"),  # another time zone
        (RELAUNCHED, slurm("PREEMPTION"), 60, "idle"),
        (RELAUNCHED, slurm("PREEMPTION"), 0, "failed preempted"),
        (RELAUNCHED, slurm("PREEMPTION") + traceback(OOM), 0, "failed oom"),
        (RELAUNCHED, slurm("PREEMPTION") + traceback(LOST_PEER), 0, "failed preempted"),
        (RELAUNCHED, slurm("PREEMPTION") + handled(), 0, "failed preempted"),
        (RELAUNCHED, slurm("PREEMPTION") + slurm("TIME LIMIT", "2026-03-01T14:00:00"), 0, "failed time_limit"),
        (RELAUNCHED, slurm("PREEMPTION") + slurm("", "2026-03-01T10:00:01"), 0, "failed preempted"),
        (RUN, traceback(OOM) + traceback(), 0, "failed traceback"),  # one process cannot die twice
        (RUN, traceback(OOM) + traceback() + srun("n1", 0), 0, "failed oom"),
        (RELAUNCHED + CLOSING, traceback() + NOISE, 0, "finished"),
        (RELAUNCHED + CLOSING, traceback(), 0, "probably failed traceback"),
        (RELAUNCHED, traceback() + NOISE, 0, "failed traceback"),
        (RUN + CLOSING + RUN + CLOSING, traceback() + NOISE, 0, "probably failed traceback"),
        (RELAUNCHED + CLOSING, traceback() + traceback(QUOTA) + NOISE, 0, "probably failed disk_full"),
        (RUN + slurm("TIME LIMIT"), traceback(OOM), 0, "failed oom"),
        (RUN + CLOSING, srun("n1", 0), 0, "failed exit"),
        (RUN + CLOSING, "2026-03-01 10:40:01 ERROR " + traceback(), 0, "failed traceback"),
        (RUN + CLOSING, slurm("TIME LIMIT"), 60, "finished"),
        (RUN + CLOSING + steps(1, 50), CLOSING, 60, "idle"),
        (RUN, slurm("PREEMPTION") + traceback(), 0, "failed preempted"),
        (RELAUNCHED, traceback() + TORCHRUN_STARTS + srun("n1", 0) + TORCHRUN_STARTS, 0, "idle"),
    ],
)
def test_an_error_log_beside_the_steps(out, err, err_is_older_by, expected):
    assert end(out, err, err_age=HOUR + err_is_older_by) == expected


def test_any_interleaving_of_the_files_gives_one_result():
    out = RUN + "Resuming from ck/step_50.pt\n" + steps(51, 150)
    err = TORCHRUN_STARTS + slurm("TIME LIMIT") + TORCHRUN_STARTS + on_rank(0, LOST_PEER) + summary({0: 1, 1: -9})
    results = set()
    for seed in range(20):
        queues = {"job.out": batches_of("job.out", out, 500), "job.err": batches_of("job.err", err, 100)}
        facts, detectors = queues["job.out"][-1].facts, Detectors()
        turns = [path for path, queue in queues.items() for _ in queue]
        random.Random(seed).shuffle(turns)
        for path in turns:
            detectors.feed(queues[path].pop(0))
        diagnosis = detectors.diagnose(Liveness(silence=HOUR), facts)
        results.add((diagnosis.attempts, diagnosis.alerts, diagnosis.events))
    ((attempts, alerts, _),) = results
    assert [(attempt.last_step, attempt.cause) for attempt in attempts] == [(100, "time_limit"), (150, "signal")]
    assert [(alert.title, alert.open, alert.rank) for alert in alerts] == [
        ("time limit", False, None),
        ("killed", True, 1),
    ]


@pytest.mark.parametrize(
    ("text", "word", "expected"),
    [
        (RUN, "NODE_FAIL", "failed node_failure"),
        (RUN, "TIMEOUT", "failed time_limit"),
        (RUN, "OUT_OF_MEMORY", "failed oom"),
        (RUN, "CANCELLED by 1000", "cancelled"),
        (RUN, "COMPLETED", "finished"),
        (RUN, "PENDING", "waiting"),
        (RUN, "RUNNING", "stalled"),
        (WHOLE, "COMPLETED", "finished"),
        (WHOLE, "FAILED", "failed exit"),
        (WHOLE, "PENDING", "waiting"),
        (RUN + handled(OOM), "FAILED", "failed oom"),
        (RUN + traceback(), "COMPLETED", "failed traceback"),  # the script hid the status
        (RUN + slurm("PREEMPTION"), "PENDING", "waiting"),
        (RUN + traceback(), "PENDING", "failed traceback"),
        (RUN + srun("n2", 1) + slurm(), "FAILED", "failed exit"),
        (RUN + slurm(), "FAILED", "failed exit"),
    ],
)
def test_the_word_of_the_scheduler(text, word, expected):
    assert end(text, scheduler=word) == expected


def test_a_run_that_is_cut_short_politely_raises_no_alert():
    assert look(RUN + "Time limit reached.\n").alerts == ()
    assert open_alerts(look(RUN + slurm("PREEMPTION"))) == [("crash", "warning")]


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (traceback(), "the job crashed at step 100: KeyError: 'labels'"),
        (traceback("Halt"), "the job crashed at step 100"),
        (handled(QUOTA), f"the job probably ran out of disk space at step 100: {QUOTA}"),
        (on_rank(1) + summary({1: 1}), "rank 1 on n0 crashed at step 100: KeyError: 'labels'"),
        ("srun: error: Node failure on n4\n", "the job lost node n4 at step 100: srun: error: Node failure on n4"),
        (
            on_rank(0, "RuntimeError: Ranks 6 failed to pass monitoredBarrier in 9 ms"),
            "the job lost contact with rank 6 at step 100 (its peers waited for it in vain): "
            "RuntimeError: Ranks 6 failed to pass monitoredBarrier in 9 ms",
        ),
    ],
)
def test_the_words_of_a_crash(ending, message):
    assert [alert.message for alert in look(RUN + ending).alerts] == [message]


def test_a_last_line_with_no_line_end_is_waited_for_only_while_the_log_grows():
    killed = Event("signal", 101, 100, "Killed", fatal=True, path="job.out", unterminated=True)
    detectors, facts = read({"job.out": RUN})
    last = [Batch(events=[killed], facts=facts, path="job.out")]
    states = [detectors.diagnose(Liveness(silence=70, seen_growing=live), facts, last).state for live in (False, True)]
    assert states == ["failed", "running"]


def test_a_cause_has_a_title():
    assert [*map(cause_title, ("oom", "traceback", "out_of_data"))] == ["out of memory", "exception", "out of data"]


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("ending, state", [("Received 15 death signal\n", "cancelled"), (traceback(), "failed")])
def test_an_end_after_a_bar_with_no_total_is_not_taken_for_one_that_was_survived(count, ending, state):
    frames = "".join(f"Batch: {10 * n}%|##| {n}/10 [00:{n:02}<00:05,  1.00s/it]\n" for n in range(1, 10))
    assert look(frames + f"{count}it [00:03,  1.00s/it]\n" + ending).state == state


def test_a_log_that_goes_quiet_after_a_logged_error_is_not_green():
    error = "2026-03-01 10:00:00,123 - ERROR - the reader gave up on its shard\n"
    assert look(RUN + error).verdict == Verdict("warning", "It went quiet after an error at line 101.")
    assert look(RUN + error + steps(101, 110)).verdict.level == "ok"


def test_a_pending_job_is_waiting_until_its_log_is_seen_to_grow():
    assert [end(RUN, age=1, scheduler="PENDING", seen_growing=seen) for seen in (False, True)] == ["waiting", "running"]


def test_a_followed_log_is_cut_short_only_if_its_pipe_has_closed():
    assert [look(RUN, following=True, closed=closed).state for closed in (False, True)] == ["idle", "failed"]


@pytest.mark.parametrize(
    ("first_silence", "following", "expected"), [(1, True, "stalled"), (1, False, "idle"), (HOUR, True, "idle")]
)
def test_a_quiet_log_has_stalled_only_if_it_was_followed_while_it_ran(first_silence, following, expected):
    detectors, facts = read({"job.out": RUN})
    detectors.diagnose(Liveness(silence=first_silence, following=following), facts)
    later = Liveness(silence=first_silence + HOUR, now=HOUR, following=following)
    assert detectors.diagnose(later, facts).state == expected


def test_an_exception_has_its_own_time_or_else_that_of_its_traceback():
    header = "2026-03-01 10:00:00 ERROR "
    errors = ["KeyError: 1", "2026-03-01 10:00:07 ERROR KeyError: 1"]
    assert [look(RUN + header + traceback(error)).root.time.second for error in errors] == [0, 7]
