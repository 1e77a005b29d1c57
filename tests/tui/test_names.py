import pytest
from spiketail.tui.model.shorten import labels


@pytest.mark.parametrize(
    "names, short",
    [
        (["metrics/train/TokenAccuracy", "lr"], ["TokenAccuracy", "lr"]),
        (["eval_samples_per_second", "eval_steps_per_second"], ["eval_samples/s", "eval_steps/s"]),
        (["throughput per GPU (TFLOP/s/GPU)"], ["throughput per GPU"]),
        (["perf/max_memory_reserved"], ["max_memo_reserved"]),
        (["critic/rewards/mean", "critic/advantages/mean"], ["rewards/mean", "advantages/mean"]),
        (["policy_network/entropy", "value_network/entropy"], ["poli_netw/entropy", "value_netw/entropy"]),
        (["validation/accuracy_top5"], ["vali/accuracy_top5"]),
    ],
)
def test_long_names_keep_the_words_that_tell_them_apart(names, short):
    assert labels(names, 18) == short
