"""The entry point: prepares the process, runs one command, and turns what can go wrong into one line."""

from __future__ import annotations

import gc
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from .arguments import parse


def main(argv: Sequence[str] | None = None) -> int:
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _run(argv: Sequence[str]) -> int:
    args = parse(argv)
    if getattr(args, "version", False):
        from importlib.metadata import version

        print("spiketail", version("spiketail"))
        return 0

    gc.disable()  # importing makes many objects and no garbage
    _import_numpy()
    _share_one_heap()
    from ..monitor.settings import load_settings
    from ..series import InputError
    from .output import complain

    command = importlib.import_module(f".commands.{args.module}", __package__)
    gc.freeze()
    gc.set_threshold(20_000)  # batches hold few cycles, and the default of 700 would look for them at every chunk
    gc.enable()

    if sys.stdout is None:
        complain("standard output is closed; send it to /dev/null instead")
        return 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        settings = load_settings(getattr(args, "config", None))
        if headline := getattr(args, "headline", None):
            settings = settings.with_headline(headline)
        if baseline := getattr(args, "baseline", None):
            from ..monitor.once import read_baseline

            settings = settings.with_baseline(read_baseline(baseline, settings))
        status = command.run(args, settings)
        sys.stdout.flush()
        return status
    except InputError as error:
        complain(str(error))
        return 2
    except OSError as error:
        # Or Python would try to write the rest at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        complain(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        return 2


def _import_numpy() -> None:
    """OpenBLAS would start a thread for each core, and fail under a login node's process limit."""
    name = "OPENBLAS_NUM_THREADS"
    own = os.environ.get(name)
    os.environ[name] = "1"
    importlib.import_module("numpy")
    # A hook may submit a job, which inherits the environment.
    if own is None:
        del os.environ[name]
    else:
        os.environ[name] = own


def _share_one_heap() -> None:
    """glibc would give each thread a heap of its own, for 6 MB more in all and 64 MB of address space apiece."""
    import ctypes

    m_arena_max = -8
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(m_arena_max, 1)
