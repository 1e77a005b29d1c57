"""Which Slurm jobs are one run."""

import pytest
from following import steps
from slurm_tables import Session, accounted, files, queued, write
from spiketail.monitor.engine.monitor import Monitor


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ran(job_id, turn, trained, state="TIMEOUT", **fields):
    """A job that ran in the Nth period of 100 s, and its log of these steps."""
    write(f"slurm-{job_id}.out", steps(*trained) if trained else "loading\n")
    return accounted(job_id, state, 100 * turn, 100 * turn + 90, **fields)


def runs(*accounts, queue=(), **options):
    """Each run's current id, and the ids of all its jobs."""
    specs = Session("--me", accounts=accounts, queue=queue, since=0, **options).poll()
    return {spec.slurm_id: " ".join(dict.fromkeys(each.job_id for each in spec.allocations)) for spec in specs}


def pending(job_id, **fields):
    return queued(job_id, "PENDING", start=None, output="", **fields)


AFTER_1 = {"options": "-d afterany:1"}


@pytest.mark.parametrize("second", [AFTER_1, {}, {"options": "-d afterany:1", "name": "part2", "script": "other.sh"}])
def test_a_job_that_goes_on_from_anothers_steps_continues_it(second):
    assert runs(ran(1, 0, (1, 250)), ran(2, 1, (201, 400), **second)) == {"2": "1 2"}


@pytest.mark.parametrize(
    "second",
    [
        {"trained": (1, 250), **AFTER_1},  # a sweep, one job after another
        {"trained": (3, 250), **AFTER_1},
        {"trained": (401, 500), **AFTER_1},  # from a step that the first never reached
        {"name": "other"},
        {"script": "train.sh --lr 2"},
        {"WorkDir": "/elsewhere", **AFTER_1},
        {"turn": 0},
    ],
)
def test_others_do_not(second):
    assert len(runs(ran(1, 0, (1, 250)), ran(2, **{"turn": 1, "trained": (201, 400)} | second))) == 2


@pytest.mark.parametrize("state, count", [("TIMEOUT", 1), ("COMPLETED", 2)])
def test_a_job_that_was_killed_may_have_lost_its_last_reports(state, count):
    assert len(runs(ran(1, 0, (1, 250), state), ran(2, 1, (301, 400)))) == count


@pytest.mark.parametrize("resumed, count", [(20, 1), (0, 2)])
@pytest.mark.parametrize(
    "line",
    [
        lambda n: f"{{'loss': 2.{n:02}, 'learning_rate': 1e-05, 'epoch': {n / 100}}}\n",
        lambda n: f"Epoch {n // 2 + 1}/90 train_loss: 2.{n:02}\n" * (n % 2),
        lambda n: f"step {n} | reward 0.{n:02} | entropy 1.{n:02}\n",
    ],
)
def test_logs_that_count_epochs_or_have_no_loss(line, resumed, count):
    jobs = ran(1, 0, None), ran(2, 1, None)
    for job, done in ((1, 0), (2, resumed)):
        write(f"slurm-{job}.out", "".join(map(line, range(done + 1, done + 26))))
    assert len(runs(*jobs)) == count


def test_separate_joins_nothing():
    assert len(runs(ran(1, 0, (1, 250)), ran(2, 1, (201, 400)), separate=True)) == 2


def test_an_array_that_runs_one_task_at_a_time_may_be_a_chain_or_a_sweep():
    chain = [ran(f"7_{task}", task, (1 + 100 * task, 130 + 100 * task)) for task in range(3)]
    assert runs(*chain) == {"7_2": "7_0 7_1 7_2"}
    for trained in ((1, 130), (1001, 1130)):  # from scratch, or all from one checkpoint
        assert len(runs(*(ran(f"7_{task}", task, trained) for task in range(3)))) == 3


@pytest.mark.parametrize("state, count", [("NODE_FAIL", 1), ("COMPLETED", 2)])
def test_a_chain_goes_back_to_the_same_checkpoint_only_after_a_failure(state, count):
    assert len(runs(ran(1, 0, (1, 250)), ran(2, 1, (201, 260), state), ran(3, 2, (201, 400)))) == count


def test_a_resumed_run_of_a_sweep_is_joined_only_where_it_is_clear_which():
    assert len(runs(ran(1, 0, (1, 250)), ran(2, 0, (1, 260)), ran(3, 1, (201, 400)))) == 3
    assert runs(ran(1, 0, (1, 250)), ran(2, 0, (1, 260)), ran(3, 1, (201, 400), **AFTER_1)) == {"2": "2", "3": "1 3"}
    again = [
        ran(f"{array}_{task}", turn, (1 + 200 * turn, 250 + 200 * turn))
        for turn, array in enumerate("78")
        for task in "01"
    ]
    assert runs(*again) == {"8_0": "7_0 8_0", "8_1": "7_1 8_1"}


def test_a_sweep_that_is_resumed_one_task_at_a_time_keeps_its_tasks_apart():
    tasks = ran("7_0", 0, (1, 250)), ran("8_0", 1, (201, 450)), ran("8_1", 2, (201, 450))
    assert runs(*tasks) == {"8_0": "7_0 8_0", "8_1": "8_1"}


@pytest.mark.parametrize("branch", [AFTER_1, {}])
def test_branches_from_one_run_are_not_that_run(branch):
    assert len(runs(ran(1, 0, (1, 200)), ran(2, 1, (201, 400), **branch), ran(3, 1, (201, 400), **branch))) == 3


def test_jobs_that_share_a_log_are_one_run_if_one_waited_for_the_other():
    write("train.log", steps(1, 400), written=190)
    first, second = (accounted(n, "TIMEOUT", 100 * n - 100, 100 * n - 10, options="-o train.log") for n in (1, 2))
    assert len(runs(first, second)) == 2
    assert runs(first, second | {"SubmitLine": "sbatch -o train.log -d singleton train.sh"}) == {"2": "1 2"}


@pytest.mark.parametrize(
    "state, fields, expected",
    [
        ("TIMEOUT", {}, {"2": "1 2"}),
        ("COMPLETED", {}, {"1": "1", "2": "2"}),
        ("TIMEOUT", {"name": "evaluate"}, {"1": "1", "2": "2"}),
        ("TIMEOUT", {"Dependency": "(null)"}, {"1": "1", "2": "2"}),
        ("TIMEOUT", {"Reason": "DependencyNeverSatisfied"}, {"1": "1", "2": "2"}),
    ],
)
def test_a_queued_job_belongs_to_the_unfinished_one_that_it_waits_for(state, fields, expected):
    second = pending(2, **{"Dependency": "afterany:1(unfulfilled)"} | fields)
    assert runs(ran(1, 0, (1, 250), state), queue=[second]) == expected


@pytest.mark.parametrize("script, count", [("train.sh", 1), ("train.sh --lr 2", 2)])
def test_so_does_one_that_failed_as_it_started_if_it_ran_the_same_script(script, count):
    assert len(runs(ran(1, 0, (1, 250)), ran(2, 1, None, "FAILED", script=script, **AFTER_1))) == count


def test_the_waiting_tasks_of_an_array_join_it_once_it_is_seen_to_be_a_chain():
    first, second, queue = ran("7_0", 0, (1, 250)), ran("7_1", 1, (201, 400)), [pending("7_2"), pending("7_3")]
    assert len(runs(first, queue=queue)) == 3
    assert runs(first, second, queue=queue) == {"7_2": "7_0 7_1 7_2"}
    assert len(runs(first, second, queue=[pending("8_1", submit=900)])) == 2


@pytest.mark.parametrize("submit, count", [(185, 1), (400, 2), (50, 2)])
def test_a_chain_that_submits_its_own_next_job(submit, count):
    accounts = ran(1, 0, (1, 250)), ran(2, 1, (201, 400)), ran(3, 5, None, "FAILED", submit=submit)
    assert len(runs(*accounts)) == count


def test_a_chain_keeps_its_tab_and_takes_its_current_jobs_id():
    write("slurm-1.out", steps(1, 250))
    session = Session("--me", queue=[queued(1, output=""), pending(2, Dependency="afterany:1(unfulfilled)")])
    (before,) = session.poll()
    assert (before.slurm_id, before.scheduler) == ("1", "RUNNING")
    write("slurm-2.out", steps(201, 300))
    session.slurm.queue = [queued(1, "TIMEOUT", end=90, output=""), queued(2, start=100, output="")]
    (after,) = session.poll(60)
    assert (after.key, after.slurm_id, after.name) == (before.key, "2", "llm 2 +1")
    assert files(after) == ["slurm-1.out", "slurm-2.out"]


@pytest.mark.parametrize("dependency", ["afterany:1", "(null)"])
@pytest.mark.parametrize("trained, counts", [((201, 300), [350]), ((1, 100), [250, 100])])
def test_tabs_are_joined_or_parted_when_the_first_steps_show_which(dependency, trained, counts):
    write("slurm-1.out", steps(1, 250)), write("slurm-2.out", "loading\n")
    queue = [queued(1, "TIMEOUT", end=90, output=""), queued(2, start=100, output="", Dependency=dependency)]
    session = Session("--me", queue=queue)
    monitor = Monitor(clock=lambda: session.now, file_events=False, targets=session.targets)
    for text in ("loading\n", "loading\n" + steps(*trained), "loading\n" + steps(*trained)):
        write("slurm-2.out", text)
        session.poll(60)
        monitor.settle()
    assert [job.series["loss"].count for job in monitor.snapshot.jobs] == counts
