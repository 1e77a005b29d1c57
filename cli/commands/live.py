"""`spiketail TARGET...`: the app, or a report where there is no terminal to show it on."""

from __future__ import annotations

import argparse
import os
import sys
from contextlib import ExitStack

from ...monitor.settings import Settings
from ..output import complain
from ..targets import targets_from


def run(args: argparse.Namespace, settings: Settings) -> int:
    if not sys.stdout.isatty() or os.environ.get("TERM", "dumb") in ("", "dumb"):
        return _report(args, settings)

    from ...monitor.engine.monitor import Monitor
    from ...monitor.notify.notifier import Notifier, load_urls
    from ...tui import main as tui

    with ExitStack() as stack:
        if args.demo:
            from .demo import replay

            args.targets += stack.enter_context(replay())
        monitor = Monitor(settings, targets=targets_from(args, follow=True))
        notifier = Notifier([] if args.demo else load_urls(settings.notify), old_news=False)
        notifier.attach(monitor)
        status = tui.run(lambda: monitor, ascii_only=args.ascii, theme=args.theme)
        for failure in notifier.close(status):
            complain(failure)
        return status


def _report(args: argparse.Namespace, settings: Settings) -> int:
    from . import report

    if args.demo:
        from ... import sample_logs

        args.targets.append(os.path.join(os.path.dirname(sample_logs.__file__), "*.log"))
    args.json, args.markdown, args.sort = False, False, None
    return report.run(args, settings)
