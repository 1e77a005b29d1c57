"""One simulated night: a run that knows the truth about itself, and `watch` following its files.

python tests/night.py FIRST_SEED COUNT      prints the nights on which a promise was broken
"""

import contextlib
import gzip
import io
import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from following import append
from spiketail.cli.commands.report import exit_status
from spiketail.cli.commands.watch import Watch
from spiketail.detectors.state.file_order import FLUSH_SECONDS
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.once import only_job, read_job
from spiketail.monitor.settings import Settings
from spiketail.sources import file as file_module
from watching import PatientTargets

MIDNIGHT = 1_800_000_000
STEP_SECONDS, TOTAL = 2, 400
CAUGHT = """\
Traceback (most recent call last):
  File "train.py", line 80, in fetch_batch
    return download(url)
{}
"""
UNCAUGHT = """\
Traceback (most recent call last):
  File "train.py", line 200, in <module>
    main()
  File "train.py", line 150, in main
    step()
{}
"""
FATAL = {
    "oom": UNCAUGHT.format("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"),
    "traceback": UNCAUGHT.format("RuntimeError: shapes do not match"),
    "disk_full": UNCAUGHT.format("OSError: [Errno 28] No space left on device"),
    "time_limit": "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2027-01-15T09:00:00 DUE TO TIME LIMIT ***\n",
}
# Each with the rest of it, and the stream that it goes to.
HALF_LINES = [("Killed", " 2 idle loader workers\n", -1), (f"step {{}}/{TOTAL} | loss inf", "o is not logged\n", 0)]


class RecordedHooks:
    """Stands in for the user's command."""

    busy = False

    def __init__(self):
        self.kinds = []

    def add(self, alert, _incident):
        self.kinds.append(alert["kind"])

    def cancel(self, _incident):
        return []

    def poll(self):
        return []


class Night:
    """The run, its files, and the watcher."""

    def __init__(self, seed, top):
        self.random, self.now, self.story = random.Random(seed), 0.0, []
        self.folder, self.transcript = Path(top, "run"), Path(top, ".transcript")
        self.folder.mkdir()
        self.transcript.mkdir()  # of all that is written, which nothing rotates or overwrites
        self.streams = self.random.choice([["train.log"], ["job.out", "job.err"]])
        self.target = self.random.choice([top, str(self.log), str(self.folder / "*")])
        self.is_buffered = self.random.random() < 0.3
        self.descriptors, self.buffer = [], ""
        self.step = self.saved = self.launches = 0
        self.is_nan = self.has_lost_text = self.is_on_old_descriptor = False
        # How often each kind of hook must run, and how often it may.
        self.least, self.most = Counter(), Counter()
        self.hooks, self.status = RecordedHooks(), None

    @property
    def log(self):
        return self.folder / self.streams[0]

    # Time and writing

    def wait(self, seconds):
        self.now += seconds
        self.monitor.settle()
        self.status = self.watch.step(0)

    def while_alive(self, seconds):
        self.wait(seconds)
        assert self.status is None, "watch left while the run was alive"

    def stamp(self, file):
        os.utime(file, (MIDNIGHT + self.now,) * 2)

    def open(self, flags=0):
        self.close()
        mode = os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags
        self.descriptors = [os.open(self.folder / name, mode) for name in self.streams]
        for descriptor in self.descriptors:
            if not os.fstat(descriptor).st_size:
                self.stamp(descriptor)
        self.is_on_old_descriptor = False

    def close(self):
        while self.descriptors:
            os.close(self.descriptors.pop())

    def write(self, text, stream=0):
        if text:
            os.write(self.descriptors[stream], text.encode())
            self.stamp(self.descriptors[stream])
            append(copy := self.transcript / self.streams[stream], text)
            self.stamp(copy)

    def say(self, text):
        """To standard output, which may be flushed in blocks that end anywhere."""
        self.buffer += text
        held = self.random.randrange(min(len(self.buffer), 150)) if self.is_buffered else 0
        self.flush(len(self.buffer) - held)

    def flush(self, size=None):
        size = len(self.buffer) if size is None else size
        self.write(self.buffer[:size])
        self.buffer = self.buffer[size:]

    def complain(self, text):
        if len(self.streams) == 1:
            self.flush()
        self.write(text, stream=-1)

    # What the run does

    def launch(self, how):
        self.open(os.O_TRUNC if how == "overwrite" else 0)
        self.has_lost_text |= how == "overwrite"
        self.launches += 1
        self.is_nan, self.step = False, self.random.choice([0, self.saved])
        self.say("loading the model\n" + f"resuming from checkpoint ckpt/step_{self.step}\n" * bool(self.step))
        self.flush()

    def train(self, count=None, shift=0):
        count = count or self.random.randint(3, 12)
        self.take_steps(count, shift)
        self.while_alive(min(count, 12) * STEP_SECONDS / 4)

    def take_steps(self, count, shift=0):
        for _ in range(count):
            self.step += 1
            loss = "nan" if self.is_nan else f"{3 - self.step / 400 + self.step * 7 % 11 / 500 + shift:.4f}"
            self.say(f"step {self.step}/{TOTAL} | loss {loss} | lr 0.001\n")

    def save(self):
        self.say(f"saving checkpoint to ckpt/step_{self.step}\n")
        self.while_alive(self.random.choice([1, 16]))
        self.saved = 0 if self.is_nan else self.step
        self.train()

    def pause(self):
        self.while_alive(25)
        self.while_alive(25)
        self.train()

    def catch_an_error(self):
        error = self.random.choice(["ConnectionError: connection reset", "RuntimeError: shapes do not match"])
        self.complain(CAUGHT.format(error))
        self.while_alive(1)
        self.while_alive(30)
        self.train(8)

    def write_half_a_line(self):
        half, rest, stream = self.random.choice(HALF_LINES)
        self.flush()
        self.write(half.format(self.step + 1), stream)
        for _ in range(self.random.choice([1, 3])):
            self.while_alive(self.random.choice([3, 70]))
        self.write(rest, stream)
        self.train()

    def spike(self):
        self.most["spike"] += 1
        self.train(1, shift=30)
        self.train(25)

    def go_nan(self):
        if not self.is_nan:
            self.is_nan = True
            self.least["nonfinite"] += 1
            self.most["nonfinite"] += 1
        self.train(10)

    # What is done to its files

    def rotate(self):
        how = self.random.choice(["rename", "rename, keeping the descriptor", "copy", "gzip"])
        if self.is_on_old_descriptor or not self.log.stat().st_size:
            return
        self.story[-1] += f" ({how})"
        numbered = {int(path.name.split(".")[2]): path for path in self.folder.glob(f"{self.log.name}.*")}
        for number, path in sorted(numbered.items(), reverse=True):
            path.rename(path.with_name(path.name.replace(f".{number}", f".{number + 1}")))
        if how.startswith("rename"):
            self.log.rename(f"{self.log}.1")
        else:
            part = Path(f"{self.log}.1" + ".gz" * (how == "gzip"))
            part.write_bytes((gzip.compress if how == "gzip" else bytes)(self.log.read_bytes()))
            self.stamp(part)
        self.log.write_bytes(b"")
        self.stamp(self.log)
        if how == "rename":
            self.open()
        self.is_on_old_descriptor = how == "rename, keeping the descriptor"

    def truncate(self):
        self.cut(0)

    def trim(self):
        self.cut(8)

    def cut(self, lines_kept):
        if self.is_on_old_descriptor:
            return
        self.flush()
        self.while_alive(1)  # what is destroyed before any poll cannot be read by anyone
        lines = self.log.read_bytes().splitlines(keepends=True)
        self.log.write_bytes(b"".join(lines[-lines_kept:] if lines_kept else []))
        self.stamp(self.log)
        self.has_lost_text = True
        if not lines_kept and self.random.random() < 0.3:  # no poll sees what took the place of the old text
            self.take_steps(5)
            self.act("rotate")
        self.while_alive(self.random.choice([0.5, 3]))
        self.train()

    def copy_over(self):
        """As rsync does."""
        if not self.is_on_old_descriptor:
            (copy := self.folder / ".copy").write_bytes(self.log.read_bytes())
            self.stamp(copy)
            copy.rename(self.log)
            self.open()

    def link(self):
        if not os.path.lexists(link := self.folder / "latest.log"):
            link.symlink_to(self.log.name)

    def rename_the_folder(self):
        if self.target == str(self.folder.parent):
            if self.has_lost_text:  # two changes between polls have the run read again, without what was overwritten
                self.while_alive(0.5)
            self.folder = self.folder.rename(f"{self.folder}x")
            self.while_alive(3)

    # How it ends

    def finish(self):
        self.train(TOTAL - self.step)
        self.say(f"saving checkpoint to ckpt/step_{self.step}\n")
        self.flush()
        self.while_alive(16)
        if self.random.random() < 0.4:
            return self.die("disk_full")
        self.say("Training complete\n")
        self.flush()
        self.saved = 0
        return "finished", None

    def die(self, cause=None):
        cause = cause or self.random.choice(list(FATAL))
        self.complain(FATAL[cause])
        if self.buffer:  # the dying process flushes its output
            self.wait(0.2)
            self.flush()
        self.most["crash"] += 1
        return "failed", cause

    # The whole night

    def run(self):
        self.launch("first")
        self.monitor = Monitor(
            clock=lambda: self.now, file_events=False, targets=PatientTargets(clock=lambda: self.now)
        )
        self.watch = Watch(self.monitor, self.hooks, as_json=False, clock=lambda: self.now)
        self.monitor.open(self.target)
        while True:
            self.while_alive(self.random.choice([1, 15]))
            self.train(25)
            for _ in range(self.random.randint(0, 4)):
                self.act(self.random.choice(DEEDS))
            end = self.act(self.random.choice(["die", "die", "finish"]))
            if self.launches == 3 or self.random.random() < 0.6:
                return self.check(*end)
            self.wait(self.random.choice([1, 4]))
            self.story.append(how := self.random.choice(["append", "overwrite"]))
            self.launch(how)
            self.while_alive(1)
            self.while_alive(3)

    def act(self, deed):
        self.story.append(deed)
        return getattr(self, deed)()

    def check(self, state, cause):
        self.least["crash"] += state == "failed"
        for seconds in (1, 3, 11, 30, 11, 300, 11, 1000, 11):
            if self.status is None:
                self.wait(seconds)
        (live,) = self.monitor.snapshot.jobs
        # 1. Never blind.
        read, written = live.series["loss"].count, (self.transcript / self.streams[0]).read_text().count("| lr")
        assert (read, live.problem) == (written, None), f"{read} of {written} points were read; {live.problem}"
        # 2. An end needs evidence, and is found when there is some.
        assert (live.diagnosis.state, live.diagnosis.cause) == (state, cause), f"{_verdict(live)}, not {state, cause}"
        assert self.status == int(state == "failed" or self.is_nan), "a wrong exit status"
        # 3. Live equals report, both of all that was written and of what is left of it.
        is_rotated = any(self.folder.glob(f"{self.log.name}.*"))  # a named file does not bring its older parts
        left = self.folder if is_rotated and self.target == str(self.log) else self.target
        # With the steps gone from .out, nothing says which launch each error in .err ended.
        is_ambiguous = self.has_lost_text and len(self.streams) > 1 and self.launches > 1
        # Nor that the last of them is old, if .err got another line as late as a dying process would write one.
        out, err = ((self.folder / self.streams[at]).stat().st_mtime for at in (0, -1))
        is_undatable = is_ambiguous and state == "finished" and 0 < out - err <= FLUSH_SECONDS
        for target, with_cause in ((self.transcript, True), (left, not is_ambiguous))[: 2 - is_undatable]:
            report = read_job(only_job([str(target)], join=False), Settings()).snapshot()
            ours, theirs = _verdict(live, with_cause), _verdict(report, with_cause)
            assert ours == theirs, f"live {ours}, but report on {target} {theirs}"
        # 4. Once for each incident.
        ran = Counter(self.hooks.kinds)
        assert not (self.least - ran or ran - self.most), f"hooks ran for {self.hooks.kinds}"


DEEDS = [
    *("train", "save", "pause", "catch_an_error", "write_half_a_line", "spike", "go_nan"),
    *("rotate", "rotate", "truncate", "trim", "copy_over", "link", "rename_the_folder"),
]


def _verdict(job, with_cause=True):
    diagnosis = job.diagnosis
    opened = [alert.kind for alert in diagnosis.alerts if alert.open and alert.severity == "critical"]
    return (
        diagnosis.state,
        with_cause and diagnosis.cause,
        sorted(opened),
        exit_status([job]),
        repr(job.series["loss"].last),
    )


def broken_promise(seed):
    """What went wrong on this night, and what led up to it. None if nothing did."""
    with tempfile.TemporaryDirectory() as top, contextlib.redirect_stdout(io.StringIO()) as printed:
        night = Night(seed, top)
        wall_clock = SimpleNamespace(time=lambda: MIDNIGHT + night.now)
        try:
            with mock.patch.object(file_module, "time", wall_clock), contextlib.redirect_stderr(printed):
                night.run()
        except (AssertionError, ValueError) as error:
            layout = f"{night.streams}, target {night.target.replace(top, '.')}" + ", buffered" * night.is_buffered
            story = f"{layout}: {', '.join(night.story)}"
            return f"night {seed}: {str(error).splitlines()[0]}\n  {story}\n{printed.getvalue()}"
        finally:
            night.close()
            night.monitor.stop()
    return None


if __name__ == "__main__":
    os.environ["SLURM_CONF"] = os.devnull
    first, count = map(int, sys.argv[1:])
    broken = 0
    for seed in range(first, first + count):
        if account := broken_promise(seed):
            broken += 1
            print(account, flush=True)
    print(f"a promise was broken on {broken} of {count:,} nights")
