"""Prints that no rule knows. Each template is filled in for three reports."""

import pytest
from parsing import parse, tqdm
from spiketail.series.roles import is_loss

LOSSES = [2.3125, 1.875, 1.4375]
VAL_LOSSES = [2.5625, 2.0625, 1.6875]


def log(template):
    reports = enumerate(zip(LOSSES, VAL_LOSSES, strict=True), 1)
    return "".join(template.format(e=e, s=100 * e, x=x, v=v) + "\n" for e, (x, v) in reports)


@pytest.mark.parametrize(
    "template",
    [
        "step: {s} loss: {x}",
        "step={s}, loss={x}",
        "step {s} loss {x}",
        "Step = {s} ; Loss = {x}",
        "step~{s} loss~{x}",
        "[step: {s}] [loss: {x}]",
        "Step #{s}: loss={x}",
        "Iteration {s}, loss = {x}",
        "Iter {s}: Train loss {x}, Learning Rate 1.000e-05, It/sec 0.5",
        "iter:     {s}, lr:(2.000e-04,)] l_pix: 1.2e-02 loss: {x}",
        "[{s}/5000] loss: {x}",
        "Loss at step {s}: {x}",
        "Average loss at step {s} : {x}",
        "Training loss (for one batch) at step {s}: {x}",
        "Loss after {s} steps: {x}",
        "After {s} iterations, the loss is {x}",
        "The loss is {x} at iteration {s}.",
        "{{'step': {s}, 'loss': {x}, 'lr': 0.001}}",
        '{{"train": {{"loss": {x}}}, "global_step": {s}, "when": "2026-03-01T10:00:00Z"}}',
        '{{"step": "{s}", "train/loss": "{x}"}}',
        "OrderedDict([('step', {s}), ('loss', {x})])",
        "step={s} loss=tensor({x}, device='cuda:0', grad_fn=<MeanBackward0>)",
        "step={s} loss=tensor([{x}])",
        "{{'step': {s}, 'loss': np.float32({x})}}",
        "step {s}: {{'loss': Array({x}, dtype=float32)}}",
        "step {s} loss {x} (9.9)",
        "step {s} loss: {x}±0.01 acc: 93.1%",
        "(step=0000{s}) Train Loss: {x}, Train Steps/Sec: 1.61",
        "\x1b[1;32mstep\x1b[0m \x1b[1;36m{s}\x1b[0m \x1b[31mloss\x1b[0m=\x1b[1;36m{x}\x1b[0m",
        " 12: [rank12]: step {s} | loss {x}",
        "\x1b[36m(Worker pid=4242, ip=10.0.0.1)\x1b[0m step {s} | loss {x}",
        "2026-03-01 10:00:00,123 - train - INFO - step {s} - loss {x}",
        "2026-03-01 10:00:00.123 | INFO     | __main__:train:88 - step {s} loss {x}",
        "I0301 10:00:00.123456 1403 train.py:77] step {s}, loss = {x}",
        "INFO:tensorflow:loss = {x}, step = {s} (12.5 sec)",
        "03/01/2026 10:00:00 - INFO - __main__ - Step: {s} Loss: {x} LR: 0.0001",
        "step:{s}\tloss:{x}\tgrad_norm:1.5",
        "step {s} | loss_cls 0.1 | loss_box 0.2 | total_loss {x}",
        "step {s} | mlm_loss {x} | acc 0.5",
        "step {s} | avg_loss 9.9 | loss {x} | best_loss 0.1",
        "Step: {s}/900 ━ Loss: {x} 🔥",
        "step：{s}，损失：{x}",
        "[Epoch 1/5] [Step {s}/900] [Loss: {x}]",
        "Epoch 1 | Batch {s} | Loss (avg over last 20): {x}",
        "Train Epoch: 1 [{s}/60000 (1%)]\tLoss: {x}",
        "[1,  {s}] loss: {x}",
        "loss: {x}  [  {s}/60000]",
        "Train: [1/300][{s}/1251]\teta 0:10:00 lr 0.001\ttime 0.5 (0.6)\tloss {x} (3.1)\tgrad_norm 1.5 (1.6)",
        "Epoch: [1][{s}/5005]\tTime  0.31 ( 0.33)\tData  0.01 ( 0.02)\tLoss {x}e+00 (6.9e+00)\tAcc@1   0.39 (  0.1)",
        "| epoch   1 |  {s}/ 2928 batches | lr 5.00 | ms/batch 31.5 | loss  {x} | ppl 33.1",
        "[2026/03/01 10:00:00] ppcls INFO: [Train][Epoch 1/9][Iter: {s}/5005]lr(Cosine): 0.1, CELoss: 9.9, loss: {x}",
        "epoch: [1/2], step: [{s}/900], loss: {x}",
        "Batch {s} of 900. Loss: {x}. Elapsed: 0:00:{e}1.",
        "{s} | loss {x} | lr 0.001",
        "I0301 10:00:00.123456 1403 writer.py:48] [{s}] grad_norm=1.5, loss={x}",
        "Step {s} out of 900 | Loss --> {x}",
        "Step {s}/900; acc: 20.5; xent: {x}",
        "[{s}]\ttraining's binary_logloss: {x}",
        "### step {s} ### loss: {x}",
        "step {s} losses: {{'total': {x}, 'kl': 0.1}}",
        '{{"step": {s}, "name": "loss", "value": {x}}}',
        "[pod/job-0/main] 2026-03-01T10:00:00.123456789Z [2026-03-01 10:00:00 run] (a.py 20): INFO [{s}/900] loss {x}",
        "--- Step {s}/900 ---\n  lr: 0.001\n  loss: {x}\n  accuracy: 0.5",
    ],
)
def test_steps_and_losses(template):
    assert parse(log(template)).series["loss"] == list(zip([100, 200, 300], LOSSES, strict=True))


@pytest.mark.parametrize(
    "template",
    [
        "Epoch {e}: train_loss={x}, val_loss={v}",
        "Epoch {e}/10 - Train Loss: {x} - Val Loss: {v} - Val Acc: 0.5",
        "Epoch [{e}/10], Loss: {x}, Validation Loss: {v}",
        "Epoch: {e} \tTraining Loss: {x} \tValidation Loss: {v}\nValidation loss decreased (inf --> {v}).  Saving ...",
        "Epoch {e}/9\n----------\ntrain Loss: {x} Acc: 0.7\nval Loss: {v} Acc: 0.8\n",
        "Epoch: 0{e} | Time: 0m 30s\n\tTrain Loss: {x} | Train PPL:  10.1\n\t Val. Loss: {v} |  Val. PPL:  12.5",
        "Epoch {e} | Train | loss {x} acc 0.5 | Valid | loss {v} acc 0.4",
        "[Train] Epoch {e} loss: {x}\n[Val] Epoch {e} loss: {v}",
        "Epoch {e}, loss {x}\nTest set: Average loss: {v}, Accuracy: 9000/10000 (90%)",
        "Epoch: {e}, Steps: 66 | Train Loss: {x} Vali Loss: {v} Test Loss: 9.9",
        "epoch {e}: loss train {x} valid {v}",
        "Epoch {e} Loss/train: {x} Loss/val: {v}",
        "epoch {e} trainLoss {x} valLoss {v}",
        "Epoch {e}: Train Loss = {x}, Best Val Loss = 0.1, Val Loss = {v}",
        '{{"mode": "train", "epoch": {e}, "loss": {x}}}\n{{"epoch": {e}, "loss": {v}, "mode": "val"}}',
        "epoch: {e}, lr: 1.00e-03 - train loss: {x} - valid loss: {v}, valid WER: 20.1",
        "Epoch {e}\nTraining loss: {x}\nValidation loss: {v}",
        "Epoch {e}\nTrain:\n  loss: {x}\nValidation:\n  loss: {v}",
        "{e}epoch results: [train] loss={x}, lr=0.001, [valid] loss={v}, acc=0.5",
        "Epoch {e}, Train/Val Loss: {x}/{v}",
        "Epoch {e} | Loss: train={x} val={v} | Acc: train=0.5 val=0.4",
        "Epoch {e} loss(mse): {x}, val_loss(mse): {v}",
        "Epoch {e}\tTrain NLL: {x}\tValid NLL: {v}",
        "Epoch {e}\nTraining...\nLoss: {x}\nValidating...\nLoss: {v}",
        '{{"step": {s}, "loss": {x}, "event": "train_step"}}\n{{"step": {s}, "loss": {v}, "event": "eval"}}',
        "step {s}: train loss 9.{e}5, val loss {v}\niter {s}: loss {x}",
        "Ep {e} (Step 00{s}): Train loss {x}, Val loss {v}",
        "step {s} loss {x}\nEvaluating...\neval batch 1/2 loss: 9.9\neval batch 2/2 loss: 8.8\nstep {s} val loss {v}",
    ],
)
def test_training_is_told_from_validation(template):
    parsed = parse(log(template))
    assert (parsed.values("loss"), parsed.values("val_loss")) == (LOSSES, VAL_LOSSES)


@pytest.mark.parametrize(
    "header, row",
    [
        ("step,loss,val_loss", "{s},{x},{v}"),
        ("\ufeffStep;Loss;Val_Loss", "{s};{x};{v}"),
        ("My run, March\n\nstep\tloss\tval_loss", "{s}\t{x}\t{v}\r"),
        ('"step","note","train/loss","eval/loss"', '"{s}","warm, slow","{x}","{v}"'),
        (",step,loss,val_loss", "{e},{s},{x},\n{e},{s},,{v}\n,,,"),
        ("   step,     loss,  val_loss", "   {s},   {x},   {v}"),
        ("Step   Training Loss   Validation Loss", "{s}   {x}   {v}"),
        ("step train_loss valid_loss time", "{s}  {x}  {v}  00:0{e}"),
        ("| step | loss | val loss |\n|---|---|---|", "| {s} | {x} | {v} |"),
        ("step,tag,value", "{s},train/loss,{x}\n{s},val/loss,{v}"),
        ('"Step","run-1 - train/loss","run-1 - train/loss__MIN","run-1 - eval/loss"', '"{s}","{x}","0.5","{v}"'),
        ("2026-03-01 10:00:00,100 - INFO - step  loss  val_loss", "2026-03-01 10:00:0{e},100 - INFO - {s}  {x}  {v}"),
        ("time,step,loss,val_loss", "2026-03-01 10:00:0{e},{s},{x},{v}"),
    ],
)
def test_tables(header, row):
    series = parse(f"{header}\n{log(row)}").series
    assert series["loss"] == list(zip([100, 200, 300], LOSSES, strict=True))
    assert series["val_loss"] == list(zip([100, 200, 300], VAL_LOSSES, strict=True))


def test_decimal_commas():
    parsed = parse("step;loss;lr\n1;2,345;1,5e-05\n2;1.234,5;0,001\n3;-0,5;2e-05\n")
    assert parsed.values("loss") == [2.345, 1234.5, -0.5]
    assert parsed.values("lr") == [1.5e-05, 0.001, 2e-05]
    parsed = parse("step\tloss\ttokens\n1\t2,345\t4,096\n")
    assert (parsed.values("loss"), parsed.values("tokens")) == ([2.345], [4096])


@pytest.mark.parametrize(
    "text, name, value",
    [
        ("tokens/s: 12,345", "tokens/s", 12345),
        ("tokens: 1.5M", "tokens", 1.5e6),
        ("tps=13.8K", "tps", 13800),
        ("dt: 250.5ms", "step_time", 0.2505),
        ("step time (ms): 80", "step_time", 0.08),
        ("sec/step 1.25", "step_time", 1.25),
        ("0.75 s/it", "step_time", 0.75),
        ("250.5ms | mfu 10%", "step_time", 0.2505),
        ("speed: 4.0 step/s", "step_time", 0.25),
        ("avg_batch_cost: 0.5 s", "step_time", 0.5),
        ("Batch (t): 0.5, 900.5/s, 112.5/s/gpu LR: 0.01", "lr", 0.01),
        ("Batch (t): 0.5", "step_time", 0.5),
        ("optim_step_time=0.125 step_time=0.5", "step_time", 0.5),
        ("eta 1 day, 0:10:00 lr 0.01", "lr", 0.01),
        ("grad_norm_before_clip: 3.5", "grad_norm", 3.5),
        ("entropy nan", "entropy", "nan"),
        ("entropy nan kl 0.5", "entropy", "nan"),
        ("learning_rate=.001", "lr", 0.001),
        ("lr: 1.e-05", "lr", 1e-05),
        ("Grad Norm: 3.5", "grad_norm", 3.5),
        ("reward:-0.25", "reward", -0.25),
        ("top-1: 71.5", "top-1", 71.5),
        ("Acc@5 93.5", "Acc@5", 93.5),
        ("layers.3.attn/norm: 0.5", "layers.3.attn/norm", 0.5),
        ("grad_norm=-inf", "grad_norm", float("-inf")),
    ],
)
def test_units_and_names(text, name, value):
    assert parse(f"step 7 | loss 2.25 | {text}\n").series[name] == [(7, value)]


@pytest.mark.parametrize(
    "text",
    [
        "Namespace(lr=0.001, epochs=10, loss_weight=1.0, batch_size=32, seed=1, step=5)",
        "config:\n  lr: 0.001\n  loss: 1.0\n  steps: 500",
        "  loss_scale ............ 1.0",
        "    loss = 0.0\n    best_val_loss = float('inf')\n    if step == 10:\n        val_loss = 0",
        "        print(f'step {step} loss {loss:.4f}')  # loss: 2.5",
        "64 packets transmitted, 64 received, 0% packet loss, time 63ms",
        "We expect that the model will reach a loss of 2.85 after about four days on one node.",
        tqdm(5, 10, "Loading checkpoint shards") + tqdm(9, 10, "Map (num_proc=4)"),
        "best loss: inf",
        "recipe: STEPS=900 NODES_USED=4 SEQ=2048",
        "    FOCAL_LOSS_ALPHA: 0.25\n    NUM_CONVS: 4",
        "Validation loss decreased (inf --> 0.5).",
        "node1:4242:4300 [0] NCCL INFO comm 0x55aa rank 0 nranks 8 cudaDev 0 busId 1000 - Init COMPLETE",
    ],
)
def test_look_alikes_are_no_metrics(text):
    assert parse(text + "\n").series == {}


@pytest.mark.parametrize(
    "line",
    [
        "I0301 10:00:00.123456 1403 train.py:77] step 7 loss 2.25",
        "[INFO|2026-03-01 10:00:00] logging.py:157 >> step 7 loss 2.25",
        "03/01/2026 10:00:00 [INFO|DP=0|PP=1|TP=0|node-1]: step 7 loss 2.25",
        "step 7 loss: tensor(2.25, device='cuda:0') eta: 1h 20m",
        "step 7 loss 2.25\n ('out/checkpoint-7.pth.tar', 10.5)",
    ],
)
def test_callers_devices_durations_and_files_are_no_series(line):
    assert parse(f"{line}\n").series == {"loss": [(7, 2.25)]}


def test_a_placeholder_for_the_best_loss_is_no_loss():
    assert not is_loss("min_loss") and not is_loss("lowest loss")
    assert is_loss("calibration_loss") and is_loss("weighted_loss")


def test_settings_before_the_run_do_not_join_its_series():
    parsed = parse("lr: 0.5\nloss: 0.05\n" * 4 + log("step {s} loss {x} lr 0.001"))
    assert (parsed.values("loss"), parsed.values("lr")) == (LOSSES, [0.001] * 3)


def test_an_epochs_mean_is_not_mixed_with_its_steps():
    parsed = parse(log("step {s}0 loss {x}\nstep {s}5 loss {x}\nEpoch {e} loss {v}"))
    assert parsed.values("loss") == [x for x in LOSSES for _ in range(2)]
    assert parsed.values("loss (epoch)") == VAL_LOSSES


def test_time_since_the_start_is_no_step_time():
    assert "step_time" not in parse(log("step {s} loss {x} time {e}1.5s")).series
    assert parse(log("step {s} loss {x} time {v}s")).values("step_time") == VAL_LOSSES


def test_names_that_differ_only_in_digits_are_separate_series():
    parsed = parse(
        log("[batch={s}/900]:\n Train loss: {x}\n Train norm/b.1.w: 1\n Train norm/b.10.w: 2\n Train norm/b.2.w: {v}")
    )
    assert [parsed.values(f"norm/b.{layer}.w") for layer in (1, 10, 2)] == [[1] * 3, [2] * 3, VAL_LOSSES]


def test_a_loss_that_is_zero_or_nan_from_the_start_is_read():
    assert parse("loss: 0.0\n" * 3).values("loss") == [0, 0, 0]
    assert parse("loss: NaN\n" * 3).values("loss") == ["nan"] * 3


def test_a_list_of_fractions_sets_no_epoch():
    rings = " ".join(f"[{ring}] 3/4 5/6" for ring in range(6))
    assert parse(f"{rings}\n" + log("step {s} loss {x}")).facts.epoch is None


def test_a_summary_that_only_its_phase_sets_apart_is_not_mixed_in():
    parsed = parse(log("loss: {x}\nloss: {x}5\nloss: {x}7\nloss: {x}9\nTrain - Loss: {v}"))
    assert len(parsed.values("loss")) == 12
    assert parsed.values("Loss (no step)") == VAL_LOSSES
