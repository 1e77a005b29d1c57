"""One line, and all that is read from it. Each rule of the analyser has a line that it takes, and one for each of its
conditions that it refuses.

A line's account gives its counters, its metrics and its flags. `key>loss` is a candidate for `loss`, with `?` after
a second choice. Where the text has several lines, the account is that of the last.
"""

import pytest
from spiketail.parsers.analyse.analyser import Analyser
from spiketail.parsers.catalogue import Catalogue
from spiketail.parsers.plan import CLOCK
from spiketail.parsers.scan.scanner import Scanner

ANALYSER = Analyser()
FLAGS = ("is_global", "validation", "loose", "assigned", "last_only", "banner", "wipe", "signatures", "step_rounding")


def label(metric):
    text = metric.name
    if (candidate := metric.candidate) and candidate.series != CLOCK:
        text = f"{candidate.key}>{candidate.series}{'?' * (candidate.tier < 0)}"
    return text + (f">{metric.timer.phase}" if metric.timer else "") + (" sticky" if metric.sticky else "")


def account(text):
    scan = Scanner(ANALYSER, Catalogue()).read(f"0\n{text}\n".encode(), 1, None, final=True)
    rows = scan.rows.where(scan.rows.lines == scan.next_line - 1)
    if not len(rows):
        return ""
    reading, values = rows.catalogue.readings[rows.readings[0]], iter(rows.values.tolist())
    metrics = [f"{label(metric)} {next(values):g}" for metric in reading.metrics]
    counters = [f"{counter.name.lower()} {next(values):g}" for counter, _ in reading.counters]
    kind = [f"[{reading.counter}]"] if reading.counter else []
    flags = [flag for flag in FLAGS if getattr(reading, flag)]
    return " | ".join(filter(None, (" ".join(kind + counters), ", ".join(metrics), " ".join(flags))))


WHAT_A_NAME_MEANS = [
    ("step 1 loss 2.5 micro_step 3", "[step] step 1 | loss>loss 2.5, micro_step 3"),
    ("loss 2.5 micro_step 3", "loss>loss 2.5, micro_step 3"),
    ("loss 2.5 ms/step 3", "loss>loss 2.5"),
    ("loss 2.5 | tokens a/step 3", "loss>loss 2.5"),
    ("loss 2.5, warmup step 3", "loss>loss 2.5"),
    ("loss 2.5, resumed at step 3", "[step] step 3 | loss>loss 2.5 | signatures"),
    ("loss 2.5 eval_steps=3", "loss>loss 2.5"),
    ("step 1 train_loss_step=2.5 val_loss_step=3.5", "[step] step 1 | train_loss_step>loss 2.5, val_loss_step 3.5"),
    ("step 1 entropy_loss=2.5", "[step] step 1 | entropy_loss 2.5"),
    ("step 1 cross_entropy_loss=2.5", "[step] step 1 | cross_entropy_loss>loss 2.5"),
    ("step 1 mlm_loss=2.5", "[step] step 1 | mlm_loss>loss? 2.5"),
    ("step 1 loss (mse): 2.5", "[step] step 1 | loss (mse)>loss? 2.5"),
    ("step 1 loss_mlm=2.5", "[step] step 1 | loss_mlm>loss? 2.5"),
    ("step 1 masked token loss=2.5", "[step] step 1 | masked token loss>loss? 2.5"),
    ("step 1 loss at this step: 2.5", "[step] step 1 | loss at this step>loss 2.5"),
    ("step 1 loss 2.5 decay_rate=0.5 decay=0.25", "[step] step 1 | loss>loss 2.5, decay_rate 0.5"),
    ("step 1 loss 2.5 step time (ms): 80", "[step] step 1 | loss>loss 2.5, step time (ms)>step_time 0.08"),
    ("step 1 loss 2.5 ms/step: 80", "[step] step 1 | loss>loss 2.5, ms/step>step_time 0.08"),
    ("step 1 loss 2.5 num/seen=3 num_seen=4", "[step] step 1 | loss>loss 2.5, num/seen 3"),
    ("step 1 loss 2.5 train_time=4.5", "[step] step 1 | loss>loss 2.5, train_time 4.5"),
    (
        "step 1 loss 2.5 data: 0.5 forward: 0.25 forward_ms: 20",
        "[step] step 1 | loss>loss 2.5, data>data 0.5, forward 0.25, forward_ms>forward 0.02",
    ),
    ("step 1 losses/value_loss=2.5", "[step] step 1 | losses/value_loss 2.5"),
    ("step 1 loss/value=2.5", "[step] step 1 | loss/value 2.5"),
    ("step 1 loss value: 2.5", "[step] step 1 | loss value>loss 2.5"),
]

COUNTERS = [
    ("[2/9] [40/500] loss 2.5", "[batch] step 40 total 500 epoch 2 epochs 9 | loss>loss 2.5, epoch 2"),
    ("epoch 2 [3/9] [40/500] loss 2.5", "[batch] step 3 total 9 epoch 2 | loss>loss 2.5, epoch 2"),
    ("[40/500] loss 2.5", "[batch] step 40 total 500 | loss>loss 2.5"),
    ("total_steps: 100 loss: 2.5", "[number] step 100 | loss>loss 2.5"),
    ("total_steps: 100 step: 5 loss: 2.5", "[step] step 5 total 100 | loss>loss 2.5"),
    ("Steps: 66 [3/66] loss 2.5", "[batch] step 3 total 66 | loss>loss 2.5"),
    ("Step: 66 [3/66] loss 2.5", "[step in epoch] step 66 | loss>loss 2.5"),
    ("i 5 acc 0.5", "acc 0.5, i 5 | loose"),
    ("batch no 5 loss 2.5", "[batch] step 5 | loss>loss 2.5"),
    ("step 1.500K loss 2.5", "[step] step 1500 | loss>loss 2.5 | step_rounding"),
    ("step 12K loss 2.5", "[step] step 12000 | loss>loss 2.5 | step_rounding"),
    ("step 0.5 loss 2.5", "step 0.5, loss>loss 2.5"),
    ("global_step 0.5 loss 2.5", "[step] step 0.5 | loss>loss 2.5 | is_global"),
    ("step 50ms loss 2.5", "step 50, loss>loss 2.5"),
    ("gpu 1 step 5 loss 2.5", "[step] step 5 rank 1 | loss>loss 2.5"),
    ("gpu 0.5 step 5 loss 2.5", "[step] step 5 | gpu 0.5, loss>loss 2.5"),
    ("step 5 gpu 1 loss 2.5", "[step] step 5 | loss>loss 2.5"),
    ("step 5 rank 1 loss 2.5", "[step] step 5 rank 1 | loss>loss 2.5"),
    ("step 5 loss 2.5 | 4.0 it/s", "[step] step 5 rate 4 | loss>loss 2.5, it/s 4"),
    ("step 5 loss 2.5 | reader: 4.0 it/s", "[step] step 5 | loss>loss 2.5, reader 4"),
    ("step 5 loss 2.5 acc 90% (9/10)", "[step] step 5 | loss>loss 2.5, acc 90"),
    ("loss 2.5 acc 90% (9/10)", "loss>loss 2.5, acc 90"),
    ("loss 2.5 acc 90% [9/10]", "[batch] step 9 total 10 | loss>loss 2.5, acc 90"),
    ("loss 2.5 acc 0.9 (9/10)", "loss>loss 2.5, acc 0.9"),
    ("acc 0.9 loss 2.5 (9/10)", "[batch] step 9 total 10 | acc 0.9, loss>loss 2.5"),
    ("loss 2.5 done: 90% (9/10)", "[batch] step 9 total 10 | loss>loss 2.5, done 90"),
    ("(9/10) loss 2.5 acc 90%", "[batch] step 9 total 10 | loss>loss 2.5, acc 90"),
    ("epoch 2 [40] loss 2.5", "[batch] step 40 epoch 2 | loss>loss 2.5, epoch 2"),
    ("epoch 2 (40) loss 2.5", "[epoch] epoch 2 | loss>loss 2.5, epoch 2"),
    ("epoch 2 loss 2.5 [40]", "[epoch] epoch 2 | loss>loss 2.5, epoch 2"),
    ("loss 2.5 [40]", "loss>loss 2.5"),
    ("[2, 40] loss 2.5", "[batch] step 40 epoch 2 | loss>loss 2.5, epoch 2"),
    ("loss 2.5 [2, 40]", "loss>loss 2.5"),
    ("Train: 2 [40/500] loss 2.5", "[batch] step 40 total 500 epoch 2 | loss>loss 2.5, epoch 2"),
    ("12: loss 2.5", "[number] step 12 rank 12 | loss>loss 2.5"),
    ("12: val loss 2.5", "rank 12 | val loss>val_loss 2.5 | validation"),
    ("12: INFO loss 2.5", "rank 12 | loss>loss 2.5"),
    ("[rank3]: loss 2.5", "rank 3 | loss>loss 2.5"),
    ("[rank3]: 12: loss 2.5", "rank 12 | loss>loss 2.5"),
    ("round 7 loss 2.5", "[number] step 7 | loss>loss 2.5"),
    ("samples 500 val loss 2.5", "samples 500, val loss>val_loss 2.5 | validation"),
    ("val batch 3/9 acc 0.5", "[batch of] step 3 total 9 | val_acc 0.5 | validation last_only"),
    ("val step 3/9 acc 0.5", "[step of] step 3 total 9 | val_acc 0.5 | validation"),
    ("val batch 3 acc 0.5", "[batch] step 3 | val_acc 0.5 | validation"),
    ("val global_step 30 [3/9] acc 0.5", "[step in epoch] step 30 | val_acc 0.5 | is_global validation"),
    ("train batch 3/9 acc 0.5", "[batch of] step 3 total 9 | acc 0.5"),
    ("10:00:07 step 5 loss 2.5", "[step] step 5 hour 10 minute 0 second 7 | loss>loss 2.5"),
    ("10:00:07 step 5 acc 0.5", "[step] step 5 | acc 0.5"),
    ("10:00:07 step 5 loss 2.5 dt 0.5", "[step] step 5 | loss>loss 2.5, dt>step_time 0.5"),
    (
        "3: 10:00:07 step 5 loss 2.5 dt 0.5",
        "[step] step 5 rank 3 hour 10 minute 0 second 7 | loss>loss 2.5, dt>step_time 0.5",
    ),
]

BARS = [
    (
        "Epochs:  10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5]",
        "[bar] step 5 total 50 epochs 50 rate 2 | loss>loss 2.5",
    ),
    ("Epochs: 5it [00:10,  2.0it/s, loss=2.5]", "[bar] step 5 rate 2 | loss>loss 2.5"),
    (
        "Epoch 3:  10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5]",
        "[bar] step 5 total 50 epoch 3 rate 2 | loss>loss 2.5, epoch 3",
    ),
    (
        "[3/9]:  10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5, step=7]",
        "[bar] step 5 total 50 epoch 3 epochs 9 rate 2 | loss>loss 2.5, step 7, epoch 3",
    ),
    (
        " 10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5, global_step=70]",
        "[step] step 70 rate 2 | loss>loss 2.5 | is_global",
    ),
    ("Validating Epoch 3:  10%|█  | 5/50 [00:10<01:00,  2.0it/s]", ""),
    (
        "Validating:  10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5]",
        "[bar] step 5 total 50 rate 2 | val_loss (bar) sticky 2.5 | validation last_only",
    ),
    (
        " 10%|█  | 5/50 [00:10<01:00,  2.0s/it, loss=2.5, val_loss=3.5]",
        "[bar] step 5 total 50 pace 2 | loss>loss 2.5, val_loss>val_loss sticky 3.5",
    ),
]

FIELDS = [
    ("step 1 loss 2.5 | entropy nan | kl 0.5", "[step] step 1 | loss>loss 2.5, entropy nan, kl 0.5"),
    ("step 1 loss 2.5 | number of nan iterations: 0", "[step] step 1 | loss>loss 2.5, number of nan iterations 0"),
    ("step 1 loss 2.5 | found nan here", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 | two words nan | kl 0.5", "[step] step 1 | loss>loss 2.5, kl 0.5"),
    ("step 1 loss 2.5 | odd: thing nan | kl 0.5", "[step] step 1 | loss>loss 2.5, kl 0.5"),
    ("thing nan | step 1 loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 | the loss nan and so on", "[step] step 1 | loss>loss nan"),
    ("step 1 loss 2.5 info", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 dt nanms", "[step] step 1 | loss>loss 2.5, dt>step_time nan"),
    ("step 1 loss 2.5, 3.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 [0.5, 0.25] ms", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 ids 11 12 13 14 15ms", "[step] step 1 | loss>loss 2.5, ids 11"),
    ("step 1 loss-2.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss -2.5", "[step] step 1 | loss>loss -2.5"),
    ("step 1 loss:-2.5", "[step] step 1 | loss>loss -2.5"),
    ('step 1 "a note" 3.5 loss 2.5', "[step] step 1 | loss>loss 2.5"),
    ("step=1 model=big loss=2.5", "[step] step 1 | loss>loss 2.5"),
    ("step=1, train loss=2.5", "[step] step 1 | train loss>loss 2.5"),
    ("9 steps, 2.5, loss: 1.5", "[number] step 9 | loss>loss 1.5"),
    ("step 1 loss 2.5, colour, 7", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 sum 5 * 8", "[step] step 1 | loss>loss 2.5"),
    ("noise: 0.0005", ""),
    ("noise: 12.25", ""),
    ("noise: 0.5125", "noise 0.5125 | loose"),
]

PHRASES = [
    ("step 1 loss/acc/f1: 2.5/0.5", "[step] step 1 | loss/acc/f1>loss? 2.5"),
    ("step 1 loss: 2.5/3.5", "[step] step 1 | loss>loss 2.5"),
    ('{"step": 1, "name": "acc", "value": 0.5, "loss": 2.5}', "[step] step 1 | acc 0.5, loss>loss 2.5"),
    ('{"step": 1, "name": "acc", "mean": 0.5, "value": 0.25}', "[step] step 1 | mean 0.5, value 0.25"),
    ("step 1 loss: train=2.5 val=3.5", "[step] step 1 | loss train>loss 2.5, loss val>val_loss 3.5"),
    ("step 1 loss: mlm=2.5", "[step] step 1 | mlm 2.5"),
    ("step 1 train=2.5 acc=0.5", "[step] step 1 | train>loss? 2.5, acc 0.5"),
    ("after 10 steps loss 2.5", "[step] step 10 | loss>loss 2.5"),
    ("after 10 steps: 2.5 loss", "[step] step 10 | loss>loss 2.5"),
    ("after 0.5 epochs loss 2.5", "loss>loss 2.5"),
    ("loss after 10 steps: 2.5", "[step] step 10 | loss>loss 2.5"),
    ("loss after 10 steps", "[step] step 10"),
    ("step 1: 2.5 loss, 0.5 apples", "[step] step 1 | loss>loss 2.5"),
    ("step 1: acc 2.5 loss, lr 0.5", "[step] step 1 | acc 2.5, lr>lr 0.5"),
    ("step 1 acc 0.5, 3 loss,", "[step] step 1 | acc 0.5"),
    ("step 1 acc 0.5, 2.5 loss 3.5", "[step] step 1 | acc 0.5, loss>loss 3.5"),
    ("loss at step 10: 2.5", "[step] step 10 | loss>loss 2.5"),
    ("loss at step 10 2.5", "[step] step 10 | loss>loss 2.5"),
    ("loss at step 10, acc: 0.5", "[step] step 10 | acc 0.5"),
    ("acc 0.5 loss at noon 10: 2.5", "acc 0.5 | loose"),
    ("colour at step 10: 2.5", "[step] step 10"),
    ("step 1 loss over 100 steps: 2.5", "[step] step 1 | loss (mean)>loss 2.5"),
    ("step 1 loss over 100 apples: 2.5", "[step] step 1 | apples 2.5"),
    ("step 1 loss per 0.5 steps: 2.5", "[step] step 1 | steps 2.5"),
    ("step 1 loss 2.5 val 0.5", "[step] step 1 | loss>loss 2.5, val>val_loss? 0.5"),
    ("step 1 train loss 2.5 val 3.5", "[step] step 1 | train loss>loss 2.5, loss val>val_loss 3.5"),
    ("step 1 train loss 2.5 val 35%", "[step] step 1 | train loss>loss 2.5, val 35"),
    ("step 1 train loss 2.5 noise 3.5", "[step] step 1 | train loss>loss 2.5, noise 3.5"),
    ("step 1 train 2.5 val 3.5 acc 0.5", "[step] step 1 | train>loss? 2.5, val>val_loss? 3.5, val_acc 0.5"),
]

NAMES_AND_PHASES = [
    (
        "step 1 | train loss 2.5 | val | loss 3.5 | acc 0.5 | seen 7 | lr 0.1",
        "[step] step 1 | train loss>loss 2.5, loss>val_loss 3.5, val_acc 0.5, seen 7, lr>lr 0.1",
    ),
    (
        "val step 1 | loss 3.5 | seen 7 | lr 0.1 | time 0.5",
        "[step] step 1 | loss>val_loss 3.5, val_seen 7, lr>lr 0.1, val_time 0.5 | validation",
    ),
    ("step 1 loss 2.5 val_lr 0.1", "[step] step 1 | loss>loss 2.5, val_lr 0.1"),
    ("epoch 1 loss 2.5 time 30.5", "[epoch] epoch 1 | loss>loss 2.5, time 30.5, epoch 1"),
    ("epoch 1 loss 2.5 step_time 0.5", "[epoch] epoch 1 | loss>loss 2.5, step_time>step_time 0.5, epoch 1"),
    ("step 1 loss 2.5 time 3min", "[step] step 1 | loss>loss 2.5, time 3"),
    ("step 1 loss 2.5 | 250 ms", "[step] step 1 | loss>loss 2.5, time>step_time 0.25"),
    ("step 1 acc 0.5 | 250 ms", "[step] step 1 | acc 0.5"),
    ("epoch 1 loss 2.5 | 250 ms", "[epoch] epoch 1 | loss>loss 2.5, epoch 1"),
    ("step 1 loss 2.5 | 3 s", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 | 900 tok/s | 3/s", "[step] step 1 | loss>loss 2.5, tok/s 900"),
    ("val epoch 1 step 3 loss 3.5", "[step] step 3 epoch 1 | loss>val_loss? 3.5 | validation"),
    ("val epoch 1 step 3 val_loss 3.5", "[step] step 3 epoch 1 | val_loss>val_loss 3.5 | validation"),
    ("val epoch 1 global_step 3 loss 3.5", "[step] step 3 epoch 1 | loss>val_loss 3.5 | is_global validation"),
    ("val step 3 loss 3.5", "[step] step 3 | loss>val_loss 3.5 | validation"),
    ("val epoch 1 loss 3.5", "[epoch] epoch 1 | loss>val_loss 3.5 | validation"),
    ("epoch 1 step 3 loss 2.5 val | loss 3.5", "[step] step 3 epoch 1 | loss>loss 2.5, loss>val_loss 3.5, epoch 1"),
    ("Val: [9/9] loss 3.5 (3.25)", "[batch] step 9 total 9 | loss>val_loss? 3.25 | validation last_only"),
    ("Val: [9/9] loss 3.5", "[batch] step 9 total 9 | loss>val_loss? 3.5 | validation last_only"),
    ("Val: [9/9] val_loss 3.5", "[batch] step 9 total 9 | val_loss>val_loss? 3.5 | validation last_only"),
    ("step 1 loss 2.5 best: lr 0.5 best: acc 0.5", "[step] step 1 | loss>loss 2.5, acc 0.5"),
    ("step 1 acc 0.5 the loss fell by 2.5", "[step] step 1 | acc 0.5"),
    ("step 1 acc 0.5 loss over 25", "[step] step 1 | acc 0.5"),
]

REPORTS_SETTINGS_AND_SENTENCES = [
    ("  loss: 2.5", "loss>loss 2.5 | assigned"),
    ("  loss: 2.5 acc: 0.5", "loss>loss 2.5, acc 0.5"),
    ("  acc: 0.5", "acc 0.5 | loose"),
    ("  step 1 loss: 2.5", "[step] step 1 | loss>loss 2.5"),
    ("loss: 2.5", "loss>loss 2.5"),
    ("step 1 loss 2.5 batch_size 8 seed 1 workers 4", "[step] step 1 | loss>loss 2.5"),
    ("loss 2.5 batch_size 8 seed 1 workers 4", ""),
    ("step 1 acc 0.5 batch_size 8 seed 1 workers 4", ""),
    ("step 1 loss 2.5 batch_size 8 seed 1 workers 4 gpus 2 nodes 1", ""),
    ("step 1 lr 0.5", "[step] step 1 | lr>lr 0.5"),
    ("step 1 lr 0.5 seed 1", "[step] step 1 | lr>lr 0.5"),
    ("step 1 acc 0.5 seed 1", "[step] step 1 | acc 0.5"),
    ("step 1 NGPU=8.5 SEQ=2.5", ""),
    ("step 1 how is the loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 tick 3.5 kimg 50.5", "[step] step 1 | tick 3.5, kimg 50.5"),
    ("step 1 tick 3.5", "[step] step 1"),
    ("step 1 (so on) tick 3.5 kimg 50.5", "[step] step 1"),
    ("step 1 tick: 3.5", "[step] step 1 | tick 3.5"),
    ("step 1 tick: 3", "[step] step 1"),
    ("step 1 fps: 3", "[step] step 1 | fps 3"),
    ("fps 500", ""),
    ("fps 500 lr 0.5", "fps 500, lr>lr 0.5 | loose"),
    ("size: 7 seen: 8 lr: 0.5", "seen 8, lr>lr 0.5 | loose"),
    ("seen: 8 time: 3", "seen 8, time>step_time 3 | loose"),
    ("seen: 8 wait time: 3", ""),
    ("Games/iteration: 100", ""),
    ("games played/iteration: 100", ""),
    ("noise: 0.5125GB", ""),
    ("# loss 2.5125", ""),
    ("# step 1 loss 2.5", ""),
    ("# step 1 loss 2.5125", "[step] step 1 | loss>loss 2.5125"),
    ("  max_steps = 500", "signatures"),
    ("step 1 loss 2.5 max_steps = 500", "[step] step 1 total 500 | loss>loss 2.5"),
    ("step 1 loss 2.5step 2 loss 2.25", "[step] step 2 | loss>loss 2.25"),
    ("step 1 loss 2.5 | step 2 acc 0.5", "[step] step 1 | loss>loss 2.5, acc 0.5"),
    ("step 1 loss 2.5 gradstep x", "[step] step 1 | loss>loss 2.5"),
    ("Fold 2/5", "banner"),
    ("Fold 2/5 is next", ""),
    ("step: nan, loss: 2.5", "loss>loss 2.5"),
    ("step 1 loss 2.5 ms_time: 80", "[step] step 1 | loss>loss 2.5, ms_time 80"),
    ("step 1 loss 2.5 sizes 1 400 x", "[step] step 1 | loss>loss 2.5, sizes 1"),
    ("step 1 loss: 2 shards: 2,31 x", "[step] step 1 | loss>loss 2, shards 2"),
    ("step 1 | one two three four | tick: 3.5", ""),
    ("step 1 loss 2.5 timestep 2 noise 0.5", "[step] step 1 | loss>loss 2.5, noise 0.5, timestep 2"),
    ("Epochs: 9, acc: 0.5", "[epoch] epoch 9 | acc 0.5"),
    ("step 1 x=big train loss: 2.5", "[step] step 1 | train loss>loss 2.5"),
    ("val step 1 | valacc: 0.5 | value: 0.25", "[step] step 1 | valacc 0.5, val_value 0.25 | validation"),
    ("step 1 val loss-2.5", "[step] step 1 | val loss>val_loss 2.5 | validation"),
    ("saved as model-loss-2.5 at step 1", "[step] step 1 | signatures"),
    ("Epochs: 9, seed: 1, lr: 0.5", "signatures"),
    ("Epochs: 9, lr: 0.5", "signatures"),
    ("step 1 CE=0.5125 KL=0.25", "[step] step 1 | CE 0.5125, KL 0.25"),
    ("step 1 loss 2.5125 batch_size 8 seed 1 workers 4 gpus 2 nodes 1", "[step] step 1 | loss>loss 2.5125"),
    ("loss 2.5125 batch_size 8 seed 1 workers 4", ""),
    ("step 1 loss 2.5 | wall time | two words nan | kl 0.5", "[step] step 1 | loss>loss 2.5, kl 0.5"),
    ("step 1 loss 2.5, two words nan, kl 0.5", "[step] step 1 | loss>loss 2.5, kl 0.5"),
    ("val global_step 30/90 [3/9] acc 0.5", "[step of in epoch] step 30 total 90 | val_acc 0.5 | is_global validation"),
    ("val batch 3 total_steps 9 acc 0.5", "[batch] step 3 total 9 | val_acc 0.5 | validation"),
    ("val batch 3 loss 3.5", "[batch] step 3 | loss>val_loss 3.5 | validation"),
    ("loss 2.5 step: 0.5", "loss>loss 2.5, step 0.5"),
    ("timestep 0.5 loss 2.5", "timestep 0.5, loss>loss 2.5"),
    ("loss 2.5 | 2 | 40/500", "[batch] step 40 total 500 | loss>loss 2.5"),
    ("[0.5, 0.25] step 1 loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 acc 0.5 loss of the batch 2.5", "[step] step 1 | acc 0.5, loss of the batch>loss 2.5"),
    ("step 1 acc 0.5 total time 2.5", "[step] step 1 | acc 0.5, total time 2.5"),
    (
        "step 1 acc 0.5 mlm head loss 2.5 | the cost of 3.5",
        "[step] step 1 | acc 0.5, mlm head loss>loss? 2.5, the cost 3.5",
    ),
    ("step 1 acc 0.5 running loss train 2.5", "[step] step 1 | acc 0.5, running loss train>loss 2.5"),
    ("step 1 | so on | tick 3.5 kimg 50.5", "[step] step 1"),
    ("step 1 FPS=500", "[step] step 1 | FPS 500"),
    ("step 1 AUC=0.5", "[step] step 1 | AUC 0.5"),
    ("loss: 2.5, tick: 3", "loss>loss 2.5, tick 3"),
    ("mlm_loss: 2", "mlm_loss 2"),
    ("loss 2.5 after 10 apples", "loss>loss 2.5"),
    ("Eval on c4: loss 3.5 lr 0.1", "loss c4>val_loss 3.5, lr>lr 0.1 | validation"),
    ("0/9 2G x\nstep 1 loss: 2.5 - loss: 1.5 ms/step - x", "[step] step 1 | loss>loss 2.5"),
    (
        "Epoch 1:  10%|█  | 5/50 [00:10<01:00,  2.0it/s, v_num=1, loss=2.5, lr=0.5]",
        "[bar] step 5 total 50 epoch 1 rate 2 | loss>loss sticky 2.5, lr>lr 0.5, epoch 1",
    ),
    ("v_num=1 step 5 loss=2.5", "[step] step 5 | loss>loss 2.5"),
    (
        " 5/50 [=====>....] - ETA: 1s - loss: 2.5 - val_loss: 3.5",
        "[bar] step 5 total 50 | loss>loss 2.5, val_loss>val_loss 3.5, loss (epoch so far) 2.5",
    ),
    (" - 5s - loss: 2.5", "loss>loss 2.5"),
    ("step 1 loss 2.5 | step 2 loss 2.25", "[step] step 1 | loss>loss 2.5"),
    ("[prompt] hi\nStep 5:", ""),
    ("[prompt] hi\nStep 5", "[step] step 5"),
]

PREFIXES = [
    ("10:00:07,250 step 5 loss 2.5", "[step] step 5 hour 10 minute 0 second 7 millisecond 250 | loss>loss 2.5"),
    ("2026-03-01 10:00:07 step 5 loss 2.5", "[step] step 5 hour 10 minute 0 second 7 | loss>loss 2.5"),
    ("acc: 0.5 f1: 0.25 auc: 0.75 on 2026-03-01 10:00:07", "acc 0.5, f1 0.25, auc 0.75 | loose"),
    ("acc: 0.5 f1: 0.25 auc: 0.75 INFO", "acc 0.5, f1 0.25, auc 0.75 | loose"),
    ("12 34 56 78 INFO acc: 0.5", "acc 0.5 | loose"),
    ("- - - - INFO acc: 0.5", "acc 0.5 | loose"),
    ("loss 2.5 INFO acc 0.5", "loss>loss 2.5, INFO acc 0.5"),
    ("INFO acc:12] loss 2.5", "loss>loss 2.5"),
    ("acc:12] loss 2.5", "acc 12, loss>loss 2.5"),
    ("my.module - acc: 0.5", "acc 0.5 | loose"),
    ("10:00:07 10:00:08 acc: 0.5", "acc 0.5 | loose"),
    ("Episode 7, Steps: 83, Reward: 12.5", "[episode] step 7 | Reward 12.5"),
    ("Episode 7, total timesteps: 830, Reward: 12.5", "[timesteps] step 830 | Reward 12.5, Episode 7 | is_global"),
    (
        "Test set: Average loss: 2.5, Accuracy: 2789/10000 (28%)",
        "test average loss>val_loss? 2.5, test_Accuracy 28 | validation",
    ),
    ("step 1 loss 2.5 seen: 27/100 (27%)", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 acc: 27/100 [27%]", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 acc: 27 (28%)", "[step] step 1 | loss>loss 2.5, acc 27"),
    ("step 1 loss 2.5 acc: 27/100 (28)", "[step] step 1 | loss>loss 2.5"),
    ("step 1 loss 2.5 acc: 27/100 (top 28%)", "[step] step 1 | loss>loss 2.5, top 28"),
    ("step 1 loss 2.5 (train), 3.5 (dev)", "[step] step 1 | train loss>loss 2.5, dev loss>val_loss 3.5"),
    ("step 1 loss 2.5 (mean), 3.5 (dev)", "[step] step 1 | loss>loss 2.5, dev loss>val_loss 3.5"),
    ("step 1 (val), loss 2.5", "[step] step 1 | loss>val_loss 2.5 | validation"),
    ("step 1 loss 2.5 (val 3.5)", "[step] step 1 | loss>loss 2.5, loss val>val_loss 3.5"),
    ("step 1 [G] loss: 2.5 [D] loss: 3.5", "[step] step 1 | G loss 2.5, D loss 3.5"),
    ("step 1 [G] loss: 2.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 [G] loss: 2.5, loss: 3.5", "[step] step 1 | loss>loss 2.5"),
    ("step 1 3D loss: 2.5 rgb loss: 0.5", "[step] step 1 | 3D loss 2.5, rgb loss 0.5"),
    ("step 1 loss 2.5 took 5d", "[step] step 1 | loss>loss 2.5, took 5"),
    ("step 1 loss 2.5 took 2s", "[step] step 1 | loss>loss 2.5, took 2"),
    ("[Diff-Val] step 1 loss 2.5", "[step] step 1 | loss>val_loss 2.5 | validation"),
    ("[train_val] step 1 loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("[test_run] step 1 loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("data/val/ | step 1 loss 2.5", "[step] step 1 | loss>loss 2.5"),
    ("Final loss: 2.5", ""),
    ("Final test loss: 2.5", "Final test loss 2.5 | validation"),
    ("loss heads: 3", ""),
    ("loss heads: 3.5", "loss heads 3.5"),
    (
        "val epoch 1 | val loss 3.5 | loss 2.5",
        "[epoch] epoch 1 | val loss>val_loss 3.5, loss>val_loss 2.5 | validation",
    ),
    (
        "epoch 1 | loss 1.5 | val loss 3.5 | loss 2.5",
        "[epoch] epoch 1 | loss>loss 1.5, val loss>val_loss 3.5, loss>val_loss 2.5, epoch 1",
    ),
    ("epoch 1 | val acc 0.5 | loss 2.5", "[epoch] epoch 1 | val acc 0.5, loss>val_loss 2.5 | validation"),
    (
        "epoch 1 | val total loss 3.5 | loss 2.5",
        "[epoch] epoch 1 | val total loss>val_loss 3.5, loss>val_loss 2.5 | validation",
    ),
    ("step 1 t_loss 2.5 t_acc 0.5", "[step] step 1 | t_loss>loss? 2.5, t_acc 0.5"),
    ("step 1 loss 2.5 acc: 27/100 (28 s)", "[step] step 1 | loss>loss 2.5"),
]

HEADERS_AND_THEIR_ROWS = [
    ("step acc\n1 0.5", "[step] step 1 | acc 0.5"),
    ("acc f1\n0.5 0.25", ""),
    ("the acc\n1 0.5", ""),
    ("step epoch\n1 2", ""),
    ("we take one step and print the acc of it\n1 2 3 4 5 6 7 8 9 10", ""),
    ("step  train loss\n1  2.5", "[step] step 1 | train loss>loss 2.5"),
    ("step  loss lr\n1  2.5 0.5", "[step] step 1 | loss>loss 2.5, lr>lr 0.5"),
    ("epoch train loss\n1 2 2.5", "[epoch] epoch 1 | loss>loss 2.5, epoch 1"),
    ("if,loss\n1,2.5", "[number] step 1 | loss>loss 2.5"),
    ("loss\n2.5", "loss>loss 2.5"),
    ("step\n1", ""),
    ("steppe,note\n1,2.5", ""),
    ("step,note\n1,2.5", "[step] step 1 | note 2.5"),
    ("step,loss...\n1,2.5", ""),
    ("step,loss\n1,oops", "[step] step 1"),
    ("step loss acc\n1 oops 0.5", ""),
    ("step loss note\n1 2.5 fine", "[step] step 1 | loss>loss 2.5"),
    ("step,a,b,c,loss\n1,w,x,y,2.5", "[step] step 1 | loss>loss 2.5"),
    ("step | a | b | c | loss\n1 | w | x | y | 2.5", ""),
    ("step,loss\n1,2.5,7", ""),
    ("step;loss;tokens\n1,400;2,345;4,096", "[step] step 1400 | loss>loss 2.345, tokens 4.096"),
    ("step\tloss\ttokens\n1\t2,345\t4,09", "[step] step 1 | loss>loss 2.345, tokens 4.09"),
    ("step,value\n1,2.5", "[step] step 1 | value 2.5"),
    ("step,name,value,rank\n1,acc,2.5,0", "[step] step 1 rank 0 | acc 2.5"),
    ("step,loss\nValidation:\n1,2.5", "[step] step 1 | loss>loss 2.5"),
    ("Validation:\nstep 5 loss 2.5", "[step] step 5 | loss>loss 2.5"),
    ("Epoch Train Loss Time (s)\n1 2.5 12.5", "[epoch] epoch 1 | train loss>loss 2.5, Time (s) 12.5, epoch 1"),
    (
        "Epoch  my loss  Time\n1 / 20  2.5 *  0.5   s",
        "[epoch] epoch 1 epochs 20 | my loss>loss? 2.5, Time 0.5, epoch 1",
    ),
    ("Epoch  Loss  Note\n1  2.5", "[epoch] epoch 1 | loss>loss 2.5, epoch 1"),
    ("Epoch  Loss  Acc\n1  2.5", ""),
    ("Epoch  Loss\n1  2.5  <- best", "[epoch] epoch 1 | loss>loss 2.5, epoch 1"),
    ("Epoch | Loss\n1   2.5*", "[epoch] epoch 1 | loss>loss 2.5, epoch 1"),
    ("Epoch\tLoss\t\tAcc\n1\t2.5\t0.5", "[epoch] epoch 1 | loss>loss 2.5, Acc 0.5, epoch 1"),
    ("step\tloss\tacc\n1\t2.5", "[step] step 1 | loss>loss 2.5"),
    ("loss  acc\nval  2.5  0.5", "loss>val_loss 2.5, val_acc 0.5 | validation"),
    ("loss  acc\nresnet  2.5  0.5", ""),
    ("step,,loss,acc\n1,,2.5", "[step] step 1 | loss>loss 2.5"),
    ("loss notes\n2.5 3", ""),
    ("loss acc\n2.5 0.5", "loss>loss 2.5, acc 0.5"),
    ("we take a step and then print the loss\n1 2 3 4 5 6 7 8 2.5", ""),
    ("step,the total loss\n1,2.5", "[step] step 1 | the total loss>loss 2.5"),
    ("step,loss_mse\n1,2.5", "[step] step 1 | loss_mse 2.5"),
    ("step\tloss\tseen\n1\t2.5\t4,096", "[step] step 1 | loss>loss 2.5, seen 4096"),
    ("Validation:  10%|█  | 5/50 [00:10<01:00,  2.0it/s]\nloss 2.5", "loss>loss 2.5"),
    ("Validation:\n 10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5]", "[bar] step 5 total 50 rate 2 | loss>loss 2.5"),
    ("step,loss\n 10%|█  | 5/50 [00:10<01:00,  2.0it/s, loss=2.5]", "[bar] step 5 total 50 rate 2 | loss>loss 2.5"),
    ("val loss: 3.5 ...\nloss 2.5", "loss>loss 2.5"),
    ("| step | loss |\n| lr | 0.5 |\n| 1 | 2.5 |", "[step] step 1 | loss>loss 2.5"),
    ("| loss | 2.5 |", "loss>loss 2.5"),
    ("[prompt] hi\nstep 5 x: 3.5", ""),
    ("[prompt] hi\nacc 0.5 lr 3", ""),
    ("          \t x", ""),
    ("            ", "wipe"),
    ("   ", ""),
]
CASES = (
    WHAT_A_NAME_MEANS
    + COUNTERS
    + BARS
    + FIELDS
    + PHRASES
    + NAMES_AND_PHASES
    + REPORTS_SETTINGS_AND_SENTENCES
    + PREFIXES
    + HEADERS_AND_THEIR_ROWS
)


@pytest.mark.parametrize("text, expected", CASES, ids=[text for text, _ in CASES])
def test_line(text, expected):
    assert account(text) == expected
