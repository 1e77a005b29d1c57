"""Slurm as it really is. The rows here are written by hand, for versions and corners that no recording has."""

import os
from datetime import datetime
from subprocess import CompletedProcess

import pytest
from slurm_recording import ACCOUNT_FIELDS
from slurm_tables import BEGINNING, Session, accounted, at, files, queued, step, write
from spiketail.monitor.targets import Targets
from spiketail.sources.slurm import commands
from spiketail.sources.slurm.answer import Filters
from spiketail.sources.slurm.client import Slurm
from spiketail.sources.slurm.commands import moment, rows, run_command, seconds
from spiketail.sources.slurm.options import split_command, submission_options
from spiketail.sources.slurm.patterns import expand


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def squeue(tmp_path, monkeypatch):
    """Put a script in the place of squeue, and return the answer that it leads to."""

    def ask(script):
        (tmp_path / "squeue").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "squeue").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
        scheduler = Slurm(lambda: 0)
        scheduler.ask(["--me"])
        scheduler.wait(None)
        return scheduler.answer

    return ask


def only(*typed, **tables):
    (spec,) = Session(*typed, **tables).poll()
    return spec


@pytest.mark.parametrize(
    "text, value",
    [("1:00", 60), ("2:03:04", 7384), ("365-00:00:01", 31_536_001), ("UNLIMITED", None), ("INVALID", None)],
)
def test_durations(text, value):
    assert seconds(text) == value


def test_moments():
    assert moment("1700000000") == 1.7e9
    assert moment("2026-01-02T03:04:05") == datetime(2026, 1, 2, 3, 4, 5).timestamp()
    assert moment("Unknown") is moment("N/A") is moment("") is None


@pytest.mark.parametrize(
    "pattern, name",
    [("%15j", "0000000042"), ("%3x-%j", "%j-42"), ("%%j%", "%j%"), ("%q", "%q"), (r"a\\b\%j", r"a\b%j")],
)
def test_patterns(pattern, name):
    assert expand(pattern, {"j": 42, "x": "%j"}) == name


def test_a_row_may_take_several_lines_and_follow_a_wrappers_warning():
    text = "a warning\n1|echo a\n\necho b|one|\n2||two|\n".replace("|", "\x1f")
    assert [list(row.values()) for row in rows(text, "abc")] == [["1", "echo a\n\necho b", "one"], ["2", "", "two"]]


@pytest.mark.parametrize(
    "command, options, rest",
    [
        ("sbatch -o a.out -eb.err job.sh -o x", {"output": "a.out", "error": "b.err"}, ["job.sh", "-o", "x"]),
        ("sbatch --parsable job.sh --output=x", {"parsable": ""}, ["job.sh", "--output=x"]),
        ("sbatch --dependency after:3 --wrap run -o x", {"dependency": "after:3", "wrap": ""}, ["run", "-o", "x"]),
        ("srun --new-flag --output=%t.log -l python", {"new-flag": "", "output": "%t.log", "l": ""}, ["python"]),
    ],
)
def test_a_commands_own_options_end_where_its_program_begins(command, options, rest):
    assert split_command(command) == (options, rest)


def test_the_command_line_overrules_the_directives_at_the_top_of_the_script():
    write("job.sh", "#!/bin/sh\n#SBATCH -o 'a b.out'  # why\n\n#SBATCH --error=a.err\nrun\n#SBATCH -d singleton\n")
    assert submission_options("sbatch -e b.err job.sh", ".") == {"output": "a b.out", "error": "b.err"}
    assert submission_options("sbatch gone.sh", ".") == {}
    assert submission_options("sbatch --wrap=job.sh", ".") == {"wrap": ""}


def test_a_users_filters_do_not_reach_squeue(monkeypatch):
    monkeypatch.setenv("SQUEUE_PARTITION", "debug")
    monkeypatch.setenv("SLURM_CONF", "/site.conf")
    assert run_command(["sh", "-c", "echo $SQUEUE_PARTITION$SLURM_CONF"]).stdout == b"/site.conf\n"


def test_an_error_is_quoted(squeue):
    error = squeue("echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1").error
    assert "(slurm_load_jobs error: Unable to contact slurm controller)" in error


def test_a_query_that_hangs_is_given_up(squeue, monkeypatch):
    monkeypatch.setattr(commands, "TIMEOUT", 0.05)
    assert "no reply" in squeue("exec sleep 600").error


# The queue


@pytest.mark.parametrize("blank", ["", "N/A", "(null)"])
def test_newer_versions_give_the_default_as_a_pattern_and_no_error_path(blank):
    assert files(only("3_1", queue=[queued("3_1", output="slurm-%A_%a.out", STDERR=blank)])) == ["slurm-3_1.out"]


@pytest.mark.parametrize("start, shown", [(9000, True), (None, False), (60, False), (365 * 86400, False)])
def test_a_pending_job_has_its_reason_and_a_start_that_is_an_estimate(start, shown):
    spec = only(5, queue=[queued(5, "PENDING", start=start, Reason="Priority")])
    assert spec.reason == "Priority"
    assert spec.expected_start == (datetime.fromtimestamp(BEGINNING + 9000) if shown else None)


def test_only_a_pending_job_has_a_reason():
    assert only(5, queue=[queued(5, "FAILED", end=9, Reason="NonZeroExitCode")]).reason is None


@pytest.mark.parametrize("target", ["5", "--me"])
def test_a_held_requeue_that_old_versions_leave_out_of_all_states_is_still_followed(target):
    session = Session(target, queue=[queued(5)], accounts=[accounted(5, "NODE_FAIL", 0, 50)])
    session.slurm.left_out_of_all = ["REQUEUE_HOLD"]
    states = []
    for state in ("RUNNING", "REQUEUE_HOLD", "RUNNING"):
        session.slurm.queue = [queued(5, state)]
        states += [spec.scheduler for spec in session.poll(60)]
    assert states == ["RUNNING", "REQUEUE_HOLD", "RUNNING"]


def test_a_job_on_a_sibling_cluster_is_judged_by_its_log():
    write("llm-5.out")
    spec = only(5, queue=[queued(5, "REVOKED")], accounts=[accounted(5, "REVOKED", None, 3)])
    assert (spec.scheduler, files(spec)) == (None, ["llm-5.out"])


@pytest.mark.parametrize(
    "pattern, written",
    [
        ("%j-%r.out", "5-2.out"),
        ("%j-%r.out", "5-%r.out"),  # before 25.11
        ("%S.out", "s8FJ2K3N4M5P00.out"),
        ("%j-%N.out", "5-gpu01.out"),
        ("%j-%N.out", "5-ip-10-0-0-7.out"),  # up to 25.05, the host's own name
    ],
)
def test_placeholders_that_depend_on_the_version(pattern, written):
    write(written)
    write(pattern.replace("%j", "5").replace("%r", "1").replace("%S", "old").replace("%N", "old"), written=-500)
    assert files(only(5, queue=[queued(5, output=pattern, RestartCnt="2")], separate=True)) == [written]


def test_no_file_is_chosen_where_two_fit_a_pattern():
    write("a.out"), write("b.out")
    assert files(only(5, queue=[queued(5, output="%S.out")])) == []


def test_a_few_ids_are_asked_for_singly_and_many_as_my_own():
    queue = [queued(number, "PENDING") for number in range(1, 7)]
    few, many = Session(1, 2, queue=queue), Session(*range(1, 6), queue=queue)
    assert (len(few.poll()), few.slurm.asked) == (2, ["squeue --jobs=1", "squeue --jobs=2"])
    assert (len(many.poll()), many.slurm.asked) == (5, ["squeue --me"])


# The accounts


@pytest.mark.parametrize("at_first", [[accounted(5, "RUNNING", 0, None)], [], TimeoutError("no reply"), "refused"])
def test_accounts_that_lag_or_fail_are_asked_again(at_first):
    session = Session(5, queue=[queued(5)])
    session.poll()
    session.slurm.queue, session.slurm.accounts = [], at_first
    assert [session.poll(60)[0].scheduler for _ in range(2)] == [None, None]
    session.slurm.accounts = [accounted(5, "OUT_OF_MEMORY", 0, 70)]
    assert session.poll(60)[0].scheduler == "OUT_OF_MEMORY"
    session.slurm.asked.clear()
    session.poll(60)
    assert session.slurm.asked == []


@pytest.mark.parametrize("accounts, times", [("Slurm accounting storage is disabled", 1), ([], 62)])
def test_they_are_not_asked_for_ever(accounts, times):
    session = Session(5, queue=[queued(5)], accounts=accounts)
    session.poll()
    session.slurm.queue = []
    for _ in range(70):
        session.poll(60)
    assert sum(question.startswith("sacct") for question in session.slurm.asked) <= times + 1


def test_a_long_running_job_is_seldom_asked_of_the_accounts():
    session = Session("--me", queue=[queued(5)], accounts=[accounted(5, "RUNNING", 0, None)])
    session.poll()
    session.slurm.asked.clear()
    for _ in range(20):
        session.poll(60)
    assert (session.slurm.asked.count("squeue --me"), session.slurm.asked.count("sacct --jobs=5")) == (20, 2)


def test_the_accounts_are_those_of_the_cluster_that_squeue_asks(monkeypatch):
    monkeypatch.setenv("SLURM_CLUSTERS", "west")
    session = Session(5)
    session.poll()
    assert "--clusters=west" in session.slurm.commands[-1]


def test_newer_accounts_name_a_log_that_is_outside_the_working_folder():
    write("far/llm-5.out")
    row = accounted(5, "NODE_FAIL", 0, 9, WorkDir="/nowhere", StdOut=os.path.abspath("far/%x-%j.out"), FailedNode="n7")
    session = Session(5, accounts=[row])
    session.slurm.account_fields = (*ACCOUNT_FIELDS, "FailedNode", "StdOut", "StdErr")
    (spec,) = session.poll()
    assert (files(spec), spec.allocations[0].failed_node) == (["far/llm-5.out"], "n7")


def test_the_oldest_accounts_have_no_command_and_the_log_is_found_by_its_id():
    write("logs/llm-5.out")
    session = Session(5, accounts=[accounted(5, "FAILED", 0, 9)])
    session.slurm.account_fields = [field for field in ACCOUNT_FIELDS if field != "SubmitLine"]
    assert files(*session.poll()) == ["logs/llm-5.out"]


@pytest.mark.parametrize("written, found", [(1000, ["train.log"]), (100, None), (2000, [])])
def test_a_log_with_no_id_in_its_name_is_believed_only_if_the_job_wrote_it_last(written, found):
    write("train.sh", "#!/bin/sh\n#SBATCH --output=train.log\n")
    write("train.log", written=written)
    specs = Session(5, accounts=[accounted(5, "FAILED", 500, 1000)]).poll()
    assert (files(*specs) if specs else None) == found


def test_an_older_job_of_the_same_number_is_no_part_of_this_one():
    write("slurm-5.out")
    accounts = [accounted(5, "FAILED", -900, -800, submit=-900, User="other"), accounted(5, "COMPLETED", 10, 20)]
    assert [each.state for each in only(5, accounts=accounts).allocations] == ["COMPLETED"]


def test_a_requeued_job_has_its_earlier_turns():
    accounts = [accounted(5, "NODE_FAIL", 10, 50), accounted(5, "PENDING", None, None, submit=50)]
    spec = only(5, queue=[queued(5, submit=50, start=170, RestartCnt="1")], accounts=accounts)
    assert [(each.state, each.start - BEGINNING) for each in spec.allocations] == [("NODE_FAIL", 10), ("RUNNING", 170)]


def test_secrets_in_commands_are_masked_as_they_are_read():
    secret = "hf_" + "a1" * 17
    rows = [accounted(5, "RUNNING", 0, None, script=f"train.sh {secret}"), step("5.0", "srun train --password hunter2")]
    slurm = Slurm(lambda: 0, Session(queue=[queued(5)], accounts=rows).slurm)
    slurm.ask(["5"])
    slurm.wait(None)
    job = slurm.answer.jobs["5"]
    assert (job.command, job.steps[0].command) == ("sbatch  train.sh ***", "srun train --password ***")


# The files of steps


def with_steps(*steps):
    return only(5, queue=[queued(5)], accounts=[accounted(5, "RUNNING", 0, None), step("5.batch", ""), *steps])


def test_each_task_has_its_own_file():
    for name in ("5.0/a-10", "5.0/b-2", "5.0/b-x", "6.0/a-0"):
        write(f"tasks/{name}.txt")
    spec = with_steps(step("5.0", "srun -n 2 --output=tasks/%J/%N-%t.txt python train.py"))
    assert files(spec) == ["llm-5.out", "tasks/5.0/b-2.txt", "tasks/5.0/a-10.txt"]
    assert [log.task for log in spec.logs] == [None, 2, 10]


def test_a_task_file_from_before_the_step_is_an_earlier_jobs():
    write("task0.txt"), write("task1.txt", written=-500)
    assert files(with_steps(step("5.0", "srun -o task%t.txt python"))) == ["llm-5.out", "task0.txt"]


@pytest.mark.parametrize("first_ends, found", [(100, ["a.txt", "b.txt"]), (101, []), (None, [])])
def test_steps_that_run_side_by_side_are_not_one_run(first_ends, found):
    write("a.txt", written=100), write("b.txt")
    spec = with_steps(step("5.0", "srun -o a.txt python", 0, first_ends), step("5.1", "srun -o b.txt python", 100))
    assert files(spec)[1:] == found


@pytest.mark.parametrize(
    "options, folder, is_found",
    [
        ("--log-dir ../far --rdzv_id=5", "far/5_abcdefgh", True),
        ("--log_dir=../far/5", "far/5/none_abcdefgh", True),
        ("--log-dir ../far --rdzv-id 55", "far/55_abcdefgh", False),  # another job may use the same
    ],
)
def test_torchruns_files(options, folder, is_found, monkeypatch):
    write(f"{folder}/attempt_0/1/stdout.log"), write("work/llm-5.out")
    monkeypatch.chdir("work")
    spec = with_steps(step("5.0", f"srun torchrun {options} train.py --log-dir mine"))
    assert [log.local_rank for log in spec.logs] == [None, 1][: 1 + is_found]


# --user, --name and --since


def test_jobs_are_chosen_by_owner_and_name():
    queue = [queued(1, name="llm-a"), queued(2, name="vit"), queued(3, name="llm-b", UserName="other")]
    assert only("--me", queue=queue, name="llm*").slurm_id == "1"
    assert only("--user=other", queue=queue).slurm_id == "3"
    session = Session("--user=other", queue=queue, name="vit")
    assert session.poll() == []
    assert session.targets.notes["--user=other"].startswith("other has no batch jobs named vit in Slurm's queue")


def test_since_brings_the_jobs_that_ended_even_with_no_log_but_no_interactive_one():
    write("slurm-2.out")
    accounts = [accounted(number, "FAILED", 0, end, name=f"j{number}") for number, end in ((1, 50), (2, 500), (3, 600))]
    accounts += [accounted(4, "FAILED", 0, 600, SubmitLine="salloc"), accounted(6, "FAILED", 0, 600, SubmitLine="")]
    session = Session("--me", queue=[queued(5)], accounts=[*accounts, step("6.0", "", 0, 600)], since=100)
    assert [(spec.slurm_id, files(spec)) for spec in session.poll()] == [
        ("2", ["slurm-2.out"]),
        ("3", []),
        ("5", ["llm-5.out"]),
    ]


def test_since_says_when_the_accounts_fail_and_tries_again():
    write("slurm-2.out")
    session = Session("--me", queue=[queued(5)], accounts="sacct: error: Connection refused", since=0)
    assert len(session.poll()) == 1
    assert "jobs that have ended may be missing" in session.targets.problems["sacct"]
    session.slurm.accounts = [accounted(2, "FAILED", 0, 50, name="other")]
    assert (len(session.poll(60)), session.targets.problems) == (2, {})


def test_a_listing_that_fails_is_not_hidden_by_a_question_that_is_answered():
    def refuse_listings(command):
        if any(word.startswith("--starttime") for word in command):
            return CompletedProcess(command, 1, b"", b"sacct: error: Too wide of a date range in query")
        return Session(queue=[queued(5)]).slurm(command)

    targets = Targets(run=refuse_listings, filters=Filters(since=BEGINNING))
    targets.add("--me")
    targets.poll(wait=True)
    assert "Too wide of a date range" in targets.problems["sacct"]


def test_since_also_finds_a_job_that_came_and_went_between_two_queries():
    session = Session("--me", since=0)
    assert session.poll() == []
    session.slurm.accounts = [accounted(2, "FAILED", 7190, 7195, End=at(7199))]
    assert [spec.scheduler for spec in session.poll(600)] == ["FAILED"]
