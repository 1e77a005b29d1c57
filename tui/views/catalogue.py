"""Every view. The help screen lists their keys in this order, and the footer the keys that open them."""

from .alert import AlertView
from .base import View
from .compare import CompareView
from .jobs import JobsView
from .log import LogView
from .metrics import MetricsView
from .overview import Overview
from .series import SeriesView
from .timing import TimingView

VIEWS: tuple[type[View], ...] = (
    JobsView,
    Overview,
    SeriesView,
    CompareView,
    AlertView,
    MetricsView,
    LogView,
    TimingView,
)
