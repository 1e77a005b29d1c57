"""Jobs that write in odd pieces, crash and restart. `python tests/monitor/test_soak.py` runs a week of 32."""

import gc
import random
import resource
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))

from following import TIME_LIMIT, Clock, append, logs
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.once import read_job
from spiketail.monitor.settings import Settings
from spiketail.monitor.spec import JobSpec

SECONDS_A_STEP = 2


class Trainer:
    def __init__(self, path, seed):
        self.path, self.rng, self.step, self.unflushed = path, random.Random(seed), 0, ""
        self.spec = JobSpec(str(path), path.name, logs(path))

    def write(self, count, flush):
        rng, lines = self.rng, []
        if rng.random() < 0.1:
            self.step -= self.step % 100
            lines.append(f"{TIME_LIMIT}loading checkpoint from /ckpt at iteration {self.step}\n")
        odd = {rng.randrange(4 * count): factor for factor in (5, float("nan"))}
        for at in range(count):
            self.step += 1
            loss = (2 + 50 / (self.step + 20) + rng.gauss(0, 0.02)) * odd.get(at, 1)
            lines.append(f"step {self.step} | loss {loss:.4f} | grad_norm {rng.gauss(1, 0.1):.3f} | lr 3.0e-04\n")
        text = self.unflushed + "".join(lines)
        cut = len(text) if flush else len(text) - rng.randrange(200)
        append(self.path, text[:cut])
        self.unflushed = text[cut:]


def soak(folder, jobs, rounds, steps, each_round=lambda number: None):
    trainers, clock = [Trainer(folder / f"{seed}.log", seed) for seed in range(jobs)], Clock()
    monitor = Monitor(clock=clock, file_events=False)
    for trainer in trainers:
        monitor.add(trainer.spec)
    for number in range(1, rounds + 1):
        clock.now += steps * SECONDS_A_STEP
        for trainer in trainers:
            trainer.write(steps, flush=number == rounds)
        monitor.settle()
        each_round(number)
    monitor.stop()
    for trainer, live in zip(trainers, monitor.snapshot.jobs, strict=True):
        final = read_job(trainer.spec, Settings()).snapshot()
        assert live.series["loss"].count == rounds * steps
        # By their text, under which NaN equals NaN.
        assert repr(sorted(live.series.items())) == repr(sorted(final.series.items()))
        assert (live.facts, replace(live.diagnosis, state="idle")) == (
            final.facts,
            replace(final.diagnosis, state="idle"),
        )
    return monitor.snapshot.jobs


def test_the_live_result_equals_the_report_and_objects_do_not_pile_up(tmp_path):
    objects = {}

    def count(number):
        if number in (60, 120):
            gc.collect()
            objects[number] = sys.getallocatedblocks()

    jobs = soak(tmp_path, jobs=3, rounds=120, steps=200, each_round=count)
    assert all(job.diagnosis.alerts and job.diagnosis.events for job in jobs)
    # Alerts and their lines are kept; an object for each step would be 36,000.
    assert objects[120] - objects[60] < 12_000


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:

        def daily(hour):
            if hour % 24 == 0:
                print(f"day {hour // 24}: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB", flush=True)

        soak(Path(scratch), jobs=32, rounds=7 * 24, steps=3600 // SECONDS_A_STEP, each_round=daily)
        print("the live result equals the report")
