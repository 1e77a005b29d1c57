import pytest
from spiketail.monitor.snapshot import JobSnapshot
from spiketail.series import Summary
from spiketail.tui.model.ranking import ranked_names
from spiketail.tui.model.shorten import labels

VARYING = Summary(9, (1, 1.0), (9, 2.0), 1.0, 2.0, 0)
ONE_POINT = Summary(1, (9, 1.0), (9, 1.0), 1.0, 1.0, 0)


def test_results_come_before_speed_memory_timers_and_counters():
    order = ["loss", "val_loss", "aux_loss", "eval_accuracy", "temperature", "tokens_per_sec", "memory/active_mem"]
    order += ["lr (step)", "forward-compute", "consumed samples", "l2_norm/blocks.0.attn", "world"]
    series = {name: ONE_POINT if name in ("val_loss", "eval_accuracy", "world") else VARYING for name in order[::-1]}
    assert ranked_names(JobSnapshot(1, "job", (), series=series), []) == order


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
