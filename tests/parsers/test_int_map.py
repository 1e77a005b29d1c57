import numpy as np
from spiketail.parsers.scan.columns import IntMap


def test_each_key_is_made_once_from_its_first_place_and_keeps_its_value():
    rng, table, expected = np.random.default_rng(0), IntMap(), {}
    for round_number in range(20):  # the keys outgrow the table several times, and many share a slot
        keys = rng.integers(-3000, 3000, 500) << 20
        for place, key in enumerate(keys.tolist()):
            expected.setdefault(key, 1000 * round_number + place)
        values = table.get(keys, lambda places, base=1000 * round_number: base + places)
        assert values.tolist() == [expected[key] for key in keys.tolist()]
    assert len(table) == len(expected)
