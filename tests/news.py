"""Snapshots to tell of, and a server on loopback to tell."""

import json
import queue
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from msgspec.structs import replace
from spiketail.detectors.alert import Alert, Diagnosis, Finding
from spiketail.detectors.incidents import group
from spiketail.monitor.snapshot import JobSnapshot, Snapshot
from spiketail.series import Facts

_ANSWER = b'{"requestId": "1"}'  # which Opsgenie needs, and the others ignore


class Says(Finding, frozen=True):
    """A finding that is only its words."""

    text: str

    def sentence(self, alert, when):
        return self.text


def alert(id="a", kind="shift", severity="critical", end_step=None, message="loss rose 11x", **fields):
    return replace(Alert(id, kind, severity, "loss", "job.out", 257, 0, 410, 410, end_step, Says(message)), **fields)


def job(
    *alerts, state="running", cause=None, certain=True, settled=True, id=1, paths=("job.out",), step=1600, **fields
):
    incidents = group(alerts, 1, "loss")
    alerts = tuple(alert for incident in incidents for alert in incident.alerts)
    diagnosis = Diagnosis(state, cause, alerts=alerts, incidents=incidents, certain=certain, settled=settled)
    return JobSnapshot(id, "job.out", paths, Facts(step=step), diagnosis, **fields)


def snapshot(*jobs):
    return Snapshot(jobs)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.put(body := self.rfile.read(int(self.headers["Content-Length"])))
        reply = next(self.server.replies, 200)
        reply = reply(body) if callable(reply) else reply
        if reply == "hang":
            self.server.closed.wait()
        elif reply != "drop":
            self.send_response(reply)
            self.send_header("Content-Length", str(len(_ANSWER)))
            self.end_headers()
            self.wfile.write(_ANSWER)

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    def url(self, path=""):
        return f"json://127.0.0.1:{self.server_port}/{path}"

    def message(self):
        return json.loads(self.bodies.get(timeout=20))["message"]


@contextmanager
def serving(*replies, port=0):
    """A webhook that gives these replies, and then 200. Each is a status, "hang", "drop", or a function of the body."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.replies, server.bodies, server.closed = iter(replies), queue.Queue(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
