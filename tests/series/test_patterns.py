import re

import pytest
from spiketail.series.patterns import lazy_regex, search_by_layout


def test_a_lazy_regex_is_compiled_only_when_it_is_used():
    broken = lazy_regex("(")
    with pytest.raises(re.error):
        broken.search("")
    assert lazy_regex(r"step (\d+)", re.IGNORECASE).search("at STEP 12")[1] == "12"


@pytest.mark.parametrize("padding", ["", "é" * 5000])
def test_texts_of_one_layout_each_give_their_own_digits(padding):
    pattern = re.compile(r"(?<=rank )\d+")
    texts = [f"{padding}pid 17, rank 35", f"{padding}pid 90, rank 42", f"{padding}pid 90, node 42"]
    assert [match and match[0] for match in (search_by_layout(pattern, text) for text in texts)] == ["35", "42", None]
