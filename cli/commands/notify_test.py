"""`spiketail notify-test`: send a message to each notification URL."""

from __future__ import annotations

import argparse
import os

from ...monitor.notify.notifier import VARIABLE, Notifier, load_urls
from ...monitor.settings import Settings, default_path
from ...series import InputError
from ..output import complain


def run(args: argparse.Namespace, settings: Settings) -> int:
    channels = Notifier(load_urls(settings.notify), old_news=False).channels
    if not channels:
        place = args.config or default_path()
        raise InputError(f'no notification URL is set; put urls = ["..."] under [notify] in {place}, or set {VARIABLE}')
    for channel in channels:
        channel.load()
    status = 0
    for channel in channels:
        if failure := channel.send_test(f"TEST spiketail on {os.uname().nodename} can reach you here"):
            complain(failure)
            status = 1
        else:
            print(f"{channel.name}: sent", flush=True)
    return status
