"""--join: all the targets as one run, on the user's word."""

from __future__ import annotations

import os
from collections.abc import Sequence

from msgspec.structs import replace

from ...sources.gather.names import in_order
from ..spec import JobSpec
from .chains import as_one_run


class Joined:
    """Remembers the order of the files, since one that rests on modification times must not change as they grow."""

    def __init__(self) -> None:
        self._order: list[str] = []

    def spec(self, specs: Sequence[JobSpec]) -> JobSpec:
        begun = {spec.key: spec for spec in specs if spec.logs and _has_begun(spec)}
        queued = [spec for spec in specs if spec.key not in begun and spec.scheduler == "PENDING"]
        if not begun:
            return replace((queued or specs)[0], key="join")
        if set(begun) != set(self._order):
            self._order = in_order({key: spec.paths[0] for key, spec in begun.items()})
        return replace(as_one_run([begun[key] for key in self._order], queued), key="join")


def _has_begun(spec: JobSpec) -> bool:
    return spec.scheduler in (None, "RUNNING") or any(map(os.path.exists, spec.paths))
