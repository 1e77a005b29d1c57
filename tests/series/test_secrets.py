import pytest
from spiketail.parsers.settings.values import flatten
from spiketail.series.secrets import mask_text

# Put together here, so that scanners for leaked keys find none in this file.
RANDOM = "a1B2c3D4" * 5


def mask_setting(name, value):
    return flatten({name: value})[name]


@pytest.mark.parametrize(
    "name",
    [
        "hf_token", "HF_TOKEN", "hub_token", "use_auth_token", "wandb.api_key", "apiKey", "wandb_key", "password",
        "db_pass", "AWS_SECRET_ACCESS_KEY", "client-secret", "OPENAI_APIKEY", "credentials", "push_to_hub_token",
    ],
)  # fmt: skip
def test_a_secret_is_known_by_its_name(name):
    assert mask_setting(name, "plain") == mask_setting(name, 1234) == "***"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_tokens", 256), ("eos_token", "</s>"), ("pad_token", "<|reserved_special_token_0|>"), ("token", "the"),
        ("tokenizer", RANDOM), ("metric_key", "val_acc_top1_of_the_epoch"), ("key", "loss"), ("forward_pass", "fast"),
        ("PWD", "/home/me"), ("hf_token", None), ("use_auth_token", True), ("hub_token", "<HUB_TOKEN>"),
        ("api_key", ""), ("api_key_file", "key.txt"), ("loss_per_token", 1.2345678901234567e-05),
        ("start_token", "beginning_of_sentence"),
        ("git_commit", "0123456789abcdef" * 2 + "01234567"), ("", "x"),
    ],
)  # fmt: skip
def test_an_ordinary_setting_is_kept(name, value):
    assert mask_setting(name, value) == value


@pytest.mark.parametrize("name", ["token", "key", "my_service_token"])
def test_a_doubtful_name_is_secret_if_its_value_looks_random(name):
    assert mask_setting(name, RANDOM) == "***"


def test_a_secret_within_an_ordinary_setting():
    assert mask_setting("storage", "mysql://me:hunter2@db/optuna") == "mysql://me:***@db/optuna"


@pytest.mark.parametrize(
    "line",
    [
        "Namespace(lr=0.1, hf_token='{}', max_new_tokens=256)",
        '{{"api_key": "{}", "lr": 0.1}}',
        '{{"log":"{{\\"api_key\\": \\"{}\\"}}"}}',
        "+ export WANDB_API_KEY={}",
        "python train.py --hub-token {} --lr 0.1",
        "['train.py', '--password', '{}', '--lr']",
        "  wandb_api_key ................ {}",
        "  password: {}",
        "│ hf_token │ {} │",
        "https://host/data?api_key={}&page=2",
        "cloning https://me:{}@host/repo.git failed",
        "Authorization: Basic {}",
        "curl -H 'X-Auth: Bearer {}'",
        "https://hooks.slack.com/services/{}",
        "https://bucket/x?X-Amz-Signature={}&a=1",
        "hf_token='{}",
        "hf_token: Optional[str] = '{}'",
        "api_keys=['{}'], lr=1",
        "huggingface-cli login --token {}",
        "WANDB_API_KEY_2={}",
        "[{{'name': 'HF_TOKEN', 'value': '{}'}}]",
        "hf_auth={0}, pwd={0}, ftp_pass={0}",
        "slack_webhook_url={}",
        "SPIKETAIL_NOTIFY={}",
        "curl -s -u me:{} https://host",
    ],
)
def test_a_secret_in_a_line(line):
    masked = line.format("***")
    assert mask_text(line.format("opensesame")) == masked
    assert mask_text(masked) == masked


@pytest.mark.parametrize("start", ["hf_", "sk-proj-", "ghp_", "xoxb-", "glpat-"])
def test_a_token_is_known_by_its_form(start):
    assert mask_text(f"logging in with {start}{RANDOM}.") == "logging in with ***."


@pytest.mark.parametrize(
    "line", ["+ wandb login --relogin {}", "https://{}@host/repo", "using API key {} for this", "token={}"]
)
def test_a_random_value_after_a_cue(line):
    assert mask_text(line.format(RANDOM)) == line.format("***")


def test_a_secret_may_hold_punctuation_or_be_a_list():
    assert mask_text("PASSWORD=a,b;c,lr=1 https://me:a/b@host") == "PASSWORD=***,lr=1 https://me:***@host"
    assert mask_text("api_keys=['a', 'b'], lr=1") == "api_keys=['***'], lr=1"


def test_a_telegram_bots_token():
    assert mask_text("https://host/bot123:abc-DEF/sendMessage") == "https://host/bot***/sendMessage"


def test_colours_do_not_hide_a_secret():
    assert mask_text("\x1b[33mapi_key\x1b[0m=\x1b[32m'abc'\x1b[0m") == "api_key='***'"


@pytest.mark.parametrize(
    "line",
    [
        "\x1b[32mstep 5 | loss 2.5 | tokens: 4096 | ms/token: 0.5\x1b[0m",
        "KeyError: 'loss'",
        "Missing key(s) in state_dict: 'lm_head.weight'",
        "the password is wrong",
        "train.py --use_auth_token --lr 0.1",
        "eos_token='<|im_end|>', hub_token=<HUB_TOKEN>, token=None",
        "tcp://node01:29500 and git@host:me/repo and ssh://git@host/repo",
        "saved to /runs/task-12345678901234567890/hf_model",
        "https://host:8080/models/bert@main",
        "run wandb login first, with auth=basic",
        "forward pass: 12 ms",
        "['password', 'email']",
    ],
)
def test_an_ordinary_line_is_kept(line):
    assert mask_text(line) == line
