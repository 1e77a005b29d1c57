"""One job's detectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..series import Batch, Facts
from .alert import Alert, Diagnosis, Explanation, Liveness
from .settings import AlertSettings


class Detectors:
    def __init__(self, settings: AlertSettings = AlertSettings()) -> None:  # noqa: B008
        self.settings = settings

    def feed(self, batch: Batch) -> None:
        pass

    def diagnose(self, liveness: Liveness, facts: Facts, provisional: Sequence[Batch] = ()) -> Diagnosis:
        if not liveness.exists:
            return Diagnosis()
        return Diagnosis("finished" if facts.progress == 1 else "running" if liveness.silence < 600 else "idle")

    def explain(self, alert: Alert, store: Any, facts: Facts) -> Explanation:
        return Explanation(alert.message)
