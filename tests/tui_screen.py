"""The app's workspace on a real monitor, driven by keys and read as text, with no event loop and no threads."""

from pathlib import Path

from msgspec.structs import replace
from spiketail.monitor.engine.monitor import Monitor
from spiketail.tui.grid.area import Grid
from spiketail.tui.model.session import Session
from spiketail.tui.workspace import Workspace


def healthy_loss(step):
    return 2 + 6 / (1 + step / 20) + 0.01 * (step * 7 % 5)


def log_text(steps, loss=healthy_loss, extra=lambda step: ""):
    return "".join(f"step {n} | loss {loss(n):.6g} | grad_norm {1 + n % 3 / 50:.3f}{extra(n)}\n" for n in steps)


def jump_at(step):
    return lambda n: healthy_loss(n) + 9 * (n >= step)


def read_number(text):
    """The value of a number as the screen writes it: 1,200, 40k, 2^15, 3e-4, NaN."""
    if text.startswith("2^"):
        return 2.0 ** int(text[2:])
    factor = {"k": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}.get(text[-1])
    return float(text[:-1]) * factor if factor else float(text.replace(",", ""))


class Screen:
    """Also stands in for the app, as the session's host."""

    def __init__(self, folder: Path, size=(100, 30), ascii_only=False, settings=None):
        self.folder, self.size, self.ascii_only = folder, size, ascii_only
        self.now = 0.0
        self.monitor = Monitor(settings, clock=lambda: self.now, file_events=False)
        self.session = Session(self.monitor)
        self.session.host = self
        self.workspace = Workspace(self.session)
        self.told, self.saved, self.clipboard = [], {}, ""
        self.grid = Grid(0, 0)
        self._stale = False
        self._supposed = self._painted = None

    def open(self, **logs):
        for name, text in logs.items():
            path = self.folder / f"{name}.log"
            path.write_text(text)
            self.monitor.open(str(path))
        return self.draw()

    def append(self, name, text):
        with (self.folder / f"{name}.log").open("a") as log:
            log.write(text)
        self.now += 10
        return self.draw()

    def draw(self):
        """Until there is nothing more to wait for."""
        for _ in range(60):
            self._stale = False
            self.monitor.settle()
            self.paint(self.monitor.snapshot)
            self.monitor.settle()
            if not self._stale and self.monitor.snapshot is self._painted:
                return self.text
        raise AssertionError("the screen never comes to rest")

    def paint(self, snapshot):
        self._painted = snapshot
        if self._supposed:
            (job, *others), (fields, diagnosis) = snapshot.jobs, self._supposed
            job = replace(job, diagnosis=replace(job.diagnosis, **diagnosis), **fields)
            snapshot = replace(snapshot, jobs=(job, *others))
        self.workspace.update(snapshot)
        self.grid = Grid(*self.size, self.ascii_only)
        self.workspace.render(self.grid)

    def suppose(self, diagnosis=None, **fields):
        """From now on, show the first job as if its snapshot had these fields, and its diagnosis those."""
        self._supposed = fields, diagnosis or {}
        return self.draw()

    def press(self, *keys):
        for key in keys:
            prompt = self.session.prompt
            if prompt and key not in ("enter", "escape"):
                prompt.edit(prompt.text + key if len(key) == 1 else prompt.text)
            else:
                self.workspace.press(key, key if len(key) == 1 else None)
            self.draw()
        return self.text

    def answer(self, key, text):
        """Open a prompt, and type its answer."""
        self.press(key)
        self.session.prompt.edit(text)
        return self.press("enter")

    def click(self, words):
        x, y = self.find(words)
        self.workspace.click(x, y)
        return self.draw()

    @property
    def text(self):
        return self.grid.text()

    def find(self, words):
        for y, line in enumerate(self.text.splitlines()):
            if words in line:
                return line.index(words), y
        raise AssertionError(f"{words!r} is not on screen:\n{self.text}")

    def rows(self):
        """The words of each line inside a box, with single spaces between them."""
        return [" ".join(line.strip("│┃").split()) for line in self.text.splitlines() if line.startswith("│")]

    def line(self, words):
        return self.text.splitlines()[self.find(words)[1]]

    def style(self, words):
        x, y = self.find(words)
        return self.grid.styles[y][x].split()

    def tell(self, message):
        self.told.append(message)

    def save(self, suffix, content):
        self.saved[suffix] = content

    def copy_to_clipboard(self, text):
        self.clipboard = text

    def redraw(self):
        self._stale = True

    def picture(self):
        return self.text

    def next_theme(self):
        pass

    def exit(self):
        pass
