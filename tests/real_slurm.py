"""A real Slurm with four nodes on one machine. Starting it needs root.

The head and each node have a network namespace and a host name of their own, joined by a bridge with no route out.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spiketail.sources.slurm.commands import run_command

SPIKETAIL = (sys.executable, "-m", "spiketail")
NODES = ("gpu01", "gpu02", "gpu03", "gpu04")
ADDRESSES = {name: f"10.88.0.{number}" for number, name in enumerate(("head", *NODES), 10)}
PACKAGES = "slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2"
CONFIG = """\
ClusterName=local
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={home}/munge.sock
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool-%n
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=2
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
MessageTimeout=60
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=head
AccountingStoragePass={home}/munge.sock
NodeName={nodes} CPUs=16 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
"""
ACCOUNTING = """\
AuthInfo=socket={home}/munge.sock
DbdHost=head
SlurmUser=root
PidFile={home}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.5)
    return result


class Cluster:
    """Runs commands on the head node, in the folder `work`."""

    def __init__(self, home: Path, head: int, work: Path | None = None):
        self.home, self._head = home, head
        self.work = work or home / "work"
        self.work.mkdir(parents=True, exist_ok=True)
        self._enter = ["nsenter", f"--target={head}", "--net", "--uts", "--mount", f"--wd={self.work}"]
        # With PYTHONUNBUFFERED, which sbatch passes on, the order of a log's lines would not be the usual one.
        self._enter += ["env", "-u", "PYTHONUNBUFFERED", f"SLURM_CONF={home}/slurm.conf"]

    def in_folder(self, work):
        return Cluster(self.home, self._head, work)

    def popen(self, *command, **options):
        return subprocess.Popen([*self._enter, *map(str, command)], text=True, **options)

    def run(self, *command, check=True):
        command = [*self._enter, *map(str, command)]
        return subprocess.run(command, text=True, capture_output=True, check=check, timeout=300)

    def submit(self, script, *options):
        return self.run("sbatch", "--parsable", *options, "--wrap", script).stdout.strip()

    def state(self, job):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}").stdout.strip()

    def nodes(self, job):
        listed = self.run("squeue", "--noheader", "--states=all", "--format=%N", f"--jobs={job}").stdout.strip()
        return self.run("scontrol", "show", "hostnames", listed).stdout.split()

    def report(self, *arguments):
        return json.loads(self.run(*SPIKETAIL, "report", "--json", *arguments, check=False).stdout)["jobs"]

    def fail(self, node):
        self.run("scontrol", "update", f"nodename={node}", "state=down", "reason=test")

    def mend(self, node):
        self.run("scontrol", "update", f"nodename={node}", "state=resume", check=False)  # it may be back already

    def runner(self, command):
        """What spiketail runs Slurm's commands with."""
        return run_command([*self._enter, *command])

    def forget(self, job):
        """Have the controller drop its ended jobs, as it does after five minutes."""
        config = self.home / "slurm.conf"
        usual = config.read_text()
        config.write_text(usual + "MinJobAge=2\n")
        self.run("scontrol", "reconfigure")
        until(lambda: self.run("squeue", f"--jobs={job}", check=False).returncode, 180)
        config.write_text(usual)
        self.run("scontrol", "reconfigure")


@contextmanager
def temporary():
    with tempfile.TemporaryDirectory() as home:
        os.chmod(home, 0o755)  # munged insists that anyone can reach its socket
        with start(Path(home)) as cluster:
            yield cluster


@contextmanager
def start(home: Path):
    """Everything is written under `home`, which must be short enough to hold a socket."""
    programs = ("munged", "slurmctld", "slurmd", "slurmdbd", "mariadbd", "ip")
    assert all(map(shutil.which, programs)), f"apt-get install --no-install-recommends {PACKAGES}"
    assert os.geteuid() == 0, "the namespaces and slurmd need root"
    _write_files(home)
    with ExitStack() as stack:
        log = stack.enter_context((home / "daemons.log").open("w"))

        def keep(process):
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        def daemon(*command):
            keep(cluster.popen(*command, stdout=log, stderr=log))

        bridge = f"mount --bind {home}/hosts /etc/hosts && ip link add eth0 type bridge"
        head = keep(_namespaces(subprocess.Popen, "head", "--mount"))
        cluster = Cluster(home, head.pid)
        cluster.run("sh", "-c", f"{bridge} && {_bring_up('head')}")
        _start_controller(cluster, daemon)
        for name in NODES:
            node = keep(_namespaces(lambda command, **options: cluster.popen(*command, **options), name))
            on_node = ("nsenter", f"--target={node.pid}", "--net", "--uts")
            cluster.run("ip", "link", "add", name, "type", "veth", "peer", "name", "eth0", "netns", node.pid)
            cluster.run("ip", "link", "set", name, "master", "eth0", "up")
            cluster.run(*on_node, "sh", "-c", _bring_up(name))
            daemon(*on_node, "slurmd", "-D", "-N", name)
        until(lambda: cluster.run("sinfo", "--noheader", "--format=%T", check=False).stdout.strip() == "idle")
        try:
            yield cluster
        finally:
            cluster.run("scancel", "--me")
            until(lambda: not cluster.run("squeue", "--noheader").stdout)


def _write_files(home):
    for folder in ("state", *(f"spool-{name}" for name in NODES)):
        (home / folder).mkdir()
    hosts = {"localhost": "127.0.0.1", **ADDRESSES}
    (home / "hosts").write_text("".join(f"{address} {name}\n" for name, address in hosts.items()))
    (home / "slurm.conf").write_text(CONFIG.format(home=home, nodes=",".join(NODES)))
    for secret in ("munge.key", "slurmdbd.conf"):
        (home / secret).touch(0o600)
    (home / "slurmdbd.conf").write_text(ACCOUNTING.format(home=home))
    (home / "munge.key").write_bytes(os.urandom(1024))


def _namespaces(popen, host, *more):
    """A process that does nothing but keep one machine's namespaces alive."""
    command = ["unshare", "--net", "--uts", *more, "sh", "-c", f"hostname {host} && echo up && exec cat"]
    holder = popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline()
    return holder


def _bring_up(host):
    return f"ip link set lo up && ip addr add {ADDRESSES[host]}/24 dev eth0 && ip link set eth0 up"


def _start_controller(cluster, daemon):
    home = cluster.home
    files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "seed"}
    daemon("munged", "--foreground", *(f"--{option}={home / name}" for option, name in files.items()))
    until((home / "munge.sock").exists)
    database = ["--no-defaults", "--user=root", f"--datadir={home}/db"]
    cluster.run("mariadb-install-db", *database)
    daemon("mariadbd", *database, "--skip-grant-tables", "--bind-address=127.0.0.1", f"--socket={home}/db.sock")
    until((home / "db.sock").exists)
    daemon("slurmdbd", "-D")
    until(lambda: cluster.run("sacctmgr", "list", "cluster", check=False).returncode == 0)
    daemon("slurmctld", "-D")
