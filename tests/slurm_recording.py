"""Stand-ins for squeue and sacct. `make record-slurm` writes a real Slurm's tables to slurm_recording.json."""

import json
import os
import re
import time
from pathlib import Path
from subprocess import CompletedProcess

from spiketail.sources.slurm import sacct, squeue
from spiketail.sources.slurm.commands import SEPARATOR, output, rows

FILE = Path(__file__).with_suffix(".json")
WORK = "$WORK"  # stands for the folder that the jobs were submitted from
ACCOUNT_FIELDS = (*sacct.FIELDS, "SubmitLine", "JobName")  # those of 22.05
_TIMES = ("SubmitTime", "EligibleTime", "StartTime", "EndTime", "Submit", "Eligible", "Start", "End")
_DEFAULT_STATES = ("PENDING", "RUNNING", "COMPLETING", "REQUEUE_HOLD")


class StandIn:
    """Answers from two tables, whose rows are dicts by Slurm's field names. Either may be an exception to raise."""

    def __init__(self, queue=(), accounts=(), account_fields=ACCOUNT_FIELDS):
        self.queue, self.accounts, self.account_fields = queue, accounts, account_fields
        self.left_out_of_all = ()  # states that --states=all does not show
        self.asked = []
        self.commands = []

    def __call__(self, command):
        self.asked.append(f"{command[0]} {command[-1]}")
        self.commands.append(command)
        table = self.queue if command[0] == "squeue" else self.accounts
        if isinstance(table, Exception):
            raise table
        if isinstance(table, str):
            return CompletedProcess(command, 1, b"", table.encode())
        options = dict(word.partition("=")[::2] for word in command[1:])
        return CompletedProcess(command, *(self._squeue if command[0] == "squeue" else self._sacct)(table, options))

    def _squeue(self, table, options):
        if "--jobs" in options:
            ids = set(options["--jobs"].split(","))
            table = [r for r in table if ids & {r["JobID"], r["ArrayJobID"], f"{r['ArrayJobID']}_{r['ArrayTaskID']}"}]
            if not table and len(ids) == 1:
                return 1, b"", b"slurm_load_jobs error: Invalid job id specified\n"
        else:
            table = [row for row in table if row["UserName"] == options.get("--user", "root")]
        if "--states" in options:
            table = [row for row in table if row["State"] not in self.left_out_of_all]
        else:
            table = [row for row in table if row["State"] in _DEFAULT_STATES]
        return 0, _printed(table, re.findall(r"\w+", options["--Format"])), b""

    def _sacct(self, table, options):
        fields = options["--format"].split(",")
        if unknown := [field for field in fields if field not in self.account_fields]:
            return 1, b"", f'sacct: error: Invalid field requested: "{unknown[0]}"\n'.encode()
        if "--jobs" in options:
            ids = set(options["--jobs"].split(","))
            table = [row for row in table if ids & {row["JobID"].split(".")[0], re.split("[_.+]", row["JobID"])[0]}]
        else:
            since = time.time() - int(re.fullmatch(r"now-([0-9]+)seconds", options["--starttime"])[1])
            user = "root" if options["--user"].isdecimal() else options["--user"]
            table = [
                r for r in table if r["User"] in (user, "") and not (r["End"].isdecimal() and int(r["End"]) < since)
            ]
        return 0, _printed(table, fields), b""


def _printed(table, fields):
    return os.fsencode("".join("".join(row.get(field, "") + SEPARATOR for field in fields) + "\n" for row in table))


class Replay(StandIn):
    """The recorded tables, as if the recording had just ended. Set `scene` to move on, or to an exception."""

    def __init__(self, scene, work):
        super().__init__()
        self.scene = scene
        recording = json.loads(FILE.read_text())
        shift = int(time.time()) - recording["time"]
        self._scenes = {
            name: [
                [_restored(fields, row, str(work), shift) for row in scene[table]]
                for table, fields in (("queue", squeue.FIELDS), ("accounts", ACCOUNT_FIELDS))
            ]
            for name, scene in recording["scenes"].items()
        }

    def __call__(self, command):
        self.queue, self.accounts = [self.scene] * 2 if isinstance(self.scene, Exception) else self._scenes[self.scene]
        return super().__call__(command)


def _restored(fields, line, work, shift):
    row = dict(zip(fields, line.replace(WORK, work).split(SEPARATOR), strict=True))
    return row | {field: str(int(row[field]) + shift) for field in _TIMES if row.get(field, "").isdecimal()}


class Recorder:
    """Keeps the whole queue and all the accounts of a real cluster, at named moments."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._scenes = {}

    def record(self, scene):
        accounts = ["sacct", "--noheader", "--duplicates", "--parsable", f"--delimiter={SEPARATOR}"]
        accounts += ["--starttime=now-1days", f"--format={','.join(ACCOUNT_FIELDS)}"]
        self._scenes[scene] = {
            "queue": self._table([*squeue.SQUEUE, squeue.ALL_STATES], squeue.FIELDS),
            "accounts": self._table(accounts, ACCOUNT_FIELDS),
        }

    def _table(self, command, fields):
        text = output(self._cluster.runner, command).replace(str(self._cluster.work), WORK)
        return [SEPARATOR.join(row.values()) for row in rows(text, fields)]

    def save(self):
        version = self._cluster.run("squeue", "--version").stdout.strip()
        FILE.write_text(json.dumps({"version": version, "time": int(time.time()), "scenes": self._scenes}, indent=1))
