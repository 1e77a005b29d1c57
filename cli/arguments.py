"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

SHELLS = ("bash", "zsh")

_TARGETS = "a log file, a folder, a quoted glob, a Slurm job id, or - for standard input"
_OPTIONS: dict[str, dict[str, Any]] = {
    "targets": {"nargs": "*", "metavar": "TARGET", "help": _TARGETS},
    "--me": {"action": "store_true", "help": "all my Slurm jobs"},
    "--user": {"metavar": "NAME", "help": "all that user's Slurm jobs"},
    "--since": {"metavar": "TIME", "help": "with --me or --user: also the jobs that ended in the last 12h, 2d, ..."},
    "--name": {"metavar": "GLOB", "help": "with --me or --user: only the jobs whose names match"},
    "--demo": {"action": "store_true", "help": "replay the sample logs"},
    "--join": {"action": "store_true", "help": "read a chain of resubmitted jobs as one run"},
    "--separate": {"action": "store_true", "help": "every file is a run of its own"},
    "--headline": {"metavar": "GLOB", "help": "the series to lead with, and to watch"},
    "--json": {"action": "store_true", "help": "print JSON"},
    "--exec": {"metavar": "CMD", "help": "run CMD with /bin/sh for each new critical alert"},
    "--metric": {"action": "append", "metavar": "GLOB", "help": "only the metrics that match; may be repeated"},
    "--format": {"choices": ("csv", "jsonl"), "default": "csv", "help": "default: csv"},
    "--sort": {"metavar": "METRIC", "help": "order several runs by a metric or a setting, best first"},
    "--markdown": {"action": "store_true", "help": "print Markdown"},
    "--baseline": {"metavar": "TARGET", "help": "a run to draw behind each, and to warn of falling behind"},
    "--output": {"metavar": "FILE", "required": True, "help": "the picture: .png, .svg or .pdf"},
    "--ascii": {"action": "store_true", "help": "draw with ASCII characters only"},
    "--theme": {"metavar": "NAME", "help": "dark, light or ansi"},
    "--config": {"metavar": "FILE", "help": "settings (default: ~/.config/spiketail/config.toml)"},
    "--version": {"action": "store_true", "help": "print the version"},
    "jobid": {"metavar": "JOBID", "help": "a running Slurm job of yours"},
    "shell": {"choices": SHELLS},
}
_JOBS = "targets --me --user --since --name"
_SHORT = {"--output": ["-o"]}


class Command(NamedTuple):
    """One command, and what its --help says."""

    module: str  # in `commands`; it has run(args, settings)
    summary: str
    options: str
    examples: dict[str, str]


LIVE = Command(
    "live",
    "Follow training logs live, and see when and why a run went wrong.",
    f"{_JOBS} --demo --join --separate --headline --baseline --ascii --theme --config --version",
    {
        "job.out": "follow one log",
        "'sweep/*.out'": "a tab for each, new ones too",
        "123456": "a Slurm job, by its id",
        "--me": "all my Slurm jobs",
        "--demo": "see it work on the sample logs",
        "report job.out": "what happened, in a few lines",
    },
)
COMMANDS = {
    "report": Command(
        "report",
        "Diagnose jobs once. Exits 1 if one failed or has a critical alert open.",
        f"{_JOBS} --join --separate --headline --baseline --sort --json --markdown --ascii --config",
        {
            "report job.out": "a summary to paste into a chat",
            "report --me --since 12h": "what happened to my Slurm jobs overnight",
            "report --json runs/": "every job in a folder, as JSON",
        },
    ),
    "export": Command(
        "export",
        "Print every point of each run as segment,step,metric,value.",
        "targets --join --separate --metric --format --config",
        {"export job.out > all.csv": "", "export job.out --metric '*loss' --format jsonl": ""},
    ),
    "plot": Command(
        "plot",
        "Draw runs for a slide, with their incidents marked.",
        "targets --join --separate --headline --baseline --metric --output --config",
        {"plot job.out -o loss.png": "", "plot runs/ --metric 'val_*' -o sweep.pdf": "the runs on one chart"},
    ),
    "watch": Command(
        "watch",
        "Follow jobs with no screen, and print a line for each change of an alert.",
        f"{_JOBS} --join --separate --headline --baseline --json --exec --config",
        {"watch --me": "under tmux or nohup", "watch job.out --exec 'cat >> alerts.jsonl'": "keep critical alerts"},
    ),
    "probe": Command(
        "probe",
        "Show where each rank of a running Slurm job is now. It runs py-spy and nvidia-smi on the job's nodes.",
        "jobid --json",
        {"probe 123456": "when a job hangs: the odd rank comes first"},
    ),
    "explain": Command(
        "explain",
        "Show how each kind of line was read, and which were not.",
        "targets --config",
        {"explain job.out": "when a metric is missing or wrong"},
    ),
    "notify-test": Command(
        "notify_test", "Send a test message to each notification URL.", "--config", {"notify-test": ""}
    ),
    "completion": Command(
        "completion",
        "Print a script for shell completion.",
        "shell",
        {"completion bash > ~/.local/share/bash-completion/completions/spiketail": ""},
    ),
}


class _ArgumentParser(argparse.ArgumentParser):
    """Reports a mistake in one line, where argparse would print the whole usage."""

    def error(self, message: str) -> NoReturn:
        from .output import complain

        complain(f"{message}; see {self.prog} --help")
        raise SystemExit(2)


def add_options(parser: argparse.ArgumentParser, names: Sequence[str]) -> dict[str, argparse.Action]:
    return {name: parser.add_argument(*_SHORT.get(name, ()), name, **_OPTIONS[name]) for name in names}


def _parser(name: str | None) -> argparse.ArgumentParser:
    command = COMMANDS[name] if name else LIVE
    width = max(map(len, command.examples))
    sections = {
        "commands": []
        if name
        else [f"{other:<11} {about.summary.split('. ')[0]}" for other, about in COMMANDS.items()],
        "examples": [f"spiketail {example:<{width}}  {use}" for example, use in command.examples.items()],
    }
    parser = _ArgumentParser(
        prog=f"spiketail {name or ''}".strip(),
        usage=None if name else "spiketail [COMMAND] [OPTION]... [TARGET]...",
        description=command.summary,
        epilog="\n\n".join(
            "\n  ".join([f"{title}:", *(line.rstrip(". ") for line in lines)])
            for title, lines in sections.items()
            if lines
        ),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_options(parser, command.options.split())
    parser.set_defaults(module=command.module)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """The first word that is no option may name a command. `targets` includes --me, if it was given."""
    valued = [name for name, option in _OPTIONS.items() if "action" not in option or "metavar" in option]
    valued += [short for name in valued for short in _SHORT.get(name, ())]
    before = [None, *argv]
    first = next((at for at, word in enumerate(argv) if not word.startswith("-") and before[at] not in valued), None)
    name = argv[first] if first is not None and argv[first] in COMMANDS and "--" not in argv[:first] else None
    words = [word for at, word in enumerate(argv) if not (name and at == first)]
    # Only the plain parse honours "--" in every version of Python.
    args = _parser(name).parse_args(words) if "--" in words else _parser(name).parse_intermixed_args(words)
    if getattr(args, "join", False) and args.separate:
        _parser(name).error("--join and --separate are opposites: give one")
    if getattr(args, "me", False):
        args.targets.append("--me")
    return args
