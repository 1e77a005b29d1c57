"""The detectors that raise one job's alerts."""

from __future__ import annotations

import copy
import importlib
import pkgutil
from collections.abc import Iterator, Sequence
from functools import cache

from ..series import Batch
from ..series.roles import Overrides
from . import kinds
from .alert import Alert
from .base import Detector, Now, SeriesDetector
from .per_series import PerSeries
from .settings import AlertSettings

# The parser tells a restart from a late line within three reports. Points that it holds back for longer are judged as
# they stand, or a wait of hundreds of reports could hide a blow-up.
_LONGEST_WAIT = 3


@cache
def detector_types() -> tuple[type[Detector], ...]:
    """Every detector that is defined in `kinds`."""
    names = [module.name for module in pkgutil.walk_packages(kinds.__path__, f"{kinds.__name__}.")]
    return tuple(
        member
        for name in names
        for member in vars(importlib.import_module(name)).values()
        if isinstance(member, type) and issubclass(member, Detector) and member.__module__ == name
    )


class AllKinds:
    """A detector of every kind, and where the run's headline has got to."""

    def __init__(self, settings: AlertSettings, overrides: Overrides) -> None:
        self._detectors = [make(settings) for make in detector_types() if not issubclass(make, SeriesDetector)]
        for_each_series = [make for make in detector_types() if issubclass(make, SeriesDetector)]
        self.per_series = PerSeries(for_each_series, settings, overrides)
        self.path, self.segment = "", 0  # of the file that gives the headline
        self._ahead: tuple[Sequence[Batch], AllKinds] | None = None

    def feed(self, batch: Batch) -> None:
        self._ahead = None
        self.per_series.feed(batch)
        if self.per_series.roles.headline in batch.series or not self.path:
            self.path = batch.path
        if batch.path == self.path:
            self.segment = batch.segment
        for detector in self._detectors:
            detector.feed(batch)

    def having_read(self, provisional: Sequence[Batch]) -> AllKinds | None:
        """A copy that has also read these batches. None if they hold so few points that these can wait."""
        headline = self.per_series.roles_with(provisional).headline or ""
        if sum(len(batch.series.get(headline, ())) for batch in provisional) <= _LONGEST_WAIT:
            return None
        if not self._ahead or [*map(id, self._ahead[0])] != [*map(id, provisional)]:
            self._ahead = None  # or it would be copied too
            ahead = copy.deepcopy(self)
            for batch in provisional:
                ahead.feed(batch)
            self._ahead = list(provisional), ahead
        return self._ahead[1]

    def alerts(self, now: Now) -> Iterator[Alert]:
        for detector in (*self._detectors, *self.per_series.watching(now.roles)):
            yield from detector.alerts(now)
