"""When the jobs of a crowd are read."""

import pytest
from following import Clock, append, logs, span, steps
from spiketail.monitor.engine.monitor import Monitor
from spiketail.monitor.job import offer
from spiketail.monitor.spec import JobSpec
from spiketail.sources.file_events import FileEvents
from spiketail.sources.log_reader import LogReader
from spiketail.sources.skim import ReadMark, Skimmer, has_changed
from watching import Session

TRACEBACK = 'Traceback (most recent call last):\n  File "t.py", line 9, in <module>\n    main()\nKeyError: 3\n'


class Crowd:
    """64 jobs, of which only what is due is read."""

    def __init__(self, folder, end="", file_events=False, has_screen=True):
        self.clock, self.step = Clock(), 100
        self.monitor = Monitor(clock=self.clock, file_events=file_events, has_screen=has_screen)
        self.paths = [folder / f"{number}.log" for number in range(64)]
        for path in self.paths:
            append(path, steps(1, 100) + end)
            self.monitor.add(JobSpec(path.name, path.name, logs(path)))
        self.monitor.settle()

    def wait(self, seconds=1):
        for _ in range(seconds):
            self.clock.now += 1
            self.monitor.settle(everything=False)
        return self.monitor.snapshot.jobs

    def train(self, seconds=1):
        """Returns how many steps each job is behind."""
        for _ in range(seconds):
            self.step += 1
            for path in self.paths:
                append(path, steps(self.step, self.step))
            jobs = self.wait()
        return [self.step - job.facts.step for job in jobs]


@pytest.fixture
def crowd(tmp_path):
    crowd = Crowd(tmp_path)
    crowd.monitor.focus(1)
    crowd.train(12)
    assert any(crowd.train()[39:41] == [1, 1] for _ in range(10))  # it stops just after their turn
    yield crowd
    crowd.monitor.stop()


def test_growing_jobs_take_turns_but_the_one_in_focus_does_not(crowd):
    behind = [crowd.train() for _ in range(10)]
    assert ({each[0] for each in behind}, max(map(max, behind))) == ({0}, 9)


def test_with_no_screen_the_turns_are_longer_but_trouble_still_does_not_wait(tmp_path):
    crowd = Crowd(tmp_path, has_screen=False)
    assert max(max(crowd.train()) for _ in range(45)) == 19
    append(crowd.paths[40], f"step {crowd.step + 1} | loss nan\n")
    assert crowd.wait()[40].diagnosis.alerts[-1].kind == "nonfinite"
    crowd.monitor.stop()


@pytest.mark.parametrize("loss", ["nan", "31.5"])
def test_trouble_does_not_wait_its_turn(crowd, loss):
    append(crowd.paths[40], f"step {crowd.step + 1} | loss {loss}\nstep {crowd.step + 2} | loss {loss}\n")
    jobs = crowd.wait()
    assert (jobs[40].diagnosis.alerts[-1].severity, jobs[39].facts.step) == ("critical", crowd.step - 1)


def test_steps_that_wait_their_turn_are_no_silence(crowd):
    append(crowd.paths[40], TRACEBACK)  # as a handler round the whole loop prints it
    crowd.wait()
    for _ in range(12):
        crowd.train()
        assert crowd.monitor.snapshot.jobs[40].diagnosis.state == "running"


def test_jobs_whose_every_line_is_unusual_are_read_little_more_than_others(crowd):
    reads = 0
    for length in span(1, 24):
        for path in crowd.paths:
            append(path, f"{'la' * length}\n")
        reads += crowd.train()[1:].count(0)
    assert 6 * 23 <= reads <= 10 * 24


def test_what_follows_an_unusual_line_is_read_too(crowd):
    append(crowd.paths[40], "saving\n")
    assert [crowd.train()[40] for _ in range(3)] == [0, 0, 1]


def test_a_finished_sweep_is_only_looked_at_until_a_run_is_launched_again(tmp_path, monkeypatch):
    sweep = Crowd(tmp_path, end="Training complete\n")
    sweep.wait(2)
    read, paths = LogReader.read, set()
    monkeypatch.setattr(LogReader, "read", lambda log, *a, **k: paths.add(log.spec.path) or read(log, *a, **k))
    sweep.wait(20)
    append(sweep.paths[40], steps(1, 9))
    assert (sweep.wait(5)[40].diagnosis.state, paths) == ("running", {str(sweep.paths[40])})
    sweep.monitor.stop()


@pytest.mark.parametrize(
    ("text", "is_news"),
    [
        ("", False),
        (steps(101, 103), False),
        ("step 7 | loss 3.005\n", False),
        ("step 101 | loss 3.1\n", True),
        ("step 101 | loss 2.9\n", True),
        ("step 101 | loss 3.005e+10\n", True),
        ("step 101 | loss inf\n", True),
        ("step 101 | loss\n", True),
        ("Killed\n", True),
        (steps(101, 3000), True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_a_skim_takes_for_news(tmp_path, text, is_news):
    append(path := tmp_path / "a.log", steps(1, 100))
    mark = ReadMark(str(path), path.stat().st_size, path.stat().st_mtime)
    append(path, text)
    assert (Skimmer().finds_news(mark), has_changed(mark)) == (is_news, bool(text))


def test_a_skim_follows_a_file_that_is_replaced(tmp_path):
    append(path := tmp_path / "a.log", steps(1, 100))
    skimmer = Skimmer()
    assert not skimmer.finds_news(ReadMark(str(path), path.stat().st_size, 0.0))
    path.write_text(steps(101, 101) + "Killed\n")
    assert skimmer.finds_news(ReadMark(str(path), len(steps(101, 101)), 0.0))


@pytest.mark.parametrize("look", [has_changed, Skimmer().finds_news])
def test_a_file_that_is_missing_is_news_only_if_it_was_there(look):
    assert (look(ReadMark("missing.log", 5, 1.0)), look(ReadMark("missing.log", 0, None))) == (True, False)


def test_the_silence_of_a_finished_sweep_is_counted_in_one_snapshot_a_minute(tmp_path):
    sweep = Crowd(tmp_path, end="Training complete\n")
    sweep.wait(90)
    published = []
    sweep.monitor.subscribe(published.append)
    for _ in range(36):
        sweep.wait()
        sweep.clock.now += 4
    assert [{job.silent_minutes for job in each.jobs} for each in published[:2]] == [{2}, {3}]
    sweep.monitor.stop()


def test_only_the_jobs_that_are_awake_or_on_the_screen_get_file_events(tmp_path, monkeypatch):
    watched = []
    monkeypatch.setattr(FileEvents, "watch", lambda _, paths: watched.append(set(paths)))
    sweep = Crowd(tmp_path, end="Training complete\n", file_events=True)
    sweep.wait(2)
    assert watched[-1] == set()
    sweep.monitor.focus(1)
    append(sweep.paths[40], steps(1, 9))
    sweep.wait(6)
    assert watched[-1] == {str(sweep.paths[0]), str(sweep.paths[40])}
    sweep.monitor.stop()


@pytest.mark.parametrize(("count", "searches"), [(8, 8), (9, 0)])
def test_many_logs_with_no_metrics_do_not_each_search_their_folder(tmp_path, monkeypatch, count, searches):
    searched = []
    monkeypatch.setattr(offer, "related_files", lambda path: searched.append(path) or ())
    for number in range(count):
        append(tmp_path / f"trial{number}.log", TRACEBACK)
    session = Session(str(tmp_path))
    session.run(4)
    assert (len(session.monitor.snapshot.jobs), len(searched)) == (count, searches)
