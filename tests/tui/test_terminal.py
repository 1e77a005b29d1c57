"""The installed command in a real pseudo-terminal."""

import fcntl
import os
import re
import select
import signal
import struct
import subprocess
import sys
import termios
import threading
from pathlib import Path

import pytest
from rich.console import COLOR_SYSTEMS, Console
from spiketail.series import InputError
from spiketail.tui.terminal.streams import check_threads, color_system
from tui_screen import jump_at, log_text

COMMAND = Path(sys.executable).with_name("spiketail")
PATIENCE = 60  # seconds; only a failure waits this long
LEAVES_FULL_SCREEN = b"\x1b[?1049l"


class Terminal:
    def __init__(self, *arguments, stdin=None, controlling=True, **environment):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", 24, 80, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.output = b""
        self.process = subprocess.Popen(
            [COMMAND, *arguments],
            stdin=stdin or self.slave,
            stdout=self.slave,
            stderr=subprocess.PIPE,
            env={"TERM": "xterm-256color", "LANG": "C.UTF-8", "XDG_CONFIG_HOME": "/nonexistent"} | environment,
            start_new_session=True,
            preexec_fn=(lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0)) if controlling else None,
        )

    def expect(self, wanted):
        """Text, whatever its styles; or raw bytes."""
        while wanted not in (self.output if isinstance(wanted, bytes) else self.text):
            assert select.select([self.master], [], [], PATIENCE)[0], f"no {wanted!r} in {self.text[-2000:]}"
            self.output += os.read(self.master, 1 << 16)

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]", "", self.output.decode(errors="replace"))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def ends_cleanly(self, code):
        self.expect(LEAVES_FULL_SCREEN)
        assert (self.process.wait(PATIENCE), self.process.stderr.read()) == (code, b"")
        assert termios.tcgetattr(self.slave) == self.modes


@pytest.fixture
def start():
    started = []
    yield lambda *arguments, **options: started.append(Terminal(*arguments, **options)) or started[-1]
    for terminal in started:
        terminal.process.kill()
        terminal.process.communicate()
        os.close(terminal.slave)
        if terminal.master is not None:
            os.close(terminal.master)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "job.out"
    path.write_text(log_text(range(1, 201)))
    return path


def test_a_jump_in_a_growing_log_raises_the_banner_and_three_keys_reach_its_line(start, log):
    terminal = start(log)
    terminal.expect("step 200")
    with log.open("a") as file:
        file.write(log_text(range(201, 260), jump_at(220)))
    terminal.expect("at step 220")
    terminal.expect("\x1b]2;✖ job.out - spiketail\x07".encode())
    terminal.type("\rL")
    terminal.expect("line 220 of 259")
    terminal.output = b""
    terminal.type("\x1b")
    terminal.expect("critical, open")
    os.write(terminal.master, b"\xe9\xffq")  # a Latin-1 keyboard
    terminal.ends_cleanly(0)


def test_keys_typed_during_start_up_are_not_lost(start, log):
    terminal = start(log)
    terminal.expect("step 200")
    terminal.type("\ns")  # as a terminal that is not yet raw sends enter
    terminal.expect("light smoothing")


def test_editing_keys_that_arrive_in_one_burst_keep_their_order(start, log):
    terminal = start(log)
    terminal.expect("step 200")
    terminal.type("L:19\x1b[D2\x01\x05\x7f7\rw")
    terminal.expect("wrap · line 127 of 200")


def test_keys_work_while_the_log_is_piped_in(start):
    terminal = start("-", stdin=subprocess.PIPE)
    terminal.process.stdin.write(("seq_len is quite long\n" + log_text(range(1, 51))).encode())
    terminal.process.stdin.flush()
    terminal.expect("step 50")
    terminal.type("?")
    terminal.expect("Everywhere")
    terminal.type("\x03")
    terminal.ends_cleanly(0)


@pytest.mark.parametrize("moment", ["step 200", b"\x1b]2;spiketail"], ids=["first frame", "running"])
def test_sigterm_restores_the_terminal_and_the_c_locale_gets_ascii(start, log, moment):
    terminal = start(log, LC_ALL="C")
    terminal.expect(moment)
    terminal.process.terminate()
    terminal.ends_cleanly(128 + signal.SIGTERM)
    assert terminal.output.isascii()


@pytest.mark.parametrize("gets_sighup", [True, False])
def test_it_exits_when_the_terminal_is_lost(start, log, gets_sighup):
    terminal = start(log, controlling=gets_sighup)
    terminal.expect(b"\x1b]2;spiketail")
    os.close(terminal.master)
    terminal.master = None
    assert terminal.process.wait(PATIENCE) == 128 + signal.SIGHUP


def test_a_dumb_terminal_gets_the_report(start, log):
    terminal = start(log, TERM="dumb")
    terminal.expect("job.out")
    assert terminal.process.wait(PATIENCE) == 0
    assert b"\x1b" not in terminal.output


def test_a_process_limit_gets_a_message(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    with pytest.raises(InputError, match="ulimit -u"):
        check_threads()


@pytest.mark.parametrize("term", ["xterm", "linux", "rxvt-16color", "tmux-256color", "xterm-kitty"])
@pytest.mark.parametrize("colorterm", ["", "truecolor", "24bit", "yes"])
def test_the_first_frame_has_the_colours_of_the_later_ones(monkeypatch, term, colorterm):
    monkeypatch.setenv("TERM", term)
    monkeypatch.setenv("COLORTERM", colorterm)
    assert color_system() is COLOR_SYSTEMS[Console(force_terminal=True).color_system]
