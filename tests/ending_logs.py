"""Pieces of logs of runs that end in many ways, and two ways to judge them: in one look, and live."""

import os
import time

from following import Follower, append
from msgspec.structs import replace
from spiketail.detectors import Detectors
from spiketail.detectors.state.outcome import Liveness
from spiketail.parsers import Parser

HOUR = 3600
OOM = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB"
QUOTA = "OSError: [Errno 122] Disk quota exceeded"
LOST_PEER = "RuntimeError: Connection closed by peer [10.0.0.2]:4100"
TIMED_OUT = "RuntimeError: Timed out waiting 60000ms for recv operation to complete"
WATCHDOG = "Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)"
TORCHRUN_STARTS = "Setting OMP_NUM_THREADS environment variable for each process to be 1 in default\n"


def steps(first, last, total=1000, every=1):
    of = f"/{total}" if total else ""
    return "".join(f"step {n}{of} | loss {3 + n * 7919 % 101 / 10_000:.4f}\n" for n in range(first, last + 1, every))


def bar(first, last, total=1000, loss=False):
    frame = "\r{}%|#| {}/{} [00:10<00:20, 2.00it/s{}]"
    return "".join(
        frame.format(100 * n // total, n, total, f", loss=3.{n % 7}1" * loss) for n in range(first, last + 1)
    )


def traceback(error="KeyError: 'labels'", first_frame="<module>", label=""):
    lines = ["Traceback (most recent call last):", f'  File "run.py", line 9, in {first_frame}', "    work()", error]
    return "".join(f"{label}{line}\n" for line in lines)


def handled(error="KeyError: 'labels'"):
    """As a handler inside a function prints it."""
    return traceback(error, "train")


def on_rank(rank, error="KeyError: 'labels'"):
    return traceback(error, label=f"[rank{rank}]: ")


def watchdog(rank, message=WATCHDOG):
    return f"[rank{rank}]:[E301 10:00:00.1 ProcessGroupNCCL.cpp:60] {message}\n"


def slurm(reason="", time="2026-03-01T10:00:00"):
    return f"slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT {time} {reason and 'DUE TO ' + reason} ***\n"


def srun(host, tasks, how="Exited with exit code 1"):
    return f"srun: error: {host}: task {tasks}: {how}\n"


def hello(count, per_node=2):
    return "".join(f"rank {rank}/{count} on n{rank // per_node} pid {500 + rank}\n" for rank in range(count))


def agent_stops(rank):
    return f"W0301 10:00:00.1 90 api.py:900] Sending process {500 + rank} closing signal SIGTERM\n"


def agent_fails(rank, status, per_node=2):
    failed = f"failed (exitcode: {status}) local_rank: {rank % per_node} (pid: {500 + rank}) of binary: python"
    return f"E0301 10:00:00.1 90 api.py:874] {failed}\n"


def summary(statuses, per_node=2):
    """torchrun's closing summary, from each rank's exit status."""
    entries = "".join(
        f"[{index}]:\n  time      : 2026-03-01_10:00:00\n  host      : n{rank // per_node}\n"
        f"  rank      : {rank} (local_rank: {rank % per_node})\n  exitcode  : {status} (pid: {500 + rank})\n"
        for index, (rank, status) in enumerate(statuses.items())
    )
    return traceback("torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ") + entries


def batches_of(path, text, piece=None):
    data, parser = text.encode(), Parser()
    size = piece or len(data) or 1
    batches = [batch for at in range(0, len(data), size) for batch in parser.feed(data[at : at + size])]
    return [
        replace(batch, path=path, events=[replace(event, path=path) for event in batch.events])
        for batch in batches + parser.finish()
    ]


def read(files, piece=None):
    """The detectors after these files, and the facts of the first."""
    detectors, facts = Detectors(), []
    for path, text in files.items():
        batches = batches_of(path, text, piece)
        facts += [batch.facts for batch in batches[-1:]]
        for batch in batches:
            detectors.feed(batch)
    return detectors, facts[0]


def look(out, err=None, age=HOUR, err_age=None, piece=None, **known):
    """The diagnosis of a log, and perhaps its error log, in one look."""
    files = {"job.out": out} if err is None else {"job.out": out, "job.err": err}
    ages = {path: age if path == "job.out" or err_age is None else err_age for path in files}
    lines = {path: text.count("\n") for path, text in files.items()}
    detectors, facts = read(files, piece)
    return detectors.diagnose(Liveness(silence=min(ages.values()), ages=ages, line_counts=lines, **known), facts)


def end(*args, **known):
    """In a few words: "failed oom", "probably finished", "idle"."""
    return words(look(*args, **known))


def words(diagnosis):
    parts = ["" if diagnosis.certain else "probably", diagnosis.state, diagnosis.cause]
    return " ".join(filter(None, parts))


def open_alerts(diagnosis):
    return [(alert.kind, alert.severity) for alert in diagnosis.alerts if alert.open]


class Night:
    """A run whose files are written while a monitor follows them, on a clock that the test moves."""

    def __init__(self, folder, out="", err="", age=0, **spec):
        self.paths = {"out": folder / "job.out", "err": folder / "job.err"}
        for path, text in zip(self.paths.values(), (out, err), strict=True):
            path.write_text(text)
            os.utime(path, (time.time() - age,) * 2)
        self.follower = Follower(*self.paths.values(), **spec)

    def write(self, out="", err="", after=1):
        self.wait(after)
        for path, text in zip(self.paths.values(), (out, err), strict=True):
            if text:
                append(path, text)
        return self.wait(0)

    def train(self, first, last, **shape):
        """Ten steps a second."""
        for start in range(first, last + 1, 10):
            self.write(steps(start, min(start + 9, last), **shape))
        return self

    def overwrite(self, out):
        self.paths["out"].write_text("")
        return self.wait(1).write(out)

    def wait(self, seconds):
        self.follower.poll(seconds)
        return self

    @property
    def diagnosis(self):
        return self.follower.job.diagnosis

    @property
    def end(self):
        return words(self.diagnosis)

    @property
    def crashes(self):
        return [alert for alert in self.diagnosis.alerts if alert.kind == "crash"]
