"""The job died, or keeps dying."""

from __future__ import annotations

from collections.abc import Iterator

from ...series import Event
from ..alert import Alert
from ..base import Detector, Now
from ..state.causes import HEADLINES

LOOP = 2  # attempts that die no further on than the first; one may be bad luck
QUOTED = 200  # characters of the error


class Crash(Detector):
    def alerts(self, now: Now) -> Iterator[Alert]:
        deaths = [*now.ending.earlier, *filter(None, [now.ending.death])]
        deaths = [death for death in deaths if death.root.kind != "cancelled"]
        for death, following in zip(deaths, [*deaths[1:], None], strict=False):
            if death.futile >= LOOP and following and following.futile:
                continue  # a loop is one incident, told by its latest death
            root, step = death.root, death.root.step
            name, message = f"crash:{death.first.path}:{death.segment}:{death.first.line}", _words(root)
            is_open = death is now.ending.death
            if looping := death.futile >= LOOP:
                name = f"crash-loop:{root.path}:{death.number - death.futile}"
                message = f"crash loop: {death.futile + 1} attempts in a row got no further; {message}"
                is_open |= not following and now.ending.state != "finished" and (now.facts.step or 0) <= (step or 0)
            # Preemption is routine where it happens at all, and nobody can do anything about it at night.
            severity = "warning" if root.kind == "preempted" and not looping else "critical"
            where = (root.path or now.path, root.line or None, death.segment)
            yield Alert(name, "crash", severity, None, *where, step, step, None if is_open else step or 0, message)


def _words(root: Event) -> str:
    who = "the job" if root.rank is None else f"rank {root.rank}"
    host = f" on {root.host}" if root.host else ""
    when = "" if root.step is None else f" at step {root.step:,}"
    quote = root.text if len(root.text) <= QUOTED else root.text[:QUOTED] + "..."
    return f"{who}{host} {HEADLINES[root.kind]}{when}" + ("" if root.kind == "traceback" else f": {quote}")
