"""What is kept of the lines that tell who a launch's processes are."""

from spiketail.detectors.state.failures import KEPT
from spiketail.detectors.state.processes import Processes
from spiketail.series import Event
from spiketail.series.events import Process


def kept(*lines):
    """The numbers of the lines that are kept, of those with these fields."""
    processes = Processes()
    for number, fields in enumerate(lines, 1):
        processes.add(Event("process", number, None, "", **fields))
    return [event.line for event in processes.events]


def test_a_line_that_tells_of_no_process_is_not_kept():
    assert kept({}, {"rank": 0}) == [2]


def test_a_greeting_that_is_repeated_is_kept_once():
    greeting = {"rank": 1, "host": "n0"}
    assert kept(greeting, greeting) == [2]


def test_each_heading_of_an_error_is_kept():
    heading = {"rank": 1, "process": Process(heads_error=True)}
    assert kept(heading, heading) == [1, 2]


def test_memory_is_bounded_however_many_processes_there_are():
    assert len(kept(*({"process": Process(pid=pid)} for pid in range(KEPT + 5)))) == KEPT
