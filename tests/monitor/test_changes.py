import gc
from types import SimpleNamespace

import pytest
from following import Clock, Follower, append, steps
from msgspec.structs import replace
from news import alert, job, snapshot
from spiketail.monitor.notify.news import ChangeTracker
from spiketail.monitor.snapshot import JobSnapshot


def news(changes, *jobs):
    return [[change.news for change in changes.update(snapshot(each))] for each in jobs]


def told(*story, old_news=True, seconds=1):
    """The news of each snapshot, which is of one job or of a tuple of them."""
    clock = Clock()
    changes, heard = ChangeTracker(old_news=old_news, clock=clock), []
    for jobs in story:
        clock.now += seconds
        latest = snapshot(*jobs) if isinstance(jobs, tuple) else snapshot(jobs)
        heard.append(" ".join(change.news for change in changes.update(latest) if change.news))
    return heard


def test_an_incident_is_news_when_it_turns_red_when_it_gets_graver_and_when_it_recovers():
    story = [
        job(alert(kind="spike", severity="warning")),
        job(alert(kind="spike")),
        job(alert(kind="spike", message="now for 20 steps")),
        job(alert(kind="shift")),
        job(alert(kind="shift"), alert("b", kind="spike")),
        job(alert(end_step=500)),
        job(alert(end_step=500), state="finished"),
        job(alert(end_step=500), state="finished", silent_minutes=1),
    ]
    expected = [[None], ["critical"], [], ["critical"], [None], ["recovered"], ["ended"], []]
    assert news(ChangeTracker(old_news=True), *story) == expected


def test_a_spike_that_came_and_went_between_two_snapshots_is_only_listed():
    assert news(ChangeTracker(old_news=False), job(), job(alert(end_step=411))) == [[], [None]]


def test_an_incident_that_opens_again_runs_no_hook_unless_it_is_graver():
    story = [
        job(alert()),
        job(alert(end_step=411)),
        job(alert()),
        job(alert(end_step=420)),
        job(alert(kind="nonfinite")),
    ]
    assert told(*story) == ["critical", "recovered", "reopened", "recovered", "critical"]


def test_an_earlier_alert_from_a_late_file_makes_no_new_incident():
    earlier = alert("b", kind="spike", start_step=400, raised_step=400, metric="other")
    assert told(job(alert()), job(earlier, alert(metric="renamed"))) == ["critical", ""]


@pytest.mark.parametrize("now", [job(), job(alert(severity="warning"))])
def test_what_proves_wrong_is_withdrawn(now):
    changes = ChangeTracker(old_news=True)
    changes.update(snapshot(job(alert())))
    (change,) = changes.update(snapshot(now))
    assert str(change).startswith("WITHDRAWN job.out: shift at step 410: the log has since shown that this was wrong")
    assert not change.alert.open


def test_an_old_alert_that_is_dropped_from_the_list_is_not_withdrawn():
    assert told(job(alert()), job(alert(end_step=500)), job()) == ["critical", "recovered", ""]


OVER, AGAIN = alert(end_step=1600), alert("b", segment=1)


@pytest.mark.parametrize(
    ("story", "seconds", "last"),
    [
        ([job(OVER, AGAIN)], 60, ""),
        ([job(alert("b"))], 60, ""),
        ([job(OVER, step=None), job(OVER, AGAIN)], 1, "reopened"),
        ([job(OVER, step=None), job(OVER, AGAIN)], 6, "critical"),
        ([job(alert(), step=None), job(alert(), step=None), job(OVER, AGAIN)], 3, "critical recovered"),
        ([job(OVER, AGAIN, step=420)], 1, "critical recovered"),
        ([job(OVER, replace(AGAIN, metric="reward"))], 1, "critical recovered"),
        ([job(alert(end_step=420), alert("b", start_step=1600, raised_step=1600))], 1, "recovered critical"),
        ([job(alert(), AGAIN)], 1, "critical"),
        ([job(step=3)], 1, "recovered"),
        ([job(step=3), job(alert())], 1, "reopened"),
        ([job(step=3), job(alert())], 60, "critical"),
        ([job(OVER), job(alert())], 60, "reopened"),
        ([job(alert("b", kind="spike"))], 1, "critical withdrawn"),
    ],
)
def test_the_same_trouble_in_a_rewritten_log(story, seconds, last):
    assert sorted(told(job(alert()), *story, seconds=seconds)[-1].split()) == sorted(last.split())


def crash(id="a", **fields):
    return alert(id, kind="crash", metric=None, **fields)


@pytest.mark.parametrize(
    ("alerts", "last"),
    [
        ([crash("b", message="a better cause")], ""),
        ([crash("b", segment=1)], ""),
        ([crash(end_step=410), crash("b")], "recovered critical"),
        ([crash("b", segment=1, message="another")], "withdrawn critical"),
        ([crash(end_step=410), crash("b", segment=1, message="another")], "recovered critical"),
    ],
)
def test_the_same_crash_under_another_id(alerts, last):
    assert told(job(crash()), job(*alerts))[-1] == last


POINTS = {"loss": SimpleNamespace(first=(1, 2.5))}
FIRST = job(alert(), series=POINTS, slurm_id="7")
COPY = job(alert("b"), id=2, paths=("copy",), series=POINTS)


@pytest.mark.parametrize(
    ("story", "last"),
    [
        ([FIRST, (FIRST, COPY)], ""),
        ([FIRST, COPY], ""),
        ([FIRST, replace(job(alert(end_step=500)), series=POINTS), COPY], "critical"),
        ([FIRST, COPY, job(id=2, step=0), job(alert("c", segment=1), id=2, step=410, series=POINTS)], "critical"),
        ([FIRST, replace(COPY, slurm_id="7")], ""),
        ([FIRST, replace(COPY, slurm_id="8")], "critical"),
        ([FIRST, replace(COPY, series={})], "critical"),
        ([FIRST, replace(COPY, series={}, paths=("job.out", "job.err"))], ""),
        ([FIRST, (FIRST, replace(COPY, series={}, paths=("job.out",)))], "critical"),
        ([FIRST, job(alert("b", start_step=9), id=2, series=POINTS)], "critical"),
        ([FIRST, (FIRST, replace(COPY, historic=frozenset("b")))], "critical"),
        ([(FIRST, job(id=2)), (FIRST, COPY)], "critical"),
        ([job(crash()), (job(crash()), job(crash(), id=2, paths=("b",)))], "critical"),
        ([job(crash()), (job(crash(), problem="gone"), job(crash(), id=2, paths=("b",)))], ""),
    ],
)
def test_the_same_run_under_another_name(story, last):
    assert told(*story)[-1] == last


def test_an_end_is_told_once_it_is_settled_and_is_withdrawn_or_corrected_aloud():
    states = ["running", "finished", "finished", "running", "finished", "failed"]
    story = [job(state=state, settled=index != 1) for index, state in enumerate(states)]
    assert told(*story) == ["", "", "ended", "resumed", "ended", "ended"]


@pytest.mark.parametrize(("fields", "last"), [({}, "idle"), ({"exhausted": True}, ""), ({"problem": "gone"}, "")])
def test_a_running_job_that_goes_idle_is_news(fields, last):
    assert told(job(), job(state="idle", **fields), job(state="idle", **fields)) == ["", last, ""]
    assert news(ChangeTracker(old_news=True), job(state="idle"), job(state="idle")) == [[None], []]


@pytest.mark.parametrize(("old_news", "last"), [(True, "lost"), (False, "")])
def test_a_log_that_could_never_be_read(old_news, last):
    assert told(*[job(state="waiting", problem="denied")] * 2, old_news=old_news, seconds=60) == ["", last]


def test_the_app_tells_of_a_log_that_turns_up_with_trouble_but_not_of_one_that_was_unreadable_from_the_start():
    assert told(job(alert()), old_news=False) == ["critical"]
    assert told(job(state="idle"), *[job(state="idle", problem="gone")] * 2, seconds=60) == ["", "", ""]


def test_a_line_holds_no_secret():
    (change,) = ChangeTracker(old_news=True).update(snapshot(replace(job(alert()), name="api_key=abc x")))
    assert str(change).startswith("CRITICAL api_key=*** x: shift")


@pytest.mark.parametrize("old_news, still_open", [(True, "critical"), (False, None)])
def test_history_is_listed_but_only_what_is_still_open_can_be_news(old_news, still_open):
    loaded = job(alert("a", end_step=500), alert("b"), historic=frozenset("ab"), state="failed")
    loading = replace(job(alert("a")), loading=0.5)
    assert news(ChangeTracker(old_news=old_news), loading, loaded) == [[], [None, still_open, None]]


def test_a_historic_warning_that_turns_critical_is_news():
    old = frozenset("a")
    story = job(alert(severity="warning"), historic=old), job(alert(), historic=old)
    assert news(ChangeTracker(old_news=False), *story) == [[None], ["critical"]]


def test_a_requeue_is_no_end():
    story = [job(state="failed", scheduler=word) for word in ("RUNNING", "PENDING", "RUNNING", "TIMEOUT")]
    assert news(ChangeTracker(old_news=True), *story) == [[], [], [], ["ended"]]


def test_a_line_is_one_line_of_printable_text():
    hostile = replace(job(alert(message="a\x1b[2J\nb" + "c" * 5000)), name="x\x1b]0;title\x07\udcff")
    (change,) = ChangeTracker(old_news=True).update(snapshot(hostile))
    assert str(change).startswith("CRITICAL x: shift at step 410: abc")
    assert len(str(change)) == 1000


@pytest.mark.parametrize("away, told", [(20, []), (180, ["UNWATCHED job at step 20", "WATCHED job again at step 20"])])
def test_a_running_job_that_stays_unreadable_is_news_once(tmp_path, away, told):
    log = tmp_path / "job.log"
    append(log, steps(1, 20))
    follower, heard = Follower(log), []
    changes = ChangeTracker(old_news=False, clock=follower.clock)
    changes.update(follower.monitor.snapshot)
    follower.monitor.subscribe(lambda latest: heard.extend(change for change in changes.update(latest) if change.news))
    log.rename(tmp_path / "away")
    for _ in range(away // 5):
        follower.poll(after=5)
    (tmp_path / "away").rename(log)
    follower.poll(after=5)
    assert [str(change).partition(":")[0] for change in heard] == told


def test_an_open_incident_is_remembered_however_many_come_and_go_after_it():
    rule, over, story = alert("rule", kind="rule"), [], []
    for number in range(1, 251):
        place = {"start_step": 1000 * number, "raised_step": 1000 * number, "line": 1000 * number}
        story.append(job(rule, *over, alert(str(number), kind="spike", **place), step=1000 * number))
        over.append(alert(str(number), kind="spike", end_step=1000 * number + 1, **place))
        story.append(job(rule, *over, step=1000 * number + 500))
    assert told(*story, seconds=60) == ["critical critical", "recovered", *["critical", "recovered"] * 249]


def test_no_snapshot_is_kept_for_the_sake_of_an_old_incident():
    changes = ChangeTracker(old_news=True)
    changes.update(snapshot(job(alert(), paths=("old.out",))))
    changes.update(snapshot(job(alert(end_step=500))))
    assert not [each for each in gc.get_objects() if isinstance(each, JobSnapshot) and each.paths == ("old.out",)]
