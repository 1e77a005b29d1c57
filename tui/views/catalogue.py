"""Every view. The help screen lists their keys in this order, and the footer the keys that open them."""

from .alert import AlertView
from .attempts import AttemptsView
from .base import View
from .compare import CompareView
from .jobs import JobsView
from .log import LogView
from .metrics import MetricsView
from .overview import Overview
from .picker import PickerView
from .ranks import ProbeView, RanksView
from .series import SeriesView
from .settings import SettingsView
from .timing import TimingView

VIEWS: tuple[type[View], ...] = (
    JobsView,
    Overview,
    SeriesView,
    AlertView,
    CompareView,
    MetricsView,
    LogView,
    TimingView,
    SettingsView,
    RanksView,
    AttemptsView,
    ProbeView,
    PickerView,
)
