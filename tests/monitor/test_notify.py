"""Every URL here is of a server that the test starts on loopback."""

import queue
import signal
import sys
import threading
from dataclasses import replace

import pytest
from news import alert, job, serving, snapshot
from spiketail.monitor.notify.channel import Outbox, SendRate, plain
from spiketail.monitor.notify.notifier import Notifier, load_urls
from spiketail.series import InputError

SECRET = "s3cret-token"
HOSTILE = "@everyone <!channel> <@U1> <at>Al</at> [x](http://h) *a* _b_ `c` ~d~ ||e|| &lt; :tada: #f \x1b[2J\n# g"


@pytest.fixture
def notices():
    return queue.Queue()


@pytest.fixture
def start(notices):
    started = []

    def start(*urls):
        notifier = Notifier(list(urls), old_news=False, pace=SendRate(first_retry=0.01))
        notifier.start(lambda key, text: notices.put(text))
        notifier.update(snapshot(job()))
        started.append(notifier)
        return notifier

    yield start
    for notifier in started:
        for channel in notifier.channels:
            channel.close()


def test_an_alert_its_recovery_and_the_end_are_sent_but_no_warning(start):
    with serving() as server:
        notifier = start(server.url())
        notifier.update(snapshot(job(alert("w", severity="warning"))))
        notifier.update(snapshot(job(alert())))
        assert server.message() == "CRITICAL job.out: shift at step 410: loss rose 11x"
        notifier.update(snapshot(job(alert(end_step=500))))
        assert server.message().startswith("RECOVERED job.out: shift at step 410")
        notifier.update(snapshot(job(alert(end_step=500), state="failed", cause="time_limit")))
        assert notifier.close(1) == []
        assert server.message() == "FAILED job.out (time limit) at step 1,600"
        assert server.bodies.empty()


def test_a_failure_is_shown_without_the_url_then_retried_and_cleared(start, notices, capfd):
    with serving(500, 500) as server:
        start(server.url(SECRET)).update(snapshot(job(alert())))
        assert len({server.message() for _ in range(3)}) == 1
        shown = [notices.get(timeout=10) for _ in range(3)]
    assert shown[0].startswith("notification URL 1 (JSON) failed")
    assert shown[2] is None
    assert SECRET not in repr((shown, capfd.readouterr()))


def test_a_server_that_hangs_holds_up_neither_the_others_nor_the_exit(start, monkeypatch):
    monkeypatch.setattr("spiketail.monitor.notify.notifier._LAST_WAIT", 0.3)
    threads = set(threading.enumerate())
    with serving("hang") as stuck, serving() as good:
        notifier = start(stuck.url() + "?rto=600", good.url())
        notifier.update(snapshot(job(alert())))
        stuck.message()
        assert good.message().startswith("CRITICAL")
        notifier.update(snapshot(job(alert(), state="finished")))
        assert good.message() == "FINISHED job.out at step 1,600, with shift still open"
        assert notifier.close(0)[0] == "notification URL 1 (JSON): the last message was not sent"
        assert all(thread.daemon for thread in set(threading.enumerate()) - threads)


@pytest.mark.parametrize(
    "status, state, told",
    [
        (128 + signal.SIGTERM, "running", True),
        (128 + signal.SIGHUP, "waiting", True),
        (128 + signal.SIGINT, "running", False),
        (0, "running", False),
        (128 + signal.SIGTERM, "idle", False),
    ],
)
def test_being_terminated_is_told_only_while_jobs_run(start, status, state, told):
    with serving() as server:
        notifier = start(server.url())
        notifier.update(snapshot(job(state=state)))
        notifier.close(status)
        assert server.bodies.qsize() == told
        assert not told or server.message().endswith(", and no longer watches job.out")


def test_log_text_and_names_arrive_as_plain_text(start):
    with serving() as server:
        start(server.url()).update(snapshot(replace(job(alert(message=HOSTILE)), name="@here")))
        text = server.message()
    assert "＠here" in text
    assert "＠everyone" in text
    assert not set(text) & set("@<>[]*_`~|&#\x1b\n")
    assert "://" not in text
    assert ":tada:" not in text


def test_ordinary_words_are_left_alone():
    text = "grad_norm rose 11x (2.3 → 25.1) at 12:30:52; see /scratch/run_1/step_400: 8% lost"
    assert plain(text) == text


def test_a_burst_goes_at_once_and_then_messages_are_spaced():
    outbox, times = Outbox(SendRate()), []
    for _ in range(8):
        times.append(max([outbox.ready_at, 0, *times]))
        outbox.sent(1, times[-1])
    assert times == [0, 0, 0, 0, 0, 120, 240, 360]


def test_retries_back_off_and_the_queue_is_bounded():
    outbox, waits = Outbox(SendRate()), []
    outbox.lines = [f"line {number}" for number in range(5000)]
    for _ in range(9):
        outbox.failed(0)
        waits.append(outbox.ready_at)
    assert waits == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert len(outbox.lines) == 1000
    lines = outbox.message().splitlines()
    assert (len(lines), lines[0], lines[-1]) == (7, "line 0", "line 4999")


def test_a_bad_url_or_a_missing_apprise_is_named_without_the_url(start, notices, monkeypatch):
    start(f"nosuchservice://{SECRET}")
    assert notices.get(timeout=10).startswith("notification URL 1 is not one that Apprise can use")
    monkeypatch.setitem(sys.modules, "apprise", None)
    start(f"nosuchservice://{SECRET}")
    assert "pip install 'spiketail[notify]'" in notices.get(timeout=10)


def test_urls_come_from_the_environment_or_else_the_settings(monkeypatch):
    monkeypatch.delenv("SPIKETAIL_NOTIFY", raising=False)
    assert load_urls({}) == []
    assert load_urls({"urls": ["a://"]}) == ["a://"]
    monkeypatch.setenv("SPIKETAIL_NOTIFY", "b:// c://")
    assert load_urls({"urls": ["a://"]}) == ["b://", "c://"]
    for table in ({"url": SECRET}, {"urls": SECRET}, {"urls": [1]}):
        with pytest.raises(InputError, match=r"\[notify\] has one setting") as caught:
            load_urls(table)
        assert SECRET not in str(caught.value)
