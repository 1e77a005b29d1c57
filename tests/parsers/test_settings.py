import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spiketail.parsers import Parser, is_settings_file
from spiketail.parsers.settings import from_log
from spiketail.parsers.settings.values import MOST_SETTINGS, typed

RUN = "mlruns/1/" + "ab12" * 8
TRAINING = "".join(f"step {step} | loss {3 - step / 100:.3f}\n" for step in range(1, 30))


def batches(text, path="", size=1 << 20):
    data, parser, read = text.encode(), Parser(path=path), []
    for start in range(0, len(data), size):
        read += parser.feed(data[start : start + size])
        parser.fork().finish()
    return read + parser.finish()


def settings_of(text, path="", size=1 << 20):
    return {name: value for batch in batches(text, path, size) for name, value in batch.settings.items()}


BOTH = {"lr": 0.001, "batch_size": 32, "arch": "vit"}
DUMPS = {
    "namespace": "Namespace(lr=0.001, batch_size=32, arch='vit')",
    "logged": "2026-03-01 10:00:00,100 - INFO - Arguments: Namespace(lr=1e-3, batch_size=32, arch='vit')",
    "dict": "{'lr': 0.001, 'batch_size': 32, 'arch': 'vit'}",
    "json": 'Config:\n{\n  "lr": 0.001,\n  "batch_size": 32,\n  "arch": "vit"\n}',
    "pprint under Ray": "(Task pid=7) {'lr': 0.001,\n(Task pid=7)  'batch_size': 32,\n(Task pid=7)  'arch': 'vit'}",
    "dataclass": "parameters TrainingArguments(\nlr=0.001,\nbatch_size=32,\narch=vit,\n)",
    "enum": "Args(lr=0.001, batch_size=32, arch=<Arch.VIT: 'vit'>)",
    "path": "Namespace(lr=0.001, batch_size=32, arch=PosixPath('vit'))",
    "dotted": " 0:   lr ........ 0.001\n 0:   batch_size ........ 32\n 0:   arch ........ vit",
    "neox": "  lr ..... 0.001.....updated\n  batch_size ..... 32.....default\n  arch ..... vit.....updated",
    "yaml": "lr: 0.001\n\n# the model\nbatch_size: 32\narch: vit",
    "python": "lr = 1e-3  # peak\nbatch_size: int = 32\narch='vit'",
    "bullets": "Hyperparameters:\n  - lr : 0.001\n  - batch_size : 32\n  - arch : vit",
    "boxed": "| Name | Value |\n|---|---|\n| lr | 0.001 |\n| batch_size | 32 |\n| arch | vit |",
    "pairs": "\x1b[34mengine/trainer: \x1b[0mlr=0.001, batch_size=32, arch=vit",
    "bare pairs": "lr=0.001, batch_size=32, arch=vit",
    "command": "+ python train.py --lr 1e-3 --batch-size=32 --arch 'vit'",
    "logger's name": "".join(f"03/14/2026 10:00:00 - INFO - __main__ -   {k} = {v}\n" for k, v in BOTH.items()),
    "piped logger's name": "".join(f"2026-03-14 10:00:00 | INFO | train | {k}: {v}\n" for k, v in BOTH.items()),
    "sweep agent": "wandb: Run: x with config:\n" + "".join(f"wandb: \t{k}: {v}\n" for k, v in BOTH.items()),
    "with defaults": "        lr: 0.001   \t[default: 0.1]\nbatch_size: 32\n      arch: vit",
    "tight": "lr:0.001\nbatch_size:32\narch:vit",
    "an option a line": "python train.py \\\n  --lr 0.001 \\\n  --batch_size=32 \\\n  --arch vit",
    "spaced pairs": "+ python train.py lr=0.001 batch_size=32 arch=vit",
    "piped pairs": "lr=0.001 | batch_size=32 | arch=vit",
    "pairs with colons": "Hyperparameters: lr: 0.001, batch_size: 32, arch: vit",
    "each line logged": "[INFO] lr: 0.001\n[INFO] batch_size: 32\n[INFO] arch: vit",
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_each_form_of_dump(dump):
    assert settings_of(f"{dump}\n{TRAINING}") == BOTH
    assert settings_of(dump) == BOTH
    assert settings_of("\ufeff" + f"{dump}\n{TRAINING}".replace("\n", "\r\n"), size=7) == BOTH


@pytest.mark.parametrize(
    "text",
    [
        "{'loss': 2.5, 'learning_rate': 0.001, 'batch_size': 32, 'epoch': 0.1}",
        "config check: accuracy=0.5, lr=0.001, seed=1",
        "{'loss': nan, 'learning_rate': 0.001, 'batch_size': 32}",
        "iteration 5/ 100 | learning rate: 0.1 | global batch size: 256 | skipped: 1",
        "Checking hyperparameters: took=3",
        "GPU: A100\nDriver: 550.54\ndevice: cuda",
        "Build settings: BLAS_INFO=mkl, BUILD_TYPE=Release, USE_CUDA=ON",
        "  (rnn): LSTM(hidden_size=8, num_layers=2, dropout=0.1)",
        "def train(lr=0.1, batch_size=32, seed=0):",
        "self.lr = 1\nself.seed = 2\nself.dropout = 3",
        "Arguments:\n  lr: the rate that the optimizer starts with\n  seed: make_seed(rank)",
        "async_io ...... [NO] ...... [NO]\nfused_adam ...... [YES] ...... [OKAY]\nfused_lamb ...... [NO] ...... [OKAY]",
        "loading ...... done\nsharding ...... done",
        "Namespace(lr=0.1, batch_size=32,",
    ],
)
def test_what_is_no_dump(text):
    assert settings_of(text + "\n") == {}


def test_a_title_makes_a_dump_of_little():
    assert settings_of("Namespace(fold=3)\n") == {"fold": 3}
    assert settings_of("Run config\n{'seed': 3}\n") == {"seed": 3}
    assert settings_of("Config:\n  seed: 3\n") == {"seed": 3}
    assert settings_of("a ...... 1\nb ...... 2\nc ...... default\n") == {"a": 1, "b": 2, "c": "default"}


def test_a_weight_of_a_loss_among_many_settings_is_one():
    dump = "{'aux_loss': 0.1, 'lr': 0.1, 'seed': 1, 'epochs': 2, 'dropout': 0.1, 'batch_size': 8}\n"
    assert settings_of(dump)["aux_loss"] == 0.1


def test_nested_settings_are_joined_by_dots():
    expected = {"optim.lr": 0.1, "optim.betas": "(0.9, 0.95)", "data.loader.workers": 4, "seed": None}
    assert expected == settings_of(
        "optim:\n  lr: 0.1\n  betas: (0.9, 0.95)\ndata: &a\n  loader:\n    workers: 4\nseed: null"
    )
    assert expected == settings_of(
        "Run(optim=Adam(lr=0.1, betas=(0.9, 0.95)), data={'loader': {'workers': 4}}, seed=None)"
    )
    assert expected == settings_of(
        "seed = None\noptim = dict(\n    lr=0.1,\n    betas=(0.9, 0.95))\ndata = dict(loader=dict(workers=4))\n"
    )


def test_richs_tree():
    tree = "CONFIG\n├── data\n│   └── batch_size: 32\n│       workers: 4\n│\n"
    tree += "└── model\n    └── optim:\n          lr: 0.1\n"
    assert settings_of(tree) == {"data.batch_size": 32, "data.workers": 4, "model.optim.lr": 0.1}


def test_awkward_values():
    dump = r"""Namespace(a='x, y=(', b="it's", c=it's, d=, e='007', f=inf, g=<a.B object at 0x7f>, level='INFO')"""
    expected = {"a": "x, y=(", "b": "it's", "c": "it's", "d": "", "e": "007", "f": "inf", "g": "<a.B object at 0x7f>"}
    assert settings_of(dump) == expected | {"level": "INFO"}
    assert settings_of("Config:\nseed: 1\nlevel: INFO\n") == {"seed": 1, "level": "INFO"}


@pytest.mark.parametrize(
    ("text", "value"),
    [("1e-05", 1e-5), ("1,024", 1024), ("10_000", 10_000), ("-.5", -0.5), ("007", "007"), ("1.2.3", "1.2.3"),
     ("3456e78", "3456e78"), ("1e999", "1e999"), ("True", True), ("9" * 30, "9" * 30)],
)  # fmt: skip
def test_types(text, value):
    assert (typed(text), type(typed(text))) == (value, type(value))


def test_secrets_are_masked_as_they_are_read():
    dump = "Namespace(hf_token='abc', db='pg://me:abc@db', credentials={'me': 'abc'}, argv=['--password', 'abc'])\n"
    expected = {"hf_token": "***", "db": "pg://me:***@db", "credentials": "***", "argv": "['--password', '***']"}
    assert settings_of(dump) == expected


def test_a_secret_in_an_event_is_masked():
    [event] = [event for batch in batches("ValueError: bad api_key=abc\n") for event in batch.events]
    assert event.text == "ValueError: bad api_key=***"


def test_the_first_value_of_a_launch_stands_and_a_new_launch_replaces_it():
    first = "Namespace(lr=0.1, seed=1)\nNamespace(lr=0.5)\n" + TRAINING
    assert settings_of(first) == {"lr": 0.1, "seed": 1}
    again = "Namespace(lr=0.2)\n" + TRAINING
    assert settings_of(first + again) == settings_of(first + again, size=50) == {"lr": 0.2, "seed": 1}


def test_nothing_is_read_once_training_flows():
    assert settings_of(TRAINING + "{'lr': 0.001, 'batch_size': 32, 'arch': 'vit'}\n") == {}


def test_reading_stops_at_its_limit(monkeypatch):
    monkeypatch.setattr(from_log, "_MOST_LINES", 5)
    assert settings_of("a\n" * 4 + "Namespace(a=1)\nNamespace(b=1)\n") == {"a": 1}


def test_the_number_and_size_of_settings_are_bounded():
    read = settings_of("".join(f"Namespace(a{n}=1, b{n}='{'x' * 500}')\n" for n in range(MOST_SETTINGS)))
    assert (len(read), len(read["b0"])) == (MOST_SETTINGS, 403)


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.lists(st.sampled_from([*DUMPS.values(), TRAINING, "{", ")", "\r 5%|#| 1/20", ""])), st.integers(9, 200))
def test_cuts_change_nothing(parts, size):
    text = "\n".join(part.replace("32", str(number)) for number, part in enumerate(parts))
    assert settings_of(text, size=size) == settings_of(text)


@pytest.mark.parametrize("indent", [None, 2])
def test_trainer_state_names_its_best_checkpoint(indent):
    state = {"best_model_checkpoint": "out/checkpoint-8", "log_history": [{"loss": 2.0, "step": 4}]}
    read = batches(json.dumps(state, indent=indent), size=9)
    assert [batch.best_checkpoint for batch in read if batch.best_checkpoint] == ["out/checkpoint-8"]


def test_which_files_hold_settings():
    for path in ("a/hparams.yaml", "opt.yml", "args.json", "training_args.json", f"{RUN}/params/optim/lr"):
        assert is_settings_file(path)
    for path in ("trainer_state.json", "metrics.json", "params/train.log", f"{RUN}/metrics/lr", "config.json.log"):
        assert not is_settings_file(path)


FILES = {
    "hparams.yaml": "lr: 1e-03\nbatch_size: 32\narch: vit\n",
    "args.json": '\ufeff{"lr": 0.001, "batch_size": 32, "arch": "vit"}',
    "config.yaml": "wandb_version: 1\n_wandb:\n  value: {cli: 1}\nlr:\n  desc: null\n  value: 0.001\n"
    "batch_size:\n  value: 32\narch:\n  value: vit\n",
    "objects.yaml": "!!python/object/new:easydict.EasyDict\nstate: {a: 1}\n"
    "dictitems: {lr: 0.001, batch_size: 32, arch: vit}",
    "merged.yaml": "<<: {lr: 0.001, arch: cnn}\nbatch_size: 32\narch: vit\n---\nlr: 5\n",
}


@pytest.mark.parametrize("path", FILES)
def test_each_kind_of_file(path):
    assert settings_of(FILES[path], path, size=5) == BOTH


def test_yaml_keeps_quoted_numbers_aliases_and_keys_that_only_resemble_wrapping():
    text = "a: &x '007'\nb: *x\nc: [1, {d: 2}]\ne:\nf: {value: 1}\ndictitems: {g: 1}\n? [1]\n: 2\n"
    expected = {"a": "007", "b": "007", "c": "[1, {'d': 2}]", "e": None, "f.value": 1, "dictitems.g": 1}
    assert settings_of(text, "a.yaml") == expected


def test_a_python_tag_runs_nothing(tmp_path):
    text = f"a: !!python/object/apply:os.mkdir ['{tmp_path}/made']\n"
    assert list(settings_of(text, "hparams.yaml")) == ["a"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("level", ["[{0}, {0}, {0}, {0}]", "{{a: {0}, b: {0}, c: {0}, d: {0}}}"])
def test_aliases_that_stand_for_billions_of_values_stay_small(level):
    text = "n0: &n0 {}\n" + "".join(f"n{n}: &n{n} {level.format(f'*n{n - 1}')}\n" for n in range(1, 40))
    assert len(json.dumps(settings_of("lr: 1\n" + text, "a.yaml"))) < 1 << 20


@pytest.mark.parametrize(
    ("path", "text", "cause"),
    [
        ("a.yaml", "a: 1\nb: [", "it is not valid YAML (line 3)"),
        ("a.yaml", "- " * 100_000, "its YAML is nested too deeply"),
        ("a.yaml", "- 1", "it does not hold names and values"),
        ("a.yaml", "a: 1\n" * 300_000, "it is over 1 MB"),
        ("args.json", '{\n"a": ', "it is not valid JSON (line 2)"),
        ("args.json", "[" * 100_000, "its JSON is nested too deeply, or has a number too long"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_names_the_cause(path, text, cause):
    [batch] = batches(text, path)
    assert batch.facts.notes == (f"its settings are not read, as {cause}",)


def test_an_mlflow_parameter():
    assert settings_of("1e-05", f"{RUN}/params/optim/lr") == {"optim/lr": 1e-5}
    assert settings_of("abc", f"{RUN}/params/api_key") == {"api_key": "***"}


@pytest.mark.parametrize(("status", "kinds"), [(1, []), (3, ["finished"]), (4, ["exit"]), (5, ["cancelled"])])
def test_an_mlflow_runs_name_and_status(status, kinds):
    [batch] = batches(
        f"end_time: 1772359200000\nexperiment_id: '1'\nrun_name: '12'\nstatus: {status}\n", f"{RUN}/meta.yaml"
    )
    assert (batch.run_name, batch.settings, [event.kind for event in batch.events]) == ("12", {}, kinds)
    assert all(event.time.isoformat() == "2026-03-01T10:00:00+00:00" for event in batch.events)


def test_only_mlflows_meta_yaml_has_a_status():
    assert settings_of("status: 3\n", "meta.yaml") == {"status": 3}
    assert settings_of("experiment_id: 3\n", "hparams.yaml") == {"experiment_id": 3}


def test_an_mlflow_run_may_have_no_name_or_end_time():
    [batch] = batches("experiment_id: '1'\nrun_name: 12\nstatus: 3\nend_time: null\n", f"{RUN}/meta.yaml")
    assert (batch.run_name, batch.events[0].time) == (None, None)


def test_a_number_that_json_cannot_hold_is_text():
    assert settings_of('{"clip": Infinity, "a": 1.5}', "args.json") == {"clip": "inf", "a": 1.5}


def test_only_a_call_with_one_plain_argument_stands_for_that_argument():
    dump = "Namespace(a=('x'), b=ConfigDict({'c': 1}), d=Size(3))"
    assert settings_of(dump) == {"a": "('x')", "b.c": 1, "d": "Size(3)"}


def test_a_dict_is_a_row_of_a_block_unless_it_follows_a_sentence():
    items = "{'lr': 0.1, 'seed': 1, 'fold': 2}"
    assert settings_of(f"fast: 1\noptim: {items}\n") == {"fast": 1, "optim.lr": 0.1, "optim.seed": 1, "optim.fold": 2}
    assert settings_of(f"optim: {items}\n") == {"lr": 0.1, "seed": 1, "fold": 2}
    assert settings_of(f"fast: 1\nwe go on with: {items}\n") == {"lr": 0.1, "seed": 1, "fold": 2}


def test_pairs_before_a_bracket_are_read_with_it():
    assert settings_of("lr=0.1, seed=1, sizes={'a': 2}\n") == {"lr": 0.1, "seed": 1, "sizes.a": 2}
    assert settings_of("config: {'seed': 1}\n") == {"seed": 1}


def test_the_name_of_a_loss_is_a_setting():
    assert settings_of("Namespace(loss='mse')\n") == {"loss": "mse"}
    assert settings_of("Namespace(target_loss=0.5)\n") == {"target_loss": 0.5}
    assert settings_of("config: {'loss': 'mse', 'seed': 1}\n") == {"loss": "mse", "seed": 1}


@pytest.mark.parametrize(
    ("line", "count", "read"),
    [
        ("step {0} | lr 0.{0}", 300, True),
        ("step {0} | lr 0.{0}", 400, False),
        ("accuracy: 0.{0}", 1900, True),
        ("accuracy: 0.{0}", 2000, False),
        ("Saving model checkpoint to out/checkpoint-{0}", 2000, True),
        ("  Total optimization steps = {0}", 20, True),
    ],
)
def test_how_many_lines_show_that_training_has_begun(line, count, read):
    text = "".join(line.format(number) + "\n" for number in range(1, count + 1))
    assert ("seed" in settings_of(text + "The config: {'seed': 1}\n")) == read


def test_a_line_is_read_only_once_it_has_ended():
    assert settings_of("Namespace(a=1)\rNamespace(b=1)\n", size=1) == {"b": 1}


def test_an_empty_message_does_not_end_a_block():
    assert settings_of("[INFO] lr: 0.001\n[INFO]\n[INFO] batch_size: 32\nrun: INFO: arch: vit\n") == BOTH


def test_a_bracket_in_a_sentence_hides_nothing():
    assert settings_of("loading (this takes long\nNamespace(fold=1)\n") == {"fold": 1}


def test_a_first_row_with_a_value_is_no_title():
    assert settings_of("config: small\nlr: 0.1\nseed: 1\n") == {"config": "small", "lr": 0.1, "seed": 1}


def test_a_block_is_judged_by_a_bounded_number_of_rows():
    assert settings_of("a: b\n" * 2 * MOST_SETTINGS + "lr: 0.1\nseed: 1\n") == {}


def test_endless_nesting_is_text():
    assert len(settings_of("Namespace(" + "a=A(" * 2000 + "a=1" + ")" * 2001 + "\n")) == 1


def test_lone_losses_in_a_config_do_not_show_training():
    assert settings_of("    loss = 1.5\n" * 20 + "The config: {'seed': 1}\n") == {"seed": 1}


def test_only_a_launch_starts_the_search_again():
    dump = "The config: {'seed': 1}\n"
    assert settings_of(TRAINING + "Saving model checkpoint to out/checkpoint-29\n" + dump) == {}
    assert settings_of(TRAINING + dump + "Namespace(fold=1)\n") == {"fold": 1}


def test_lines_with_no_values_do_not_show_that_training_has_begun():
    waiting = "".join(f"Saved checkpoint to out/part-{n}.pt\n" for n in range(60))
    assert settings_of(waiting + DUMPS["namespace"] + "\n" + TRAINING) == BOTH


def test_a_dump_whose_lines_arrive_one_by_one_is_whole():
    lines = [
        "Settings:\n",
        "  lr: 0.001\n",
        "  batch_size: 32\n",
        "  arch: vit\n",
        "  seed: 7\n",
        "  depth: 12\n",
        TRAINING,
    ]
    parser = Parser()
    read = [batch for line in lines for batch in parser.feed(line.encode())] + parser.finish()
    assert {name: value for batch in read for name, value in batch.settings.items()} == BOTH | {"seed": 7, "depth": 12}
