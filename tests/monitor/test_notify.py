"""Every URL here is of a server that the test starts on loopback."""

import json
import queue
import signal
import sys
import threading

import pytest
from following import Clock
from msgspec.structs import replace
from news import alert, job, serving, snapshot
from spiketail.monitor.notify.channel import Channel
from spiketail.monitor.notify.notifier import Notifier, load_urls
from spiketail.monitor.notify.outbox import NewsLine, Outbox, SendFailure, SendRate, SizeLimits, plain
from spiketail.monitor.notify.service import Service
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
        notifier = Notifier(list(urls), old_news=False, rate=SendRate(first_retry=0.01))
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
        assert notifier.close(0)[0] == "notification URL 1 (JSON): the last message was not seen to arrive"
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
        notifier.update(snapshot(job(state=state, exhausted=state == "idle")))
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


ROOMY = SizeLimits(1800, 20)


def test_a_burst_goes_at_once_and_then_messages_are_spaced():
    outbox, times = Outbox(SendRate()), []
    for _ in range(8):
        outbox.add([NewsLine("a")])
        times.append(max([outbox.ready_at, 0, *times]))
        outbox.settle([(message, None) for message in outbox.take(ROOMY, times[-1])], times[-1])
    assert times == [0, 0, 0, 0, 0, 120, 240, 360]


def test_an_outage_is_waited_out_and_ends_in_few_messages():
    outbox, now, waits = Outbox(SendRate()), 0, []
    outbox.add([NewsLine("FINISHED a")] * 5000 + [NewsLine("CRITICAL b", is_urgent=True)])
    for _ in range(30):
        messages = outbox.take(ROOMY, now)
        assert outbox.settle([(message, SendFailure.UNREACHABLE) for message in messages], now) == 0
        waits.append(outbox.ready_at - now)
        now = outbox.ready_at
    assert waits[:9] == [5, 10, 20, 40, 80, 160, 320, 600, 600]
    assert [message.lines[0].text for message in messages] == ["CRITICAL b", "FINISHED a", "960 more: 960 FINISHED"]


class Night:
    """A channel with no thread, on a clock of the test's own."""

    def __init__(self, url):
        self.clock, self.notices = Clock(), []
        self.channel = Channel(1, url, SendRate(), self.clock)
        self.channel.load()._plugin.throttle = lambda: None  # Apprise would sleep between requests

    def post(self, *texts, hours=0):
        self.channel.post([NewsLine(text, is_urgent=True) for text in texts])
        for _ in range(1 + 60 * hours):
            self.channel.send_due(lambda _, text: self.notices.append(text))
            self.clock.now += 60


def received(server):
    return [json.loads(server.bodies.get()) for _ in range(server.bodies.qsize())]


def test_a_slow_answer_is_waited_for_unless_the_url_says_how_long():
    waits = [Service(f"json://127.0.0.1/{options}", "")._plugin.socket_read_timeout for options in ("", "?rto=4")]
    assert waits == [30, 4]


@pytest.mark.parametrize("reply", ["hang", "drop"])
def test_a_message_that_may_have_arrived_is_sent_twice_at_most(reply):
    with serving(*[reply] * 9) as server:
        night = Night(server.url() + "?rto=0.3")
        night.post("CRITICAL a", hours=8)
        assert len(received(server)) == 2
    assert night.notices[-1].endswith("may or may not have arrived. It will not be sent again")
    assert night.channel.join(0) == "notification URL 1 (JSON): 1 of its messages were not seen to arrive"


def test_a_service_that_cannot_be_reached_gets_everything_when_it_is_back():
    with serving() as server:
        night = Night(server.url())
    night.post("CRITICAL a", hours=4)
    night.post("RECOVERED a", hours=1)
    assert night.notices[-1].endswith("cannot reach the service. It will be tried again")
    with serving(port=server.server_port) as server:
        night.post(hours=1)
        assert [body["message"] for body in received(server)] == ["CRITICAL a\nRECOVERED a"]
    assert night.notices[-1] is None


def test_a_message_that_is_refused_blocks_no_other_and_is_given_up():
    with serving(*[lambda body: 400 if b"poison" in body else 200] * 99) as server:
        night = Night(server.url())
        night.post("CRITICAL poison")
        night.post("CRITICAL b")
        assert [body["message"] for body in received(server)].count("CRITICAL b") == 1
        night.post(hours=8)
        assert 5 < len(received(server)) < 15
    assert night.notices[-1].endswith("It will not be sent again")


def test_a_failing_target_repeats_nothing_for_the_others():
    with serving(*[lambda body: 500 if b'"bad"' in body else 200] * 99) as server:
        night = Night(f"ntfy://127.0.0.1:{server.server_port}/good/bad?mode=private&image=no")
        night.post("CRITICAL a", hours=2)
        topics = [body["topic"] for body in received(server)]
        assert (topics.count("good"), topics.count("bad") > 2) == (1, True)
        assert "failed for some of its targets: the service refused" in night.channel.send_test("TEST")


@pytest.mark.parametrize("limit", [160, 1000])
def test_messages_fit_the_services_limit(limit, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", limit)
    with serving() as server:
        Night(server.url()).post(*(f"CRITICAL job{number}: " + "@" * 900 for number in range(3)))
        texts = [body["message"] for body in received(server)]
    assert max(len(text.encode()) for text in texts) <= limit
    assert [line[:13] for text in texts for line in text.splitlines()] == [f"CRITICAL job{n}" for n in range(3)]


def test_the_test_message_opens_an_alert_in_opsgenie(monkeypatch):
    with serving(202) as server:
        monkeypatch.setattr(
            "apprise.plugins.opsgenie.OPSGENIE_API_LOOKUP", {"us": f"http://127.0.0.1:{server.server_port}/"}
        )
        assert Channel(1, "opsgenie://key", SendRate()).send_test("TEST") is None
        assert [body["description"] for body in received(server)] == ["TEST"]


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
