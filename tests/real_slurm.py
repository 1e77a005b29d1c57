"""A real one-node Slurm, in a network namespace that holds nothing but loopback. Starting it needs root."""

import os
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from spiketail.sources.slurm.client import run_command

CONFIG = """\
ClusterName=local
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={home}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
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
AccountingStorageType=accounting_storage/slurmdbd
AccountingStoragePass={home}/munge.sock
NodeName=localhost NodeAddr=127.0.0.1 CPUs=16 RealMemory=1000
PartitionName=main Nodes=localhost Default=YES MaxTime=INFINITE State=UP
"""
ACCOUNTING = """\
AuthInfo=socket={home}/munge.sock
DbdHost=localhost
SlurmUser=root
PidFile={home}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
"""
PACKAGES = "slurmctld slurmd slurmdbd slurm-client munge mariadb-server iproute2"
# With 127.0.0.1 as its only address, a machine fails Slurm's getaddrinfo calls.
NETWORK = "hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo up && exec cat"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return result


class Cluster:
    def __init__(self, home: Path, holder: int):
        self.home = home
        self.work = home / "work"
        self._enter = ["nsenter", f"--target={holder}", "--net", "--uts", "env", f"SLURM_CONF={home}/slurm.conf"]

    def popen(self, *command, **options):
        return subprocess.Popen([*self._enter, *map(str, command)], cwd=self.work, text=True, **options)

    def run(self, *command, check=True):
        command = [*self._enter, *map(str, command)]
        return subprocess.run(command, cwd=self.work, text=True, capture_output=True, check=check, timeout=60)

    def submit(self, script, *options):
        return self.run("sbatch", "--parsable", *options, "--wrap", script).stdout.strip()

    def state(self, job):
        return self.run("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}").stdout.strip()

    def runner(self, command):
        """What spiketail runs squeue and sacct with."""
        return run_command([*self._enter, *command])

    def forget(self, job):
        """Have the controller drop its ended jobs, as it does after five minutes."""
        config = self.home / "slurm.conf"
        config.write_text(config.read_text() + "MinJobAge=2\n")
        self.run("scontrol", "reconfigure")
        until(lambda: self.run("squeue", f"--jobs={job}", check=False).returncode, 120)


@contextmanager
def start(home: Path):
    missing = [
        name for name in ("munged", "slurmctld", "slurmd", "slurmdbd", "mariadbd", "ip") if not shutil.which(name)
    ]
    assert not missing, f"apt-get install --no-install-recommends {PACKAGES}"
    assert os.geteuid() == 0, "the namespace and slurmd need root"
    for folder in ("state", "spool", "work"):
        (home / folder).mkdir()
    (home / "slurm.conf").write_text(CONFIG.format(home=home))
    for secret in ("munge.key", "slurmdbd.conf"):
        (home / secret).touch(0o600)
    (home / "slurmdbd.conf").write_text(ACCOUNTING.format(home=home))
    (home / "munge.key").write_bytes(os.urandom(1024))
    with ExitStack() as stack:

        def keep(process):
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        holder = keep(subprocess.Popen(["unshare", "--net", "--uts", "sh", "-c", NETWORK], **pipes))
        assert holder.stdout.readline() == b"up\n"
        cluster = Cluster(home, holder.pid)
        log = stack.enter_context((home / "daemons.log").open("w"))
        files = {"key-file": "munge.key", "socket": "munge.sock", "pid-file": "munge.pid", "seed-file": "seed"}
        options = [f"--{option}={home / name}" for option, name in files.items()]
        keep(cluster.popen("munged", "--foreground", *options, stderr=log))
        until((home / "munge.sock").exists)
        database = ["--no-defaults", "--user=root", f"--datadir={home}/db"]
        cluster.run("mariadb-install-db", *database)
        serving = ["--skip-grant-tables", "--bind-address=127.0.0.1", f"--socket={home}/db.sock"]
        keep(cluster.popen("mariadbd", *database, *serving, stderr=log))
        until((home / "db.sock").exists)
        keep(cluster.popen("slurmdbd", "-D", stdout=log, stderr=log))
        until(lambda: cluster.run("sacctmgr", "list", "cluster", check=False).returncode == 0)
        keep(cluster.popen("slurmctld", "-D", stdout=log, stderr=log))
        keep(cluster.popen("slurmd", "-D", "-N", "localhost", stdout=log, stderr=log))
        until(lambda: cluster.run("sinfo", "--noheader", "--format=%T", check=False).stdout.strip() == "idle")
        try:
            yield cluster
        finally:
            cluster.run("scancel", "--me")
            until(lambda: not cluster.run("squeue", "--noheader").stdout)
