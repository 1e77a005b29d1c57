"""Masks tokens, keys and passwords, in settings and in any line of text."""

from __future__ import annotations

import re
from functools import lru_cache

from .patterns import lazy_regex

MASK = "***"

_WORD = lazy_regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# A name that ends in one of these holds a secret, whatever comes before.
_SECRET_ENDING = lazy_regex(
    r"(password|passwd|passphrase|secrets?|credentials?|authorization|cookie|webhook|apikeys?|accesskey|secretkey|privatekey"
    r"|(access|auth|api|hf|hub|bot)token)$"
)
_SECRET_PAIRS = frozenset({("api", "keys"), ("webhook", "url"), ("spiketail", "notify")})
_SERVICES = frozenset(
    {"hf", "huggingface", "hub", "wandb", "comet", "neptune", "mlflow", "clearml", "swanlab", "databricks", "kaggle"}
    | {"openai", "anthropic", "azure", "aws", "gcp", "ngc", "github", "gh", "gitlab", "slack", "telegram", "discord"}
)
# Most names that end in "key" are those of a column or a metric, so a key is secret only after one of these words.
_KINDS_OF_KEY = _SERVICES | {"api", "access", "secret", "private", "auth", "account", "license", "encryption"}
_KINDS_OF_KEY |= {"signing", "subscription", "app", "client", "ssh"}
# Most names that end in "token" are a tokenizer's, so the others are secret only if their value looks random.
_KINDS_OF_TOKEN = _SERVICES | {"api", "access", "secret", "private", "auth", "bearer", "session", "refresh", "bot"}
_KINDS_OF_TOKEN |= {"oauth", "security", "tracking"}
_KINDS_OF_PASSWORD = _SERVICES | {
    "db",
    "mysql",
    "redis",
    "smtp",
    "mail",
    "email",
    "ftp",
    "sftp",
    "ssh",
    "proxy",
    "user",
}
_RANDOM_LOOKING = lazy_regex(r"(?=[^0-9]*[0-9])(?=[^A-Za-z]*[A-Za-z])[\w.+/=:-]{16,}")
# Values that only say whether there is a secret, and what libraries print in the place of one.
_NO_VALUE = lazy_regex(r"|none|null|true|false|\*+|<\w+>", re.IGNORECASE)

# Secrets that their own form gives away, under any name or none.
_KNOWN_FORM = lazy_regex(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:hf|api_org)_[A-Za-z0-9]{30,}"  # Hugging Face
    r"|(?:sk-|nvapi-|glpat-|xox[abeprs]-|wandb_v1_|gh[opsru]_|github_pat_)(?=[\w-]{0,200}[0-9])[\w-]{20,}"
    r"|A[KS]IA[A-Z0-9]{16}\b"  # AWS
    r"|AIza[\w-]{35}"  # Google
    r"|eyJ[\w-]{8,2000}\.eyJ[\w-]{8,}\.[\w-]*"  # a JSON Web Token
    r")"
)
# Secrets that follow something which gives them away. That part, the first group, stays.
_AFTER_A_CUE = lazy_regex(
    r"(://[^\s/:@]{0,200}:)(?!\d+/)[^\s'\",]{1,500}(?=@)"  # the password in a URL, but no port
    r"|(\bcurl .{0,200}?(?:-u|--user) ['\"]?[^\s:]{1,200}:|\bsshpass -p ?)[^\s'\"]+"
    r"|(https?://)[\w-]{1,500}(?=@)"  # a token in the place of the user
    r"|(\bBearer +)[\w.~+/=-]{8,}"
    r"|((?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com)/)[\w/@-]+"
    r"|(/bot)\d+:[\w-]+"  # Telegram
    r"|([?&](?i:sig|(?:x-amz-|x-goog-)?signature)=)[\w%+/=-]+"  # a signed URL
    r"|(\bwandb login +(?:--\w+ +)*)(?![a-z]{1,12}\b)\w[\w-]*"
    r"|(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^'\"]+"
)
# The end of a name that may be a secret's, and what parts it from its value: a type, as in `token: str = `; the key
# of Kubernetes's `{name: TOKEN, value: ...}`; a sign; or only a comma or a space.
_NAME_END = lazy_regex(
    r"(?i:token|keys?|secret|pass(?:word|wd|phrase)?|pwd|credentials?|auth(?:orization)?|cookie|webhook(?:_url)?|_notify)"
    r"(?:_?\d)?(?P<separator>: [\w.\[\]| ]{1,40} = |[\"']?,\s*[\"']?value[\"']?: *"
    r"|\\?[\"']?[ \t]*(?:=>|[=:]|\.{3,}|[|│])[ \t]*|[\"'],[ \t]*|[ \t]+)"
)
_NAME_BACKWARDS = lazy_regex(r"[\w.-]*")
_VALUE = lazy_regex(
    r"""\[?b?(?P<quote>\\?["'])(?P<quoted>.*?)(?:(?<!\\)(?P=quote)|$)"""
    r"""|(?:(?:Bearer|Basic|[Tt]oken) +)?(?P<bare>[^\s"'{\[(](?:[^\s"',;&)}\]]|[,;&)}\]](?=\w)(?![\w-]{1,40}=))*)""",
    re.MULTILINE,
)
# Each pattern above needs one of these. Most lines have none, and are spared the slower searches.
_ANY_CUE = lazy_regex(
    r"token|key|secret|pass|pwd|credential|auth|cookie|bearer|://|hook|_notify|curl|/bot|sig|wandb"
    r"|hf_|api_org|sk-|nvapi-|glpat-|xox|gh[opsru]_|github_pat|a[ks]ia|aiza|eyj"
)
_COLOUR = lazy_regex(r"\x1b\[[0-9;]*m")
_LONGEST_NAME = _TELLING_LENGTH = 80


def is_secret(name: str, value: object) -> bool:
    """Whether a setting's value must not be shown."""
    if value is None or isinstance(value, bool):
        return False
    verdict = _judge_name(name[-_LONGEST_NAME:])
    if not isinstance(value, str):
        return bool(verdict)
    if verdict is False or _NO_VALUE.fullmatch(value):
        return False
    return verdict or bool(_RANDOM_LOOKING.fullmatch(value))


def mask_text(text: str) -> str:
    """The text, with every secret in it masked. Masking it again changes nothing."""
    if not _ANY_CUE.search(text.lower()):
        return text
    plain = _COLOUR.sub("", text)  # a pretty-printer's colours come between a name and its value
    masked = _KNOWN_FORM.sub(MASK, plain)
    masked = _AFTER_A_CUE.sub(lambda match: match[match.lastindex or 0] + MASK, masked)
    masked = _mask_named_values(masked)
    return text if masked == plain else masked


@lru_cache(maxsize=4096)
def _judge_name(name: str) -> bool | None:
    """Whether this is the name of a secret. None if that depends on the value."""
    *before, last = [word.lower() for word in _WORD.findall(name)] or [""]
    if _SECRET_ENDING.search(last):
        return True
    if last in ("pass", "pwd"):  # "forward_pass" and the shell's PWD are no passwords
        return name == "pwd" or not _KINDS_OF_PASSWORD.isdisjoint(before[-1:])
    if last == "auth":
        return not _SERVICES.isdisjoint(before[-1:]) or None
    if (*before[-1:], last) in _SECRET_PAIRS:
        return True
    if last == "key":
        return not _KINDS_OF_KEY.isdisjoint(before[-1:]) or (None if not before else False)
    if last == "token":
        return not _KINDS_OF_TOKEN.isdisjoint(before[-1:]) or name == "--token" or None
    return False


def _mask_named_values(text: str) -> str:
    """As in `api_key=abc`, `"token": "abc"`, `--password abc` and the rows of a table of arguments."""
    parts, done = [], 0
    for end in _NAME_END.finditer(text):
        # Its start decides, which keeps a long line of many names from being read again for each.
        if end.start() < done or not (start := _VALUE.match(text, end.end(), end.end() + _TELLING_LENGTH)):
            continue
        name = _name_before(text, end.start("separator"))
        group = "quoted" if start["quote"] else "bare"
        if is_secret(name, start[group]) and _is_assignment(name, end["separator"], start[group]):
            value = _VALUE.match(text, end.end()) or start
            parts += [text[done : value.start(group)], MASK]
            done = value.end(group)
            if value[0].startswith("["):  # the rest of a list of secrets
                done = max(done, text.find("]", done) - len(value["quote"]))
    return "".join([*parts, text[done:]])


def _name_before(text: str, end: int) -> str:
    before = text[max(0, end - _LONGEST_NAME) : end]
    backwards = _NAME_BACKWARDS.match(before[::-1])
    return backwards[0][::-1] if backwards else ""


def _is_assignment(name: str, separator: str, value: str) -> bool:
    """A space or a comma gives a value to a command's option, but in "the password is wrong" it gives none."""
    if separator.strip(" \t\"',"):
        return True
    return not value.startswith("-") if name.startswith("-") else bool(_RANDOM_LOOKING.fullmatch(value))
