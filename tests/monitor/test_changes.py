from dataclasses import replace

import pytest
from following import Follower, append, steps
from news import alert, job, snapshot
from spiketail.monitor.notify.news import ChangeTracker


def news(changes, *jobs):
    return [[change.news for change in changes.update(snapshot(each))] for each in jobs]


def test_an_incident_is_news_once_when_it_turns_critical_and_once_when_it_recovers():
    story = [
        job(alert(kind="spike", severity="warning")),
        job(alert(kind="spike")),
        job(alert(kind="spike", message="now for 20 steps")),
        job(alert(kind="shift")),
        job(alert(end_step=500)),
        job(alert(end_step=500), state="finished"),
        job(alert(end_step=500), state="finished", silent_minutes=1),
    ]
    expected = [[None], ["critical"], [], [None], ["recovered"], ["ended"], []]
    assert news(ChangeTracker(old_news=True), *story) == expected


def test_a_spike_that_came_and_went_between_two_snapshots_is_news():
    assert news(ChangeTracker(old_news=False), job(), job(alert(end_step=411))) == [[], ["critical"]]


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
