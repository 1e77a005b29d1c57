"""Snapshots to tell of, and a server on loopback to tell."""

import json
import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from spiketail.detectors.alert import Alert, Diagnosis
from spiketail.monitor.snapshot import JobSnapshot, Snapshot
from spiketail.series import Facts


def alert(id="a", kind="shift", severity="critical", end_step=None, message="loss rose 11x"):
    return Alert(id, kind, severity, "loss", "job.out", 257, 0, 410, 410, end_step, message)


def job(*alerts, state="running", cause=None, **fields):
    return JobSnapshot(1, "job.out", ("job.out",), Facts(step=1600), Diagnosis(state, cause, alerts=alerts), **fields)


def snapshot(*jobs):
    return Snapshot(jobs)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.put(self.rfile.read(int(self.headers["Content-Length"])))
        reply = next(self.server.replies, 200)
        if reply == "hang":
            self.server.closed.wait()
        else:
            self.send_response(reply)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    def url(self, path=""):
        return f"json://127.0.0.1:{self.server_port}/{path}"

    def message(self):
        return json.loads(self.bodies.get(timeout=20))["message"]


@contextmanager
def serving(*replies):
    """A webhook that gives these statuses, or "hang"s, and then 200."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.replies, server.bodies, server.closed = iter(replies), queue.Queue(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
