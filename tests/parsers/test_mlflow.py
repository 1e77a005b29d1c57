import pytest
from decoding import parse_files, read_files
from spiketail.parsers.binary.decoder import DAMAGED

METRICS = "mlruns/1/" + "ab12" * 8 + "/metrics/"


@pytest.mark.parametrize("size", [1, 1000])
def test_a_metric_file(size):
    data = b"1772359200000 2.5 10\r\n\n1772359202000 nan 20 my data 1c16\n1772359204000 1.5 3"
    parsed = parse_files(data, path=METRICS + "train/loss", size=size)
    assert (parsed.series["loss"], parsed.facts.format, parsed.facts.notes) == ([(10, 2.5), (20, "nan")], "mlflow", ())


def test_its_times():
    [batch] = read_files(b"1772359200500 0.5 1\n", path=METRICS + "val_acc")
    assert (list(batch.series), batch.last_time.time.isoformat()) == (["val_acc"], "2026-03-01T10:00:00.500000+00:00")


def test_values_logged_with_no_step_are_counted():
    assert parse_files(b"1 3 0\n2 2 0\n3 1\n", path=METRICS + "score").series == {"score": [(0, 3), (1, 2), (2, 1)]}


def test_a_damaged_line_costs_only_itself():
    parsed = parse_files(b"1 3 1\nrubbish\n3 1 3\n", path=METRICS + "score")
    assert (parsed.series, parsed.facts.notes) == ({"score": [(1, 3), (3, 1)]}, (DAMAGED,))


def test_a_metric_may_be_named_like_a_flight_recorders_dump():
    assert parse_files(b"1 2.5 10\n", path=METRICS + "trace_3").series == {"trace_3": [(10, 2.5)]}
