"""`spiketail completion SHELL`."""

from __future__ import annotations

import argparse

import shtab

from ..monitor.settings import Settings
from .arguments import COMMANDS, LIVE, add_options


def run(args: argparse.Namespace, settings: Settings) -> int:
    parser = argparse.ArgumentParser(prog="spiketail")
    _add(parser, [name for name in LIVE.options.split() if name != "targets"])
    commands = parser.add_subparsers()
    for name, command in COMMANDS.items():
        _add(commands.add_parser(name, help=command.summary), command.options.split())
    print(shtab.complete(parser, args.shell))
    return 0


def _add(parser: argparse.ArgumentParser, names: list[str]) -> None:
    for name, action in add_options(parser, names).items():
        if name in ("targets", "--config"):
            action.complete = shtab.FILE  # pyright: ignore[reportAttributeAccessIssue]
