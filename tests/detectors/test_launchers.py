"""Who is named under launchers other than srun and torchrun, and by the addresses of lost peers."""

import pytest
from ending_logs import OOM, TIMED_OUT, agent_stops, hello, look, on_rank, srun, steps, summary, traceback, watchdog

RUN = steps(1, 100)
NOBODY = None


def labelled(label, text):
    return "".join(label + line for line in text.splitlines(keepends=True))


def lost(address="10.0.0.9"):
    return f"RuntimeError: [gloo/transport/tcp/pair.cc:5] Connection closed by peer [{address}]:4100"


def launcher_says(message, milliseconds=0):
    clock = f"10:00:{milliseconds // 1000:02},{milliseconds % 1000:03}"
    return f"[2026-03-01 {clock}] [INFO] [launch.py:9:main] {message}\n"


def deepspeed_node(node, sizes=(2, 2), names=("n0", "n1"), pids=100):
    world = {name: list(range(size)) for name, size in zip(names, sizes, strict=True)}
    lines = [f"WORLD INFO DICT: {world}", f"nnodes={len(sizes)}, num_local_procs={sizes[node]}, node_rank={node}"]
    lines += [f"dist_world_size={sum(sizes)}"]
    lines += [f"process {pids + n} spawned with command: ['python', 'run.py']" for n in range(sizes[node])]
    return "".join(map(launcher_says, lines))


def deepspeed_stops(*times, status=-9, pids=100):
    """It stops a process at each of these times but the last, at which it exits."""
    lines = [f"Killing subprocess {pids + n}" for n in range(len(times) - 1)]
    return "".join(map(launcher_says, [*lines, f"['python'] exits with return code = {status}"], times))


def spawn_ends(how, survivors=(1, 2, 3)):
    stops = "".join(
        f"W0301 10:00:00.1 9 spawn.py:1] Terminating process {pid} via signal SIGTERM\n" for pid in survivors
    )
    return stops + traceback(f"torch.multiprocessing.spawn.{how}")


def spawn_raises(local_rank, error="KeyError: 'labels'", survivors=(1, 2, 3)):
    heading = f"\n-- Process {local_rank} terminated with the following error:\n"
    return spawn_ends("ProcessRaisedException: ", survivors) + heading + traceback(error, "_wrap")


def nccl_start(count=6, addresses=True, world=6):
    def rank(n):
        prefix = f"n{n // 2}:{70 + n % 2}:9 [0] NCCL INFO"
        bootstrap = f"{prefix} Bootstrap : Using ib0:10.0.0.{n // 2}<0>\n"
        return bootstrap * addresses + f"{prefix} comm 0x55 rank {n} nranks {world} cudaDev 0 - Init COMPLETE\n"

    return "".join(map(rank, range(count)))


def nccl_loses(rank, peer):
    warning = f"misc/socket.cc:5 NCCL WARN socketProgress: Connection closed by remote peer {peer}<4100>"
    return f"n{rank // 2}:{70 + rank % 2}:9 [0] {warning}\n"


def ray_raises(pid, error="KeyError: 'labels'"):
    heading = f"ray.exceptions.RayTaskError(KeyError): ray::Worker.step() (pid={pid}, ip=10.0.0.1, actor_id=9a)"
    return traceback(heading) + f'  File "run.py", line 9, in step\n{error}\n'


def ray_snippet(ranks, error="KeyError: 'labels'"):
    return f"[Rank {ranks} Error Snippet]:\n" + traceback(error, "step")


def mixed(first, second):
    return "".join(map(str.__add__, first.splitlines(keepends=True), second.splitlines(keepends=True)))


ONE_NODE = deepspeed_node(0, [4], ["localhost"]) + RUN
TWO_NODES = deepspeed_node(0) + deepspeed_node(1, pids=200) + RUN
PDSH = labelled("n0: ", deepspeed_node(0)) + labelled("n1: ", deepspeed_node(1)) + RUN
EXITS_247 = srun("n1", 1, "Exited with exit code 247")
KILLED = "ProcessExitedException: process 1 terminated with signal SIGKILL"
NCCL = nccl_start() + RUN
RAY = "".join(
    f"- (ip=10.0.0.{n // 2}, pid={40 + n}) world_rank={n}, local_rank={n % 2}, node_rank=0\n" for n in range(4)
)
RAY += RUN
RAY_FAILS = RAY + traceback("ray.train.WorkerGroupError: Training failed due to worker errors:")
RAY_DIED = traceback("ray.exceptions.ActorDiedError: The actor died")
HCCL = RUN + on_rank(0, "RuntimeError: ACL stream synchronize failed") + "EI0002: The Notify register times out.\n"
JAX_ENDS = "Terminating process because the JAX distributed service says: {}\n/job:jax_worker/replica:0/task:2\n"
LOADER = "RuntimeError: DataLoader worker (pid(s) 31) exited unexpectedly"

CASES = {
    # DeepSpeed
    "it had not to wait for one": (ONE_NODE + deepspeed_stops(0, 600, 1300, 1300, 2000), (2, None)),
    "for the last one": (ONE_NODE + deepspeed_stops(0, 600, 1300, 2000, 2001), (3, None)),
    "it waited for none": (ONE_NODE + deepspeed_stops(0, 0, 0, 1, 1), NOBODY),
    "a short wait": (ONE_NODE + deepspeed_stops(0, 600, 1300, 1306, 2000), NOBODY),
    "the other that was gone had complained": (
        ONE_NODE + on_rank(0, lost()) + deepspeed_stops(0, 0, 1300, 1300, 2000),
        (2, None),
    ),
    "its exit has no time": (ONE_NODE + deepspeed_stops(0, 0, 9, 99, 999).rpartition("[2026")[0] + "Killed\n", NOBODY),
    "two nodes' times do not compare": (
        TWO_NODES + deepspeed_stops(0, 0, 500, status=1) + deepspeed_stops(600, 900, 1500, pids=200),
        NOBODY,
    ),
    "srun names the node": (TWO_NODES + deepspeed_stops(0, 0, 0, pids=200) + EXITS_247, (None, "n1")),
    "whose other rank complained": (TWO_NODES + on_rank(2, lost()) + EXITS_247, (3, "n1")),
    "nodes of unequal size": (
        deepspeed_node(0, (3, 1)) + deepspeed_node(1, (3, 1), pids=200) + RUN + EXITS_247,
        (3, "n1"),
    ),
    "two launchers' lines mix": (
        mixed(deepspeed_node(0), deepspeed_node(1, pids=200)) + RUN + deepspeed_stops(0, 0, 900, pids=200) + EXITS_247,
        (None, "n1"),
    ),
    "under pdsh, with the same pids": (
        PDSH + labelled("n1: ", deepspeed_stops(0, 900, 901)) + "pdsh@n0: n1: ssh exited with exit code 247\n",
        (3, "n1"),
    ),
    "after NCCL has lost it": (
        PDSH + watchdog(0) + "pdsh@n0: n1: ssh exited with exit code 247\n",
        (None, "n1"),
    ),
    "on both nodes": (
        PDSH + labelled("n1: ", deepspeed_stops(0, 900, 901)) + labelled("n0: ", deepspeed_stops(0, 0, 900)),
        NOBODY,
    ),
    "a hang": (TWO_NODES + watchdog(0) + watchdog(1) + watchdog(3) + deepspeed_stops(0, 0, 9, status=-6), (2, "n1")),
    "a rank of the other node timed out": (TWO_NODES + watchdog(0) + on_rank(2, lost()) + EXITS_247, (3, "n1")),
    "the log begins amid the launcher's lines": (
        launcher_says("process 100 spawned with command: ['python', 'run.py']") + RUN + on_rank(1),
        (1, None),
    ),
    # torch.multiprocessing.spawn
    "a kill": (RUN + spawn_ends(KILLED), (1, None)),
    "in a log with no steps, as another node's is": (spawn_ends(KILLED), NOBODY),
    "unless it holds rank 0": (hello(4, per_node=4) + spawn_ends(KILLED), (1, "n0")),
    "the job has more ranks": ("rank 0/8\n" + RUN + spawn_ends(KILLED), NOBODY),
    "srun shows more nodes": (RUN + spawn_ends(KILLED) + srun("n1", 1), NOBODY),
    "so do the ranks": ("rank 0 on n0\nrank 2 on n1\n" + RUN + spawn_ends(KILLED), NOBODY),
    "so does a second report": (RUN + spawn_ends(KILLED) + spawn_raises(0, lost()), NOBODY),
    "the other node's was stopped": (
        hello(4) + RUN + spawn_ends(KILLED, [502]) + spawn_ends("ProcessRaisedException: ", [501]),
        (3, "n1"),
    ),
    "each node's report follows its own stops": (
        hello(4) + RUN + spawn_raises(0, lost(), [501]) + spawn_raises(1, survivors=[502]),
        (3, "n1"),
    ),
    "two nodes' stops mix": (
        hello(4) + RUN + spawn_raises(1, survivors=[500, 502]) + spawn_raises(1, lost(), []),
        NOBODY,
    ),
    "a report follows only the other node's stop": (
        hello(4) + RUN + spawn_raises(1, survivors=[500]) + spawn_raises(1, lost(), []),
        NOBODY,
    ),
    "srun's label gives the node": (
        hello(4) + RUN + labelled("1: ", spawn_ends(KILLED, [])) + srun("n1", 1),
        (3, "n1"),
    ),
    "an exception": (RUN + spawn_raises(2), (2, None)),
    "which is a victim's": (RUN + spawn_raises(2, lost()), NOBODY),
    "or comes before any step": (hello(4, per_node=4) + spawn_raises(2), NOBODY),
    "an abort after a time-out": (RUN + watchdog(0) + watchdog(1) + spawn_ends(KILLED.replace("KILL", "ABRT")), NOBODY),
    "NCCL gives the number of ranks": (nccl_start(1, world=4) + RUN + spawn_raises(2), (2, None)),
    "a victim prints its own complaint": ("rank 0/4\n" + RUN + on_rank(0, lost()) + spawn_raises(2), (2, None)),
    # Ray
    "a worker's exception": (RAY + ray_raises(43), (3, "10.0.0.1")),
    "a victim's": (RAY + ray_raises(43, lost()), NOBODY),
    "that of a task that is no rank": (RAY + ray_raises(99), NOBODY),
    "the same line from several workers": (
        RAY + f"(Worker pid=41) {OOM} [repeated 3x across cluster]\n" + ray_raises(42, OOM),
        NOBODY,
    ),
    "a dead actor": (RAY + RAY_DIED + "\tpid: 42\n\tip: 10.0.0.1\n", (2, "10.0.0.1")),
    "whose pid is a rank's elsewhere": (RAY + RAY_DIED + "\tpid: 40\n\tip: 10.0.0.1\n", (None, "10.0.0.1")),
    "two dead actors": (RAY + RAY_DIED + "\tpid: 42\n\tip: 10.0.0.1\n\tpid: 43\n", (None, "10.0.0.1")),
    "errors by rank": (RAY_FAILS + ray_snippet("0,1,3", lost()) + ray_snippet(2), (2, "10.0.0.1")),
    "all ranks alike": (RAY_FAILS + ray_snippet("0,1,2,3"), NOBODY),
    "the same type twice": (RAY_FAILS + ray_snippet(2) + ray_snippet("0,1,3"), NOBODY),
    "a rank's own traceback comes between": (RAY_FAILS + "[Rank 2 Error Snippet]:\n" + on_rank(1), (1, "10.0.0.0")),
    "or only its first line": (
        RAY_FAILS + "[Rank 2 Error Snippet]:\n[rank1]: Traceback (most recent call last):\n" + traceback(OOM, "step"),
        (2, "10.0.0.1"),
    ),
    "or another task's error": (RAY_FAILS + "0: [Rank 2 Error Snippet]:\n" + traceback(OOM, label="1: "), NOBODY),
    "or a shell's word of a kill": (RAY_FAILS + "[Rank 2 Error Snippet]:\nKilled\n", NOBODY),
    "a dead actor with no address": (RAY + RAY_DIED + "\tpid: 42\n", NOBODY),
    "a rank that goes by a name too": ("rank 2/4 on n1\n" + RAY + ray_raises(43), (3, "n1")),
    # mpirun, JAX and HCCL
    "the first to exit": (RUN + traceback() + "  Process name: [[411,1],5]\n", (5, None)),
    "no heartbeat": (RUN + watchdog(0) + "UNAVAILABLE: Task 3 heartbeat timeout. This indicates\n", (3, None)),
    "JAX's barrier": (RUN + JAX_ENDS.format("Barrier timed out"), (2, None)),
    "at which a task that has left waits for the healthy": (RUN + JAX_ENDS.format("Shutdown barrier failed"), NOBODY),
    "HCCL's heartbeat": (HCCL + "Cluster Exception Location[IP/ID]:[10.0.0.4/1], Arrival\n", (None, "10.0.0.4")),
    "by the node's name": (
        "rank 5/8 on n4 (10.0.0.4)\n" + HCCL + "Cluster Exception Location[IP/ID]:[10.0.0.4/1], Arrival\n",
        (None, "n4"),
    ),
    # The peer that the others lost
    "a silent node": (NCCL + nccl_loses(1, "10.0.0.1") + nccl_loses(4, "10.0.0.0"), (None, "n1")),
    "by the name of its card": (nccl_start(addresses=False) + RUN + nccl_loses(1, "n2-ib0.example"), (None, "n2")),
    "in PyTorch's last error": (
        NCCL + "[rank1]: socketProgress: Connection closed by remote peer n2<4100>\n" + summary({1: 1}),
        (None, "n2"),
    ),
    "by a name that spells it": (
        "rank 0/9 on ip-10-0-0-1\nrank 8/9 on ip-10-0-0-2\n" + RUN + on_rank(0, lost("10.0.0.2")),
        (None, "ip-10-0-0-2"),
    ),
    "by the ranks' own lines": (
        "".join(f"rank {n}/3 on n{n} ip 10.0.0.{n}\n" for n in range(3)) + RUN + on_rank(0, lost("10.0.0.2")),
        (2, "n2"),
    ),
    "but not by the master's address": (
        "rank 0/3 on n0\nrank 1/3 on n1 master addr 10.0.0.2\n" + RUN + on_rank(0, lost("10.0.0.2")),
        NOBODY,
    ),
    "the silent rank of a node": (NCCL + nccl_loses(1, "10.0.0.1") + nccl_loses(2, "10.0.0.1"), (3, "n1")),
    "which after a time-out may be any": (NCCL + watchdog(2) + nccl_loses(1, "10.0.0.1"), NOBODY),
    "a silent node after a time-out": (NCCL + watchdog(0) + nccl_loses(1, "10.0.0.1"), (None, "n1")),
    "victims lose each other": (NCCL + nccl_loses(1, "10.0.0.1") + nccl_loses(2, "10.0.0.0"), NOBODY),
    "two silent nodes": (NCCL + nccl_loses(0, "10.0.0.1") + nccl_loses(1, "10.0.0.2"), NOBODY),
    "it was not the first to be lost": (NCCL + nccl_loses(0, "10.0.0.0") + nccl_loses(1, "10.0.0.2"), NOBODY),
    "it was lost once the clean-up had begun": (NCCL + srun("n0", 0) + nccl_loses(4, "10.0.0.1"), NOBODY),
    "an unknown address": (NCCL + nccl_loses(0, "10.0.0.1") + nccl_loses(1, "10.0.0.77"), NOBODY),
    "a node whose output is elsewhere": (nccl_start(2) + RUN + nccl_loses(1, "n2"), NOBODY),
    "a complaint from an unknown node": (NCCL + nccl_loses(0, "10.0.0.1") + on_rank(9, TIMED_OUT), NOBODY),
    "complaints with no labels": (NCCL + traceback(lost("10.0.0.1")), NOBODY),
    "a peer on the loopback": (
        nccl_start().replace("10.0.0.2", "127.0.0.1") + RUN + nccl_loses(0, "127.0.0.1"),
        NOBODY,
    ),
    # Bare srun
    "NCCL's start-up lines show no launcher": (NCCL + srun("n1", 3, "Killed"), (3, "n1")),
    # torchrun
    "two nodes' summaries mix": (RUN + mixed(summary({3: -9}), summary({0: -15})), NOBODY),
    "under srun's labels": (
        RUN + mixed(labelled("1: ", summary({3: -9})), labelled("0: ", summary({0: -15}))),
        (3, "n1"),
    ),
    "a loader ends as its rank is stopped": (RUN + agent_stops(2) + on_rank(2, LOADER) + summary({3: -9}), (3, "n1")),
    "or before": (RUN + on_rank(2, LOADER) + agent_stops(3) + summary({2: 1}), (2, "n1")),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("piece", [None, 97])
def test_the_culprit(name, piece):
    text, expected = CASES[name]
    diagnosis = look(text, piece=piece)
    assert diagnosis.state == "failed"
    assert (diagnosis.culprit and (diagnosis.culprit.rank, diagnosis.culprit.host)) == expected


@pytest.mark.parametrize(
    "error",
    [
        "RuntimeError: wait timeout after 600000ms, keys: /default_pg/0",
        "RuntimeError: Application timeout caused pair closure",
        "TimeoutError: The client socket has timed out after 900s while trying to connect to (n0, 29500).",
        "RuntimeError: Timed out initializing process group in store based barrier on rank: 5",
        "RuntimeError: Detected mismatch between collectives on ranks.",
        "RuntimeError: DeepEP error: CPU recv timeout",
        "jax.errors.JaxRuntimeError: INTERNAL: NCCL operation ncclGroupEnd() failed: remote process exited",
        "jax.errors.JaxRuntimeError: UNAVAILABLE: Failed to send RPC to coordination service.",
        "RuntimeError: The Inner error is reported, and the current working operator name is HcclAllreduce.",
        "F0301 10:00:00.1 9 rendezvous.cc:7] Termination timeout for `all reduce` of 40 seconds exceeded.",
        "RuntimeError: OPS function error: HcclAllreduce, error code is 6",
        "RuntimeError: NPU function error: AclrtSynchronizeDeviceWithTimeout, error code is 507048",
    ],
)
def test_a_rank_that_only_waited_for_another_is_a_victim(error):
    diagnosis = look(RUN + on_rank(5, error))
    assert (diagnosis.culprit, [row.role for row in diagnosis.ranks]) == (None, ["victim"])


def test_a_lost_node_comes_with_the_first_complaint():
    culprit = look(NCCL + nccl_loses(1, "10.0.0.1") + nccl_loses(4, "10.0.0.1")).culprit
    assert (culprit.evidence, culprit.line) == ("the others lost their connections to it", 113)


def test_deepspeed_s_kill_went_to_the_only_rank_that_did_not_complain():
    complaints = "".join(on_rank(rank, lost()) for rank in (0, 1, 3))
    culprit = look(ONE_NODE + complaints + deepspeed_stops(0, 600, 1300, 2000, 2600)).culprit
    assert (culprit.rank, culprit.evidence) == (2, "killed by SIGKILL")
