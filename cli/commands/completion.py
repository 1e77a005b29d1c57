"""`spiketail completion SHELL`."""

from __future__ import annotations

import argparse

import shtab

from ...monitor.settings import Settings
from ..arguments import COMMANDS, LIVE, add_options

# With subcommands, shtab would offer no file as the first word, which is the commonest use.
_WORDS = " ".join(COMMANDS)
_FIRST_WORD = {"bash": "_spiketail_files_and_commands", "zsh": "_spiketail_files_and_commands"}
_PREAMBLE = {
    "bash": f'_spiketail_files_and_commands() {{ local IFS=" "; compgen -f -W "{_WORDS}" -- "$1"; }}',
    "zsh": f"_spiketail_files_and_commands() {{ _alternative 'commands:command:({_WORDS})' 'files:log:_files' }}",
}


def run(args: argparse.Namespace, settings: Settings) -> int:
    parser = argparse.ArgumentParser(prog="spiketail")
    first = parser.add_argument("first", metavar="COMMAND")
    names = {name: None for command in (LIVE, *COMMANDS.values()) for name in command.options.split()}
    actions = add_options(parser, [name for name in names if name != "shell"])
    for action, words in ((first, _FIRST_WORD), (actions["targets"], shtab.FILE), (actions["--config"], shtab.FILE)):
        action.complete = words  # pyright: ignore[reportAttributeAccessIssue]
    print(shtab.complete(parser, args.shell, preamble=_PREAMBLE[args.shell]))
    return 0
