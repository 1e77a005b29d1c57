"""Ways of printing a loss that need more than "name: value". In a template, $e is the epoch, $s the step,
$x the training loss and $v the validation loss."""

from string import Template

import pytest
from parsing import parse, tqdm
from spiketail.parsers import Parser, catalogue
from spiketail.parsers.analyse.analyser import Analyser
from spiketail.parsers.plan import is_numbered_by_label

LOSSES = [2.3125, 1.875, 1.4375]
VAL_LOSSES = [2.5625, 2.0625, 1.6875]


def read(template, header=""):
    reports = enumerate(zip(LOSSES, VAL_LOSSES, strict=True), 1)
    lines = [Template(template).substitute(e=e, s=100 * e, x=x, v=v) for e, (x, v) in reports]
    return parse("".join(line + "\n" for line in (header, *lines) if line))


def by_step(values):
    return list(zip([100, 200, 300], values, strict=True))


@pytest.mark.parametrize(
    "template",
    [
        # Other names for the loss
        "Epoch 0 Update $s Cost $x",
        "Cost after iteration $s: $x",
        "step $s objective value: $x",
        "[epoch: 1/20, iter: $s/900] total: $x",
        "it=$s L=$x",
        "[$s/900] L_total: $x L_rec: 0.5",
        "iter $s masked_lm_loss: $x",
        "iter $s loss_mse: $x",
        "iter $s loss[avg]: $x",
        "iter $s, loss: [corners: $x], lr: 0.5",
        "Schritt: $s, Verlust: $x",
        "训练次数：$s，Loss：$x",
        # Sentences
        "Step $s, avg loss so far is $x",
        "At step $s we get a loss of $x",
        "Trained for $s steps, current loss $x",
        "This is the $s iteration, loss is $x",
        "the ${s}th step loss: $x",
        "iter $s the loss of this batch is $x",
        "After $s training step(s), loss on training batch is $x.",
        "iter $s Training loss per 100 training steps: $x",
        "iter $s loss: cur=$x avg=9.5",
        "step $s: $x loss, 0.5 acc",
        # Other names for the step
        "global_steps: $s loss: $x",
        "train_steps: $s loss: $x",
        "n_iter: $s loss: $x",
        "step_idx=$s loss=$x",
        "Batch no. $s loss $x",
        "epoch 1 i $s loss $x",
        "total_steps: $s loss: $x",
        "Round $s, Average loss $x",
        "$s: loss=$x",
        "#$s loss: $x",
        # Counters that are glued to something
        "E1 B$s loss $x",
        "ep1 it$s loss=$x",
        "step_$s loss: $x",
        "Epoch 1-$s: loss $x",
        "Epoch 1:$s/900 loss $x",
        "Epoch[1] Batch [0-$s]\tloss=$x",
        "0-epoch ($s/9000): total loss $x",
        "Epoch[1/10][$s] loss $x",
        "[1][$s] loss $x",
        "[1:$s] loss $x",
        "10:00:00 | INFO | fit.py:main:21 | [1, $s] loss: $x",
        "step $s lr 0.5\nloss: $x",
        "(1, $s) loss $x",
        "e:1 b:$s loss:$x",
        "epoch/iter: 1/$s loss: $x",
        "Epoch 1, Sample $s/900, loss $x",
        "Loss (step $s): $x",
        "Iteration #: $s -- Loss -- $x",
        "step $s **Loss**: $x",
        "step $s | CE: $x | acc 0.5",
        "step ${s}loss: $x",
        # Separators and wrappers
        "step,$s,loss,$x",
        "('step', $s, 'loss', $x)",
        "step | $s | loss | $x",
        "Step - $s, Loss - $x",
        "*** Step $s *** Loss: $x ***",
        "# Step $s loss $x",
        "step <$s> loss <$x>",
        "step $s loss.item(): $x",
        "step $s loss: <tf.Tensor: shape=(), dtype=float32, numpy=$x>",
        "step $s loss: Tensor(shape=[1], dtype=float32, place=CPUPlace, stop_gradient=False, [$x])",
        "step $s loss/acc: $x/0.5",
        "step $s Loss(total/cls/box): $x/0.5/0.25",
        "step=$s model=resnet loss=$x aux=0.5",
        "| step $s | loss $x |",
        # Other text on the line
        "iter $s || Loss: $x || /usr/lib/torch/tensor.py:44: UserWarning: a mask that is not of the same shape as its "
        "tensor is deprecated, and will be an error in a later release of this library",
        '{"level": "INFO", "message": "step $s loss $x"}',
        '{"step": $s, "completion": "Try step 1, loss: 300", "message": "loss: 9", "loss": $x}',
        '{"step": $s, "loss": $x, "losses": [0.5, 0.25]}',
        " [===>....]  Step: 50ms | Tot: 1s20ms | Loss: $x | Acc: 50.000% (64/128) $s/400",
        "Loss: $x:  10%|█  | $s/900 [00:10<01:00,  2.0it/s]",
        # Several lines
        '{\n  "loss": $x,\n  "step": $s\n}',
        "{'loss': $x,\n 'lr': 0.001,\n 'step': $s}",
        "(Worker pid=7) {'loss': $x,\n(Worker pid=7)  'step': $s}",
        "------\n| TimestepsSoFar | $s |\n| loss | $x |\n------",
        "------\r\n| loss | $x |\r\n| env | Cart Pole |\r\n| total timesteps | $s |\r\n------",
        "[GPU0] step $s loss $x\n[GPU1] step $s loss 9.5",
    ],
)
def test_losses_at_their_steps(template):
    assert read(template).series["loss"] == by_step(LOSSES)


@pytest.mark.parametrize(
    "template",
    [
        "Epoch: 000$e cost= $x",
        "Epoch$e loss:$x",
        "ep$e | total=$x",
        "^[[A^[[BEpoch $e loss: $x",
        "Epoch $e. Loss: $x",
        "Ep.$e loss $x",
        "E$e loss$x",
        "Epoch ==> $e, loss ≈ $x",
        "Epoch $e loss per sample $x",
        "epoch_${e}_loss: $x",
        "Epoch No.$e loss: $x",
        "E  $e/500 | Loss:$x",
        "第$e轮 损失: $x",
        "Época $e, pérdida: $x",
        "Epoch $e finished with loss $x",
        "loss of epoch $e is $x",
        "Loss for epoch $e = $x",
    ],
)
def test_losses_at_their_epochs(template):
    parsed = read(template)
    assert (parsed.series["loss"], parsed.facts.axis) == (list(enumerate(LOSSES, 1)), "epoch")


@pytest.mark.parametrize(
    "template",
    [
        "Epoch $e t_loss: $x v_loss: $v",
        "Loss epoch $e | train $x | test $v",
        "Train loss epoch $e: $x\nVal loss epoch $e: $v",
        "Epoch $e loss epoch $x\nEpoch $e val loss $v",
        "Loss epoch 7 | Epoch $e | loss $x | val loss $v",
        "Epoch $e train-loss, overall: $x\nEpoch $e val-loss, overall: $v",
        "Epoch $e training loss, total: $x\nEpoch $e validation loss, total: $v",
        "Epoch $e Loss: $x/$v (train/val)",
        "Epoch $e Train loss/acc: $x/0.5 Val loss/acc: $v/0.25",
        "Epoch $e Train Loss: $x | Val: $v",
        "Epoch $e: loss on training set: $x, loss on validation set: $v",
        "Epoch $e: loss $x, held-out loss $v",
        "Epoch $e: train-> loss $x val-> loss $v",
        "Epoch $e Loss $x Val Loss $v *",
        "Epoch $e trained with loss: $x\nEpoch $e evaluated with loss: $v",
        "Train-Epoch $e loss $x\nTest-Epoch $e loss $v",
        "Epoch $e loss $x\nEpoch $e Validation. Loss: $v",
        "Epoch $e loss $x\n---Validation--- loss: $v",
        "Epoch $e loss $x\nEpoch $e loss $v on the validation set",
        "Epoch $e [训练] loss: $x\nEpoch $e [验证] loss: $v\n发现最优模型 (Epoch $e) | 验证集损失: 9.5",
        "Epoch $e loss: $x (train) / $v (val)",
        "Epoch $e - Val Loss: $v - Loss: $x",
        "Epoch $e | Loss $x | VLoss $v | VAcc 0.5",
        "Epoch $e | Tr Loss $x | Te Loss $v",
        "Epoch $e TRAINLOSS:$x VALLOSS:$v",
        "Epoch $e losstrain:$x lossval:$v",
        "Epoch $e Traning Loss: $x Validaton Loss: $v",
        "train_epoch $e loss $x\nval_epoch $e loss $v",
        "Epoch $e loss $x (train)\nEpoch $e loss $v (val)",
        "Epoch $e Loss $x\nval_metrics: {'loss': $v}",
        "Epoch $e Loss $x\nStart validation\nLoss: $v",
        "Epoch $e Loss $x\nValidation results:\n\n  Samples: 500\n  Accuracy: 0.5\n  Loss: $v",
        "Epoch $e Loss $x\nVal loss: $v\nSaved the best model at epoch 1 with val loss 9.5",
        "Best so far | Epoch $e | train loss $x | val loss $v",
        "Epoch $e Loss $x\n * Acc@1 50.5 Acc@5 70.5 loss $v",
    ],
)
def test_training_and_validation(template):
    parsed = read(template)
    assert (parsed.values("loss"), parsed.values("val_loss")) == (LOSSES, VAL_LOSSES)


@pytest.mark.parametrize(
    "template, other",
    [
        ("[Valid] loss: $v\n[Test] loss: 9.5$e", "test_loss"),
        ("Validation:\n  loss: $v\nTest:\n  loss: 9.5$e", "test_loss"),
        ("Eval on wiki: loss $v\nEval on c4: loss 9.5$e", "val_loss [c4]"),
        ("Val [wiki] loss: $v\nVal [c4] loss: 9.5$e", "val_loss [c4]"),
        ("[set1] val loss: $v\n[set2] val loss: 9.5$e", "val loss [set2]"),
        ("val dataset=wiki loss=$v\nval dataset=c4 loss=9.5$e", "val_loss [c4]"),
        (
            " validation-0 loss at iteration $s | lm loss value: $v |\n"
            " validation-1 loss at iteration $s | lm loss value: 9.5$e |",
            "val_lm loss value [1]",
        ),
    ],
)
def test_each_validation_set_has_a_curve_of_its_own(template, other):
    parsed = read("step $s loss $x\n" + template)
    assert (parsed.values("val_loss"), parsed.values(other)) == (VAL_LOSSES, [9.51, 9.52, 9.53])


@pytest.mark.parametrize("label", ["Eval on epoch $e:", "Eval on the test set:", "Val [best]", "Val (loss)"])
def test_other_words_after_a_phase_name_no_set(label):
    parsed = read(f"step $s loss $x\n{label} acc 0.5$e")
    assert [name for name in parsed.series if "[" in name] == []


@pytest.mark.parametrize(
    "template, names",
    [
        ("step $s loss $x cost 9.5", {"loss", "cost"}),
        ("step $s cost 12.5s", {"cost"}),
        ("step $s cost: 12 acc: 0.5", {"cost", "acc"}),
        ("step $s acc: 0.5 total: 1.5M", {"acc", "total"}),
        ("step $s data: 0.25 fwd: 0.5 total: $x", {"data", "fwd", "total"}),
        ("step $s kl_loss: $x", {"kl_loss"}),
        ("step $s box_loss: $x cls_loss: $v", {"box_loss", "cls_loss"}),
        ("step $s one two three four loss: $x", {"one two three four loss"}),
        ("step $s loss_1: $x", {"loss_1"}),
        ('{"event": "config", "lr": 0.5, "batch": 32}\nstep $s loss $x', {"loss"}),
        ("mlm_loss: 0.${e}25", {"mlm_loss"}),
        ("mlm_loss: $x\nnsp_loss: $v", {"mlm_loss", "nsp_loss"}),
        ("steps:900 seq_size:64 max_seconds:60.125\nstep $s loss $x", {"loss"}),
        ("step $s v_loss: $v pg_loss: $x", {"v_loss", "pg_loss"}),
        ("Epoch $e Loss: $x, Val: 0.8125", {"loss", "Val", "epoch"}),
        ("Epoch $e Train Loss: $x, Val: 81.25%", {"loss", "Val", "epoch"}),
        ("step $s loss $x api_key=1234", {"loss"}),
        ("step $s loss $x iou: [0.5, 0.25]", {"loss"}),
        ("step $s loss $x lr: [0.5, 0.25]", {"loss", "lr"}),
        ("step $s loss $x loss_type: 2", {"loss"}),
        ("step $s loss $x GPU 95%", {"loss", "GPU"}),
        ("step $s loss $x\nValidation done.\nacc: 0.5$e", {"loss", "acc"}),
        ("step $s loss $x\nValidation:\nsome words\nacc: 0.5$e", {"loss", "acc"}),
        ("step $s loss $x\nTraining and validation:\nacc: 0.5$e", {"loss", "acc"}),
    ],
)
def test_what_keeps_its_own_name(template, names):
    assert set(read(template).series) == names


@pytest.mark.parametrize(
    "template",
    [
        "size: $s loss: $x",  # a setting
        "acc: $s loss: $x",
        "took: ${s}ms loss: $x",
        "tokens: $s.5 loss: $x",
        "$s: {'loss': $x}",  # srun's label
    ],
)
def test_what_is_no_step(template):
    assert read(template).series["loss"][0][0] != 100


@pytest.mark.parametrize(
    "steps",
    [
        ("900", "1.400", "12.000"),
        ("1.400", "2.000", "1.200.000"),
        ("900", "1 400", "12 000"),
        ("900", "1\u202f400", "12\u202f000"),
        ("900", "1'400", "12_000"),
        ("900", "1,400", "12,000"),
    ],
)
@pytest.mark.parametrize("header, row", [("", "step {} loss 2.5\n"), ("step;loss\n", "{};2,5\n")])
def test_steps_with_their_thousands_parted(steps, header, row):
    parsed = parse(header + "".join(map(row.format, steps)))
    assert parsed.series["loss"] == [(int("".join(filter(str.isdigit, step))), 2.5) for step in steps]


def test_a_step_that_is_printed_as_a_float():
    assert parse("step 1.000 loss 2.5\nstep 2.000 loss 2.25\n").series["loss"] == [(1, 2.5), (2, 2.25)]


@pytest.mark.parametrize(
    "text, value",
    [("loss: 2,31", 2.31), ("loss: 2,315", 2.315), ("loss: 2,315 lr 0.1", 2315), ("loss: 2,315.5", 2315.5)],
)
def test_a_comma_in_a_loss(text, value):
    assert parse(f"step 1 {text}\n").values("loss") == [value]


@pytest.mark.parametrize(
    "written, value",
    [
        ("nanxxx", "nan"),
        ("nan.0", "nan"),
        ("-nan(ind)", "nan"),
        ("1.#QNAN", "nan"),
        ("-1.#IND00", "nan"),
        ("1.#INF00", float("inf")),
        ("-1.#INF", float("-inf")),
    ],
)
def test_other_spellings_of_nan(written, value):
    parsed = parse(f"step 1, loss: 2.5, lr: 0.5\nstep 2, loss: {written}, lr: 0.25\n")
    assert parsed.series == {"loss": [(1, 2.5), (2, value)], "lr": [(1, 0.5), (2, 0.25)]}


@pytest.mark.parametrize("template", ["Epoch $e memory, overall: $x", "Epoch $e computed the loss, elapsed: $x"])
def test_other_words_around_a_comma_name_no_loss(template):
    assert "loss" not in read(template).series


@pytest.mark.parametrize(
    "template",
    [
        "Epoch $e | Train $x | Val $v",
        "Epoch $e: Train MSE = $x, Val MSE = $v",
        "Epoch $e | T.Loss $x | V.Loss $v",
        "Epoch $e | TL $x | VL $v",
        "Epoch $e loss_tr $x loss_te $v",
        "Epoche $e: Trainingsverlust: $x, Validierungsverlust: $v",
        "Époque $e - Perte d'entraînement: $x - Perte de validation: $v",
        "Эпоха $e, Потери обучения: $x, Потери валидации: $v",
        "Epoch $e, Eğitim Kaybı: $x, Doğrulama Kaybı: $v",
        "Epoch $e train_mse: $x\nEpoch $e val_mse: $v",
        '{"step": $s, "loss": $x, "train": true}\n{"step": $s, "loss": $v, "train": false}',
        '{"step": $s, "loss": $x, "set": "train"}\n{"step": $s, "loss": $v, "set": "val"}',
        '{"step": $s, "loss": $x}\n{"event": "checkpoint", "step": $s, "val_loss": $v}',
        "Epoch $e\nTrain - Total: $x, KL: 0.5\nVal - Total: $v, KL: 0.5",
        "Epoch $e Train acc: 0.5, Val acc: 0.25, Loss: $x\nVal loss: $v",
        "Epoch $e loss_t $x loss_v $v",
        "Epoch $e Loss [train]: $x Loss [val]: $v",
        "Epoch $e loss (train | val): $x | $v",
        "Epoch $e train (loss, acc) = ($x, 0.5) val (loss, acc) = ($v, 0.25)",
        "Epoch $e loss $x\nLoss on the 500 test images: $v",
        "Epoch $e loss $x\nval loss [$s]: $v -> kept",
        "[$e/20] Train Acc: 0.5 Loss: $x | Val Acc: 0.25 Loss: $v",
        "[Train $e/20] loss = $x\n[Valid $e/20] loss = $v",
        "[$e/20] [50/50] loss $x\n[$e/20] val loss $v",
        "Batch $s/900 Loss: $x\nBatch 9/9 Val Loss: 9.5\nVal Loss: $v",
        "Epoch $e Loss: ${x}Val Loss: ${v}Acc: 0.5",
        '{"epoch": $e, "val": {"by_class": {"acc": 0.5}, "loss": $v}, "loss": $x}',
        "Epoch $e\nPhase: train\nLoss: $x\nPhase: val\nLoss: $v",
        "Epoch $e loss: $x\nEvaluating the model on 500 validation samples...\nloss: $v",
        "Epoch $e\nValidating...\nLoss: $x, Val loss: $v",
        "Epoch $e loss: $x\nMean test loss of 80 batches: $v.",
        "epoch,loss,val_loss\n$e,\"tensor($x, device='cuda:0')\",[$v]",
    ],
)
def test_more_ways_of_naming_the_phases(template):
    parsed = read(template)
    assert (parsed.values("loss"), parsed.values("val_loss")) == (LOSSES, VAL_LOSSES)


@pytest.mark.parametrize(
    "template",
    [
        "Epoch $e | Train 0.${e}5 | Val $v",  # it rises
        "Epoch $e | Train $x% | Val $v%",
        "Epoch $e | Val $v | Test $x",
        "Epoch $e | Train MAE $x",
        "Epoch $e | MSE $x",
        "Epoch $e\nTrain: $x, Val: $v",
        "Epoch $e | d_loss 0.5 | g_loss 0.5 | Train $x",
        "Epoch $e memory, total: $x",
    ],
)
def test_what_only_may_be_a_loss_is_not_taken_without_evidence(template):
    assert not {"loss", "val_loss"} & set(read(template).series)


def test_the_last_batch_of_a_validation_pass_is_not_its_result():
    assert "val_loss" not in read("[Train $s/900] loss $x\n[Valid 4/9] loss 9.5\n[Valid 9/9] loss $v").series


def test_batches_that_count_from_zero_end_short_of_their_total():
    lines = [f"[Epoch {e}/2] [Batch {b}/4] loss 2.{9 - b}\n" for e in (1, 2) for b in range(4)]
    assert (parse("".join(lines)).facts.progress, parse("".join(lines[:-1])).facts.progress) == (1, 0.75)


def test_a_bare_val_is_a_loss_beside_a_bare_train_that_is_near_the_loss():
    steps = "step ${s}0 loss 0.5$e\nstep ${s}5 loss 0.5$e\n"
    assert read(steps + "Epoch $e train: 0.55 val: 0.6$e").values("val_loss") == [0.61, 0.62, 0.63]
    assert read(steps + "Epoch $e train: 0.15 val: 0.1$e").values("val_loss") == []


def test_lines_that_were_the_reports_until_the_first_loss_go_on_giving_the_step():
    text = "".join(f"batch {b}, length: 1.5\n" + f"loss: 2.{b}\n" * (b > 20) for b in range(1, 30))
    assert parse(text).series["loss"][:2] == [(21, 2.21), (22, 2.22)]


def test_results_below_an_epoch_need_no_loss():
    assert read("Epoch $e\nlr: 0.5\nTest accuracy: 0.$e").series == {"Test accuracy": [(1, 0.1), (2, 0.2), (3, 0.3)]}


@pytest.mark.parametrize(
    "header, row", [("epoch,total_steps,loss", "1,$s,$x"), ("episode,total_steps,reward", "$e,$s,$x")]
)
def test_total_steps_so_far_are_no_total(header, row):
    parsed = read(row, header)
    assert (parsed.facts.total_steps, parsed.kinds) == (None, [])


def test_a_monitor_file_has_its_rewards():
    assert read("$x,200,$e.5", '#{"t_start": 1.5}\nr,l,t').values("episode_reward") == LOSSES


def test_a_timestamp_is_no_step():
    assert read("170000000$e,$x", "timestamp,loss").series["loss"] == list(enumerate(LOSSES, 1))


def test_a_cell_may_repeat_the_word_epoch():
    assert read("Epoch $s,$x", "Epoch,Loss").series["loss"] == by_step(LOSSES)


def test_a_line_that_comes_only_now_and_then_gives_the_loss_no_step():
    assert read("step $s lr 0.5\nloss: $x\nloss: $v").series["loss"][:2] == [(1, 2.3125), (2, 2.5625)]


def test_tables_with_other_counters_and_groups():
    assert parse("episode_reward,frame\n0.5,640\n1.5,1280\n").series == {"episode_reward": [(640, 0.5), (1280, 1.5)]}
    table = "step,mlm/train_loss_step,mlm/train_loss_epoch\n1,2.5,\n2,2.25,\n2,,2.4\n3,2.125,\n"
    assert parse(table).values("loss") == [2.5, 2.25, 2.125]


def test_reports_that_keep_their_interval_across_epochs_show_an_epochs_length():
    text = "".join(f"epoch {e} iter {i} loss 2.5\n" for e, i in [(1, 100), (1, 200), (2, 90), (2, 190), (3, 80)])
    assert [step for step, _ in parse(text).series["loss"]] == [100, 200, 300, 400, 500]


@pytest.mark.parametrize("length, is_new", [(900, True), (300, False)])
def test_a_loop_of_another_length_is_a_new_stage(length, is_new):
    loops = [f"Epoch 1 batch {b}/{total} loss 2.{b}\n" for total in (300, length) for b in (100, 200, 300)]
    parser = Parser()
    batches = parser.feed("".join([*loops[:3], "Starting training\n", *loops[3:]]).encode()) + parser.finish()
    assert (batches[-1].segment, batches[-1].new_stage) == (1, is_new)


def test_a_bare_phase_gives_way_to_a_named_loss():
    parsed = read("Epoch $e | Train $v | Val 0.$e\nEpoch $e loss $x")
    assert (parsed.values("loss"), parsed.values("val_loss")) == (LOSSES, [])
    late = parse(
        "".join(f"Epoch {e} loss {9 - e}.5\n" for e in range(4))
        + "".join(f"step {s} | Train 0.{9 - s}\n" for s in range(4))
    )
    assert late.values("loss") == [9.5, 8.5, 7.5, 6.5]
    assert "loss" not in parse("Epoch 1 | Train 9\nEpoch 2 | Train 8\nEpoch 3 | Train 7\n").series
    assert "loss" not in parse("Epoch 1 | Train 0.75\nEpoch 2 | Train 0.25\n").series


@pytest.mark.parametrize(
    "template",
    [
        "Fold 2 | step $s | loss $x",
        "step $s loss $x gpu = 2",
        "step $s gpu_id 2 loss $x",
        "step $s loss $x\nstep $s: New best model saved with score: 0.9125",
        "step $s loss $x\nClass 3: recall=0.5",
    ],
)
def test_labels_and_values_of_one_class_are_no_series(template):
    assert read(template).series == {"loss": by_step(LOSSES)}


def test_a_remark_in_a_row_may_name_a_counter():
    assert read("$s,$x,end of epoch $e", header="step,loss,note").series == {"loss": by_step(LOSSES)}


@pytest.mark.parametrize("row", ["$s\t$x", "$s $x", "$s;$x"])
def test_rows_of_numbers_may_have_another_delimiter_than_their_header(row):
    assert read(f"{row}\n4 workers\n1 2 3", header="step,loss").series == {"loss": by_step(LOSSES)}


@pytest.mark.parametrize("name", ["len(train_loader)", "train_loader_len", "Length of train_dataloader"])
def test_the_loaders_length_is_an_epochs(name):
    reports = "".join(f"Epoch {epoch} Batch {batch} Loss 0.5{batch}\n" for epoch in (0, 1) for batch in (0, 5))
    assert [step for step, _ in parse(f"{name}: 9\n{reports}").series["loss"]] == [0, 5, 9, 14]


def test_a_boxed_header_may_take_two_lines():
    header = "| Epoch | Iteration | Mini-batch | Validation |\n|       |           |    Loss    |    Loss    |"
    parsed = read("|     1 |       $s |     $x |     $v |", header=header)
    assert (parsed.series["loss"], parsed.series["val_loss"]) == (by_step(LOSSES), by_step(VAL_LOSSES))


def test_a_relaunch_with_longer_epochs_is_laid_end_to_end_too():
    log = "".join(f"Epoch {e} Batch {n}/{n} Loss {3 - e}.5\n" for n in (20, 40) for e in range(3))
    assert [step for step, _ in parse(log).series["loss"]] == [20, 40, 60, 40, 80, 120]


def test_a_bar_of_epochs_that_starts_again_is_another_run():
    def epoch(number, loss):
        bar = tqdm(number, 4)
        return f"{bar}\nEpoch : {number + 1}\n{bar}Training loss: {loss}\n"

    runs = [2.25, 0.75, 0.25, 0.125], [0.625, 0.375, 0.25, 0.125]
    parsed = parse("".join(epoch(*report) for losses in runs for report in enumerate(losses)))
    assert (parsed.series["loss"], parsed.kinds) == ([*enumerate(runs[0], 1), *enumerate(runs[1], 1)], ["restart"])


def test_only_a_bars_loss_is_said_to_be_on_one():
    assert parse("".join(tqdm(n, 9).replace("]", f", loss=0.{n}]") for n in range(1, 9))).facts.loss_on_bar
    assert not read("step $s loss $x").facts.loss_on_bar


def test_a_full_stop_needs_no_space_after_a_value():
    parsed = read("step $s train loss $x.Dev loss $v")
    assert (parsed.series["loss"], parsed.series["val_loss"]) == (by_step(LOSSES), by_step(VAL_LOSSES))


def test_a_step_time_in_microseconds():
    assert read("step $s - 250us/step - loss: $x").values("step_time") == [0.00025] * 3


def test_a_column_may_end_in_a_counters_word():
    assert read("$s,$x", header="step,mean loss of batch").series == {"loss": by_step(LOSSES)}


def test_a_count_in_brackets_after_the_epochs_fraction():
    assert read("[$e/9][40]\n  loss: $x").facts.total_epochs == 9


def test_a_word_in_a_cell_is_no_infinity():
    assert parse("step,loss\n1,2.5\n2,info\n").values("loss") == [2.5]


def test_a_torn_line_is_no_header_for_those_like_it():
    text = "step 7/9 | loss nloading the model\nstep 1/9 | loss 2.5 | lr 0.001\n"
    assert parse(text).series == {"loss": [(1, 2.5)], "lr": [(1, 0.001)]}


@pytest.mark.parametrize("epoch", ["1", "1/5"])
def test_an_epoch_before_a_drawn_bar_is_not_its_count(epoch):
    assert read(f"Epoch {epoch} [====>....] ${{e}}0% loss: $x").values("loss") == LOSSES


@pytest.mark.parametrize(
    "template, expected",
    [
        ("step $s loss $x val $v", VAL_LOSSES),
        ("step $s: train $x val $v\nstep $s loss $x", VAL_LOSSES),
        ("step $s loss $x val 7$v", []),
        ("step $s loss 9$x val $v", []),
        ("step $s loss 0.${e}5 val 0.${e}6", []),
        ("step $s loss $x val mse $v", []),
        ("step $s loss $x, val: $v%", []),
    ],
)
def test_a_bare_val_is_a_loss_if_it_is_near_the_loss_and_cannot_be_a_share(template, expected):
    assert read(template).values("val_loss") == expected


def test_terms_on_lines_of_their_own_are_not_the_loss():
    assert "loss" not in read("step $s l1_loss $x\nstep $s ssim_loss $v").series
    assert read("step $s l1_loss $v\nstep $s whole_loss $x").values("loss") == LOSSES
    assert read("step $s l1_loss $x\nEpoch $e mean l1_loss $v").values("loss") == LOSSES
    once = parse("step 1 ssim_loss 0.5\n" + "".join(f"step {s} l1_loss 2.{s}\n" for s in (1, 2, 3)))
    assert once.values("loss") == [2.1, 2.2, 2.3]


def test_lost_games_are_no_loss():
    assert "loss" not in read("Round $e: wins: 7 losses: $e").series
    assert read("step $s loss $x win_rate 0.5").values("loss") == LOSSES
    assert read("step $s loss $x win 0.5").values("loss") == LOSSES
    assert "loss" not in read("step $s win 0.625 loss 0.375").series
    assert "loss" not in read("step $s win 62.5% loss 37.5%").series


def test_a_known_result_needs_no_colon():
    assert read("step $s loss $x test error $v%").values("test error") == VAL_LOSSES
    assert set(read("step $s loss $x test took $v, some error $v").series) == {"loss"}


def test_a_line_with_thousands_of_timestamps_is_read():
    assert parse("2026-03-01 10:00:00 " * 2000 + "\nstep 1 loss 2.5\n").series == {"loss": [(1, 2.5)]}


def test_a_decimal_point_is_still_read_after_a_decimal_comma():
    assert parse("step 1 loss 2,5\nstep 2 loss 2.25\n").series == {"loss": [(1, 2.5), (2, 2.25)]}


def test_a_step_may_come_to_be_printed_as_a_float():
    assert parse("step 10 loss 2.5\nstep 20.0 loss 2.25\n").series == {"loss": [(10, 2.5), (20, 2.25)]}


def test_a_learning_rate_on_a_validation_line_is_no_result():
    parsed = read("step $s loss $x lr 0.1\nval: step $s loss $v learning_rate 0.2")
    assert set(parsed.series) == {"loss", "lr", "val_loss", "learning_rate"}


@pytest.mark.parametrize(
    "line, expected",
    [
        ("12: loss 2.5", True),
        ("12 | loss 2.5", False),
        ("12: 300 | loss 2.5", False),
        ("12: epoch 3 loss 2.5", False),
    ],
)
def test_whether_a_lines_step_is_its_opening_label(line, expected):
    [reading] = Analyser().analyse(line, None).readings
    assert is_numbered_by_label(reading) == expected


def test_metrics_are_read_when_there_is_no_room_for_more_labels(monkeypatch):
    monkeypatch.setattr(catalogue, "_MOST_WITH_FREE_TEXT", 0)
    assert read("step $s | warm | loss $x").series == {"loss": by_step(LOSSES)}
