"""Answers of a real Slurm, which `make record-slurm` writes to slurm_recording.json and the ordinary tests replay."""

import json
import os
from pathlib import Path
from subprocess import CompletedProcess

FILE = Path(__file__).with_suffix(".json")
WORK = "$WORK"  # stands for the folder that the jobs were submitted from


def _question(command):
    return f"{command[0]} {command[-1]}"


class Recorder:
    def __init__(self, cluster):
        self._cluster = cluster
        self.scenes = {}

    def runner(self, scene):
        def run(command):
            done = self._cluster.runner(command)
            lines = os.fsdecode(done.stdout).replace(str(self._cluster.work), WORK).splitlines()
            answer = {"status": done.returncode, "stdout": lines, "stderr": os.fsdecode(done.stderr)}
            self.scenes.setdefault(scene, {})[_question(command)] = answer
            return done

        return run

    def save(self):
        version = self._cluster.run("squeue", "--version").stdout.strip()
        FILE.write_text(json.dumps({"version": version, "scenes": self.scenes}, indent=1) + "\n")


class Replay:
    """Stands in for running squeue and sacct. Set `scene` to move on, or to an exception to raise that."""

    def __init__(self, scene, work):
        self.scene = scene
        self.asked = []
        self._work = str(work)
        self._scenes = json.loads(FILE.read_text())["scenes"]

    def __call__(self, command):
        self.asked.append(_question(command))
        if isinstance(self.scene, Exception):
            raise self.scene
        answer = self._scenes[self.scene][_question(command)]
        stdout = "".join(f"{line}\n" for line in answer["stdout"]).replace(WORK, self._work)
        return CompletedProcess(command, answer["status"], os.fsencode(stdout), os.fsencode(answer["stderr"]))
