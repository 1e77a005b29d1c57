"""Which rank or node is named, and when nobody is."""

import pytest
from ending_logs import (
    LOST_PEER,
    OOM,
    QUOTA,
    TIMED_OUT,
    TORCHRUN_STARTS,
    WATCHDOG,
    Night,
    agent_fails,
    agent_stops,
    handled,
    hello,
    look,
    on_rank,
    slurm,
    srun,
    steps,
    summary,
    traceback,
    watchdog,
)

RUN, FOUR = steps(1, 100), hello(4) + steps(1, 100)
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
TERMINATING = "srun: Terminating StepId=7.0\n"
RAY_DIED = traceback("ray.exceptions.ActorDiedError: The actor died") + "\tip: 10.0.0.9\n"
ILLEGAL = "CUDA error: an illegal memory access was encountered"
NVLINK = "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error"
RESET = "ConnectionResetError: [Errno 104] Connection reset by peer"
WORKER_KILLED = "RuntimeError: DataLoader worker (pid 5) is killed by signal: Killed."
SIX = hello(6) + RUN
NOBODY = None


def victims(*ranks, error=LOST_PEER):
    return "".join(on_rank(rank, error) for rank in ranks)


WAITING = victims(0, 1, error=TIMED_OUT)


def counts(rank, enqueued, completed, group=0):
    numbers = f"Last enqueued NCCL work: {enqueued}, last completed NCCL work: {completed}."
    return watchdog(rank, f"[PG ID 0 PG GUID {group} Rank 0] Received a dump signal. {numbers}")


def watchdog_meets(error, group):
    return f"  what():  {group} watchdog thread terminated with exception: {error}\n"


def nccl_init(rank, size, host):
    return f"{host}:{500 + rank}:9 [0] NCCL INFO comm 0x55 rank {rank} nranks {size} cudaDev 0 - Init COMPLETE\n"


CASES = {
    # A node
    "srun names it": (FOUR + "srun: error: Node failure on n7\n" + slurm("NODE FAILURE"), (None, "n7")),
    "Slurm names only the reporter": (FOUR + slurm("NODE FAILURE"), NOBODY),
    "several nodes": (FOUR + "srun: error: Node failure on n[7-8]\n", NOBODY),
    "a time limit": (FOUR + slurm("TIME LIMIT") + srun("n1", 1, "Killed"), NOBODY),
    "a hardware fault": (FOUR + victims(0) + on_rank(3, ECC), (3, "n1")),
    "on all of a node's GPUs": (FOUR + on_rank(2, ECC) + on_rank(3, ECC), (None, "n1")),
    "on two nodes": (FOUR + on_rank(1, ECC) + on_rank(3, ECC), NOBODY),
    "Ray's worker": (RUN + RAY_DIED, (None, "10.0.0.9")),
    "Ray's worker, after a time-out": (RUN + watchdog(2) + RAY_DIED, NOBODY),
    "a worker that died long before": (steps(1, 50) + "ip: 10.0.0.8\n" + steps(51, 100) + RAY_DIED, (None, "10.0.0.9")),
    "slurmstepd names its own node": (RUN + "slurmstepd-n3: error: Detected 1 oom_kill event\n", (None, "n3")),
    "two of Ray's workers": (RUN + RAY_DIED + "\tip: 10.0.0.8\n", NOBODY),
    # A rank's own fault
    "an exception": (FOUR + victims(0, 1) + on_rank(3) + summary({0: 1, 1: 1, 3: 1}), (3, "n1")),
    "with no word of hosts": (RUN + on_rank(3), (3, None)),
    "every rank alike": (FOUR + "".join(map(on_rank, range(4))), NOBODY),
    "every rank of the only node": (hello(2) + RUN + on_rank(0) + on_rank(1), NOBODY),
    "every rank of one node": (FOUR + on_rank(2, OOM) + on_rank(3, OOM) + victims(0), (None, "n1")),
    "the deeper error": (FOUR + on_rank(0) + on_rank(1) + on_rank(2, OOM), (2, "n1")),
    "before the first step": (hello(4) + on_rank(3), NOBODY),
    "but others lost it": (hello(4) + on_rank(3) + victims(0), (3, "n1")),
    "or it was memory": (hello(4) + on_rank(3, OOM), (3, "n1")),
    "the log shows only rank 0": (RUN + on_rank(0, OOM) + summary({0: 1, 1: 1}), NOBODY),
    "the others were stopped": (RUN + on_rank(0, OOM) + summary({0: 1, 1: -15}), (0, "n0")),
    "a full disk": (FOUR + on_rank(0, QUOTA) + victims(1), NOBODY),
    "a tensor's rank": (RUN + traceback("ValueError: expected rank 2 but got rank 3"), NOBODY),
    "a kill, by the summary": (RUN + victims(0, 2) + summary({2: -15, 3: -9}), (3, "n1")),
    "a kill, by its pid": (FOUR + victims(0) + agent_fails(2, -9), (2, "n1")),
    "a pid that two nodes use": (FOUR + "rank 5/4 on n2 pid 502\n" + agent_fails(2, -9), NOBODY),
    "a summary that another's lines break into": (
        RUN + summary({3: -9}).replace("n1\n", "n1\nsome other output\n"),
        (3, None),
    ),
    "a local rank alone": (RUN + agent_fails(3, -9), NOBODY),
    "by NCCL's start-up lines": (
        nccl_init(3, 8, "n5") + nccl_init(3, 4, "n6").replace("503", "507") + RUN + agent_fails(3, -9),
        (3, "n5"),
    ),
    "the launcher's SIGKILL": (RUN + on_rank(2) + agent_stops(3) + summary({2: 1, 3: -9}), (2, "n1")),
    "a victim crashes on its way down": (RUN + watchdog(2) + summary({2: -11}), NOBODY),
    "under Intel MPI": (
        RUN
        + "=   BAD TERMINATION OF\n=   RANK 5 PID 44 RUNNING AT n7\n=   KILLED BY SIGNAL: 11 (Segmentation fault)\n",
        (5, "n7"),
    ),
    "under mpirun": (RUN + "mpirun noticed that process rank 5 with PID 0 on node n9 exited on signal 9\n", (5, "n9")),
    "a local label on one node": (RUN + traceback(label="[default1]:") + summary({1: 1}), (1, "n0")),
    "a local label on two": (RUN + traceback(OOM, label="[default1]:") + summary({1: 1, 2: 1}), NOBODY),
    "in the watchdog of the default group": (RUN + watchdog_meets(ILLEGAL, "[PG 0 Rank 1] Process group"), (1, None)),
    "of another, which counts its own ranks": (
        RUN + watchdog_meets(ILLEGAL, "[PG ID 2 PG GUID 7 Rank 1] Process group") + summary({3: -6}),
        (3, "n1"),
    ),
    "of an unnamed one": (RUN + watchdog_meets(ILLEGAL, "[Rank 1] NCCL"), NOBODY),
    "a victim is killed on its way down": (RUN + watchdog(2) + summary({2: -9}), NOBODY),
    "a time-out, then its own GPU's fault": (FOUR + watchdog(2) + on_rank(2, ECC), (2, "n1")),
    "a lost peer, then its own GPU's fault": (FOUR + victims(2) + on_rank(2, ECC), (2, "n1")),
    "memory, and a kill of nobody in particular": (hello(2) + RUN + on_rank(0, OOM) + "Killed\n", (0, "n0")),
    "an exception, and such a kill": (FOUR + on_rank(2) + "Killed\n", (2, "n1")),
    # An error that another rank's death may have brought
    "in a handler": (FOUR + victims(0) + on_rank(0) + summary({0: 1, 3: -9}), (3, "n1")),
    "not after any broken pipe": (FOUR + on_rank(0, "BrokenPipeError: Broken pipe") + on_rank(0), (0, "n0")),
    "on another node": (FOUR + on_rank(0, "EOFError: Ran out of input") + summary({0: 1, 3: -9}), NOBODY),
    "on its own node": (FOUR + on_rank(2, NVLINK) + summary({2: 1, 3: -9}), (None, "n1")),
    "with no such death": (FOUR + on_rank(2, NVLINK) + summary({2: 1, 3: -15}), (2, "n1")),
    "the dead one had complained": (FOUR + on_rank(0) + victims(3) + summary({0: 1, 3: -11}), (0, "n0")),
    "memory is no such effect": (FOUR + on_rank(0, OOM) + summary({0: 1, 3: -9}), (0, "n0")),
    # srun's tasks
    "a task is killed": (RUN + victims(0) + srun("n4", 1, "Killed") + TERMINATING + slurm(), (1, "n4")),
    "srun kills the rest": (RUN + srun("n4", 1) + TERMINATING + srun("n3", 0, "Killed"), (1, "n4")),
    "a labelled task": (RUN + traceback(label="3: ") + srun("n4", 3), (3, "n4")),
    "a node's tasks run out of memory": (
        RUN + srun("n4", "2-3", "Out Of Memory") + srun("n3", 0, "Terminated"),
        (None, "n4"),
    ),
    "several tasks exit": (RUN + srun("n4", 1) + srun("n3", 0), NOBODY),
    "the task is torchrun's agent": (RUN + agent_stops(0) + srun("n4", 1, "Killed"), (None, "n4")),
    "by the ranks' hosts": (FOUR + srun("n1", 1, "Killed"), (None, "n1")),
    "by the labels": ("1: rank 2/4\n" + RUN + srun("n1", 1, "Killed"), (None, "n1")),
    "a host with its domain": ("rank 1/4 on n1.example pid 5\n" + RUN + srun("n1", 1, "Killed"), (1, "n1")),
    "the node's memory, and the rank's kill": (
        RUN + summary({3: -9}) + srun("n1", 1, "Out Of Memory"),
        (3, "n1"),
    ),
    # An error with no label
    "and one exit": (RUN + traceback(OOM) + summary({2: -15, 3: 1}), (3, "n1")),
    "and a labelled victim": (RUN + traceback(OOM) + victims(2) + summary({2: 1, 3: 1}), (3, "n1")),
    "and a victim with none": (RUN + traceback(OOM) + traceback(LOST_PEER) + summary({3: 1}), NOBODY),
    "and it hangs on its way out": (FOUR + traceback(OOM) + watchdog(0) + watchdog(1) + watchdog(3), (2, "n1")),
    "printed twice": (RUN + traceback(OOM) * 2 + summary({3: 1}), NOBODY),
    "in a chain of exceptions": (RUN + handled(OOM) + traceback(OOM) + summary({3: 1}), (3, "n1")),
    "before any step": (traceback() + summary({3: 1}), NOBODY),
    "a NaN that every rank shares": (RUN + "Aborting training due to NaN loss.\n" + summary({3: 1}), NOBODY),
    "no error at all": (RUN + summary({3: 1}), NOBODY),
    "printed twice, beside a kill": (FOUR + traceback(OOM) * 2 + "Killed\n" + victims(0, 1, 2), NOBODY),
    "and no rank has lost another": (
        FOUR + traceback(OOM) + "".join(traceback(first_frame="train", label=f"{task}: ") for task in range(3)),
        NOBODY,
    ),
    # The word of its peers
    "a barrier": (FOUR + on_rank(0, "RuntimeError: Ranks 2 failed to pass monitoredBarrier in 9 ms"), (2, "n1")),
    "a barrier names two": (
        RUN + on_rank(0, "RuntimeError: Ranks 2, 3 failed to pass monitoredBarrier in 9 ms"),
        NOBODY,
    ),
    "the desync report": (
        RUN + watchdog(0) + "  [3] finished collective #8, but didn't join collective #9\n",
        (3, None),
    ),
    "behind in the counts": (RUN + counts(0, 9, 8) + counts(1, 8, 8) + counts(2, 9, 8), (1, None)),
    "two are behind": (RUN + counts(0, 9, 8) + counts(1, 8, 8) + counts(2, 8, 8), NOBODY),
    "behind, but waiting in another group": (RUN + counts(0, 9, 8) + counts(1, 8, 8) + counts(1, 4, 3, 7), NOBODY),
    "counts with no rank": (RUN + counts(0, 9, 8) + counts(1, 8, 8).split("] ", 2)[2], NOBODY),
    "another group counts apart": (RUN + counts(0, 9, 8) + counts(1, 4, 4, 7), NOBODY),
    "it aborted, and the others lost it": (RUN + victims(0, 2) + summary({0: 1, 1: -6}), (1, "n0")),
    "it left with a code of its own": (RUN + victims(0, 2) + summary({0: 1, 1: 3}), (1, "n0")),
    "its traceback is elsewhere": (RUN + victims(0) + summary({0: 1, 1: 1}), NOBODY),
    "an abort after a time-out": (RUN + watchdog(0) + summary({1: -6, 2: -15}), NOBODY),
    "an abort, and a lost connection that may be to a server": (
        RUN + on_rank(0, RESET) + summary({0: 1, 1: -6}),
        NOBODY,
    ),
    "a barrier, after a lost peer": (
        FOUR + victims(0) + on_rank(0, "RuntimeError: Ranks 2 failed to pass monitoredBarrier in 9 ms"),
        (2, "n1"),
    ),
    # Its silence
    "the only silent rank": (FOUR + victims(0, 1, 2, error=TIMED_OUT) + summary({2: 1, 3: -15}), (3, "n1")),
    "the only one that was just told to dump": (
        FOUR + "".join(map(watchdog, (0, 1, 3))) + "".join(counts(rank, 5, 5) for rank in range(4)),
        (2, "n1"),
    ),
    "but it was waiting too": (FOUR + "".join(map(watchdog, (0, 1, 3))) + counts(2, 6, 5), NOBODY),
    "a whole node is silent": (SIX + "".join(map(watchdog, (0, 1, 4, 5))), (None, "n1")),
    "but srun ended its tasks": (SIX + "".join(map(watchdog, (0, 1, 4, 5))) + srun("n1", 1, "Terminated"), NOBODY),
    "or its launcher did": (SIX + "".join(map(watchdog, (0, 1, 4, 5))) + agent_stops(2), NOBODY),
    "so is a rank elsewhere": (SIX + "".join(map(watchdog, (0, 1, 4))), NOBODY),
    "two are silent": (FOUR + victims(0, 1, error=TIMED_OUT), NOBODY),
    "none is": (FOUR + victims(0, 1, 2, 3, error=TIMED_OUT), NOBODY),
    "there may be other nodes": (RUN + victims(0, 2, 3, error=TIMED_OUT), NOBODY),
    "there are": (hello(8) + RUN + victims(0, 2, 3, error=TIMED_OUT), NOBODY),
    "its launcher complains too": (FOUR + victims(0, 1, 2, error=TIMED_OUT) + traceback(LOST_PEER), (3, "n1")),
    "more complaints than exits": (FOUR + traceback(TIMED_OUT) * 4 + srun("n0", "0-1") + srun("n1", 3), NOBODY),
    "a gap in srun's exits": (RUN + victims(0, 2, error=TIMED_OUT) + srun("n0", 0) + srun("n1", 2), (1, None)),
    "srun lists them all": (
        RUN + victims(0, 2, error=TIMED_OUT) + srun("n1", 2) + TERMINATING + srun("n0", "0-1", "Terminated"),
        (1, "n0"),
    ),
    "the task that never exited": (
        FOUR + traceback(TIMED_OUT) * 3 + srun("n0", "0-1") + srun("n1", 3),
        (2, "n1"),
    ),
    "torchrun's summary lists them all": (
        RUN + victims(0, 2, error=TIMED_OUT) + summary({1: -15, 2: 1, 0: 1}, per_node=4),
        (1, "n0"),
    ),
    "but none timed out": (RUN + victims(0, 2) + summary({1: -15, 2: 1, 0: 1}, per_node=4), NOBODY),
    "the restart failed to connect": (
        FOUR + agent_fails(2, -9) + hello(4) + victims(0) + summary({0: 1}),
        (2, "n1"),
    ),
    "one complaint shows no more ranks": (RUN + watchdog(0) + summary({0: -6, 1: -15}), NOBODY),
    "srun shows a node whose output is elsewhere": (
        RUN + victims(0, 2, error=TIMED_OUT) + summary({1: -15, 2: 1, 0: 1}, per_node=4) + srun("n7", 1),
        NOBODY,
    ),
    "no task has ended yet": (RUN + "".join(f"{task}: [E] {WATCHDOG}\n" for task in (1, 2, 3)), NOBODY),
    "it outlived the peer that was lost": (FOUR + victims(0, 1, 2) + summary({2: 1, 3: -15}), NOBODY),
    "another left without a complaint": (FOUR + victims(0, 1) + summary({0: 1, 2: 1}), NOBODY),
    "or with an exception of no known name": (FOUR + on_rank(2, "Halt") + WAITING + summary({2: 1}), NOBODY),
    "or lost a connection of its own": (FOUR + on_rank(2, RESET) + WAITING + summary({2: 1}), NOBODY),
    "and then one to a rank": (FOUR + on_rank(2, RESET) + victims(2) + WAITING, (3, "n1")),
    "an error with no label may be that of one that left": (
        FOUR + traceback(OOM) + traceback(TIMED_OUT) + WAITING + summary({2: 1}),
        NOBODY,
    ),
    "the only rank that lost no peer": (FOUR + victims(0, 1, 2), (3, "n1")),
    "a complaint from beyond the known ranks": (FOUR + victims(0, 1, 2, 7, error=TIMED_OUT), NOBODY),
    "a gap in srun's exits, with no time-out": (RUN + victims(0, 2) + srun("n0", 0) + srun("n1", 2), NOBODY),
    "another aborted as the rest timed out": (FOUR + watchdog(0) + watchdog(1) + summary({2: -6}), (3, "n1")),
    "torchrun's pids count them all": (
        RUN + victims(0, 2, error=TIMED_OUT) + agent_stops(1) + agent_stops(2) + agent_fails(0, 1) + srun("n0", 0),
        (1, None),
    ),
    "the restart failed by itself": (FOUR + agent_fails(2, -9) + hello(4) + traceback() + summary({0: 1}), NOBODY),
    # Lines that mislead
    "an exception that is not called an error": (FOUR + victims(0) + on_rank(2, "StopIteration"), (2, "n1")),
    "nor is an empty queue": (FOUR + victims(0) + on_rank(2, "_queue.Empty"), (2, "n1")),
    "a complaint that is cut short": (SIX + victims(0) + on_rank(2, LOST_PEER[:24]), NOBODY),
    "an error that only begins like one": (SIX + victims(0) + on_rank(2, LOST_PEER[:24] + "n to db"), (2, "n1")),
    "an abort may follow a time-out in any words": (RUN + srun("n4", 1, "Aborted") + TERMINATING, NOBODY),
    "but not an exception": (RUN + traceback() + srun("n4", 1, "Aborted") + TERMINATING, NOBODY),
    "a loader's worker is no rank": (FOUR + traceback(WORKER_KILLED) + summary({0: 1, 1: -15, 2: -15}), (0, "n0")),
    "another node stops the same pid": (RUN + agent_stops(3) + agent_fails(3, -9) + summary({3: -9}), (3, "n1")),
    "or loses it to an error": (RUN + agent_stops(3) + agent_fails(3, 1) + summary({3: -9}), NOBODY),
    "or has to kill it": (
        RUN + "Unable to shutdown process 503 via 15, forcefully exiting\n" + agent_fails(3, -9) + summary({3: -9}),
        NOBODY,
    ),
    "srun's line lands on a victim's": (RUN + "[rank0]: RuntimeError: Conn" + srun("n1", 3, "Killed"), (3, "n1")),
    "a node's name runs into the next line": (FOUR + "srun: error: Node failure on n7slurmstepd: error\n", NOBODY),
    "its own error names the backend": (FOUR + on_rank(2, "ValueError: gloo has no such option"), (2, "n1")),
    "its own error beside a cut complaint": (SIX + victims(0) + on_rank(2, LOST_PEER[:24]) + on_rank(4), (4, "n2")),
    "a node's crash after a time-out": (FOUR + watchdog(0) + srun("n1", 1, "Segmentation fault"), NOBODY),
    # A run that goes on
    "healthy": (FOUR, NOBODY),
    "the latest failure's": (FOUR + on_rank(3) + summary({3: 1}) + TORCHRUN_STARTS + steps(51, 60), (3, "n1")),
    "which blames nobody": (FOUR + on_rank(3) + summary({3: 1}) + TORCHRUN_STARTS + steps(51, 60) + "Killed\n", NOBODY),
}


@pytest.mark.parametrize("name", CASES)
def test_the_culprit(name):
    text, expected = CASES[name]
    culprit = look(text).culprit
    assert (culprit and (culprit.rank, culprit.host)) == expected


def test_the_culprit_comes_with_its_evidence_and_line():
    culprit = look(FOUR + victims(0), agent_fails(2, -9)).culprit
    assert (culprit.evidence, culprit.path, culprit.line) == ("killed by SIGKILL", "job.err", 1)


def test_the_evidence_is_the_error_itself_unless_a_launcher_reports_a_status():
    endings = [on_rank(1, WORKER_KILLED), srun("n1", 1, "Killed"), traceback(OOM) + summary({3: 1})]
    assert [look(RUN + ending).culprit.evidence for ending in endings] == [WORKER_KILLED, "killed by SIGKILL", OOM]


def test_the_evidence_leaves_out_where_the_error_was_passed_on():
    passed_on = f"[PG ID 0 PG GUID 0 Rank 1] Process group watchdog thread terminated with exception: {ILLEGAL}"
    assert look(RUN + watchdog(1, passed_on)).culprit.evidence == ILLEGAL


def test_the_node_that_slurm_blames_is_named_though_the_log_names_none():
    assert look(FOUR + slurm("NODE FAILURE"), scheduler="NODE_FAIL", failed_node="n0").culprit.host == "n0"
    assert look(FOUR, scheduler="TIMEOUT", failed_node="n0").culprit is None


def test_nobody_is_named_while_the_verdict_waits():
    diagnosis = look(FOUR + traceback(label="3: "), age=1, seen_growing=True)
    assert (diagnosis.state, diagnosis.culprit) == ("running", None)


def test_the_table_of_ranks():
    rows = look(hello(5) + RUN + victims(0) + on_rank(3, OOM) + on_rank(1) + summary({0: 1, 2: -15, 3: 1})).ranks
    assert [(row.rank, row.host, row.role, row.error, row.status, row.line) for row in rows] == [
        (3, "n1", "culprit", OOM, 1, 113),
        (0, "n0", "victim", LOST_PEER, 1, 109),
        (1, "n0", "failed", "KeyError: 'labels'", None, 117),
        (2, "n1", "victim", None, -15, 131),
        (4, "n2", None, None, None, 5),
    ]
    assert [(row.rank, row.host, row.role) for row in look(hello(2) + RUN).ranks] == [(0, "n0", None), (1, "n0", None)]


def test_a_rank_s_last_step_is_that_of_its_own_reports():
    reports = "".join(f"{rank}: {steps(n, n)}" for n in range(1, 31) for rank in range(3) if (rank, n) != (1, 30))
    rows = look(reports + traceback(label="1: ")).ranks
    assert [(row.rank, row.last_step, row.role) for row in rows] == [(1, 29, "culprit"), (0, 30, None), (2, 30, None)]


def test_the_table_grows_as_ranks_introduce_themselves(tmp_path):
    night = Night(tmp_path, "rank 0/2 on n0\n").train(1, 20)
    assert [row.host for row in night.diagnosis.ranks] == ["n0"]
    assert [row.host for row in night.write("rank 1/2 on n1\n").diagnosis.ranks] == ["n0", "n1"]


def timed_reports(rank, label=None):
    prefix = f"[rank{rank if label is None else label}]:"
    return [
        f"{prefix} 2026-03-01 10:00:{n:02} step {n} | loss 2.{rank} | data_time 0.{rank}\n" for n in range(1, 21 - rank)
    ]


def test_each_rank_has_its_last_values_and_was_last_seen_at_its_last_line():
    reports = "".join(sorted((line for rank in range(3) for line in timed_reports(rank)), key=lambda line: line[9:]))
    error = f"[rank0]: 2026-03-01 10:05:00 {LOST_PEER}\n"
    rows = look(reports + error + summary({0: 1}, per_node=4), piece=300).ranks
    assert [(row.last_seen - 36_000, row.values) for row in rows] == [
        (300, {"loss": 2.0, "data_time": 0.0}),
        (19, {"loss": 2.1, "data_time": 0.1}),
        (18, {"loss": 2.2, "data_time": 0.2}),
    ]


def test_ranks_with_a_file_each_make_one_table_unless_their_labels_are_the_same():
    first = "".join(timed_reports(0))
    assert [row.last_step for row in look(first, "".join(timed_reports(1))).ranks] == [20, 19]
    assert look(first, "".join(timed_reports(1, label=0))).ranks == ()


def test_a_rank_s_line_is_its_error_or_else_its_last_report():
    reports = "".join(f"{rank}: {steps(n, n)}" for n in range(1, 11) for rank in range(2))
    assert [row.line for row in look(hello(2) + reports).ranks] == [21, 22]
    assert [row.line for row in look(hello(2) + reports + on_rank(1)).ranks] == [26, 21]


def test_a_rank_s_error_says_more_than_a_traceback_that_was_cut_short():
    (row,) = look(RUN + "[rank1]: Traceback (most recent call last):\n" + watchdog(1)).ranks
    assert WATCHDOG in row.error


def test_an_error_with_no_label_is_not_put_down_to_a_lost_peer_with_none():
    assert look(RUN + traceback(LOST_PEER) + traceback()).root.text == "KeyError: 'labels'"


def test_counts_of_no_known_rank_do_not_hide_the_rank_that_is_behind():
    def dump(enqueued):
        return f"Received a dump signal. Last enqueued NCCL work: {enqueued}, last completed NCCL work: 8."

    unlabelled = watchdog(2, dump(8)).removeprefix("[rank2]:")
    assert look(RUN + watchdog(0, dump(9)) + watchdog(1, dump(8)) + unlabelled).culprit.rank == 1


def test_a_failed_node_adds_no_row_to_the_table_of_ranks():
    assert [row.rank for row in look(FOUR + "srun: error: Node failure on n7\n").ranks] == [0, 1, 2, 3]


def test_a_rank_s_number_in_a_smaller_communicator_adds_no_row():
    assert [row.rank for row in look(nccl_init(5, 8, "n2") + nccl_init(1, 4, "n2") + RUN).ranks] == [5]


def test_a_job_that_is_held_keeps_its_table_of_ranks():
    assert [row.rank for row in look(FOUR, scheduler="SUSPENDED").ranks] == [0, 1, 2, 3]


def test_a_rank_may_be_last_seen_at_midnight():
    (row,) = look(RUN + f"[rank0]: 2026-03-02 00:00:00 {OOM}\n").ranks
    assert row.last_seen == 0


def test_a_rank_s_last_step_is_that_of_its_error_though_its_file_goes_further():
    (row,) = look(RUN + on_rank(1) + steps(101, 110), srun("n0", 1)).ranks
    assert row.last_step == 100


@pytest.mark.parametrize(
    ("ending", "shown"),
    [
        (traceback(first_frame="train", label="1: "), "KeyError"),
        (srun("n0", "0-1"), "srun: error"),
        (watchdog(0) + "  [1] finished collective #8, but didn't join collective #9\n", "didn't join"),
    ],
)
def test_a_rank_s_line_shows_its_trouble_rather_than_its_last_report(ending, shown):
    text = "".join(f"{rank}: {steps(n, n)}" for n in range(1, 11) for rank in range(2)) + ending
    (row,) = (row for row in look(text).ranks if row.rank == 1)
    assert shown in text.splitlines()[row.line - 1]


def test_a_rank_whose_error_may_yet_be_survived_is_no_stall():
    text = FOUR + traceback(OOM, "train", label="3: ")
    assert look(text, age=40, seen_growing=True).state == "running"
