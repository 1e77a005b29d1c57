"""Makes docs/screenshot.svg: the app on the sample logs, caught partway. Run it with `make screenshot`."""

import asyncio
import tempfile
from importlib.resources import files
from pathlib import Path

from spiketail.monitor.engine.monitor import Monitor
from spiketail.tui.app import SpiketailApp
from spiketail.tui.grid.palette import Palette
from spiketail.tui.model.session import Session
from spiketail.tui.workspace import Workspace

# How much of each log has been written. The first job's loss scale has collapsed, and it is still running.
SHARES = {
    "neox-scale-collapse.log": 0.93,
    "grpo-collapse.log": 0.9,
    "lost-rank.log": 0.7,
    "neox-comms-slowdown.log": 0.8,
    "megatron-spike.log": 1.0,
}
SIZE = (132, 44)


async def photograph(folder: Path) -> str:
    monitor = Monitor(file_events=False)
    for name, share in SHARES.items():
        lines = files("spiketail.sample_logs").joinpath(name).read_bytes().splitlines(keepends=True)
        (folder / name).write_bytes(b"".join(lines[: int(share * len(lines))]))
        monitor.open(str(folder / name))
    monitor.settle()
    app = SpiketailApp(Workspace(Session(monitor)), Palette("dark"))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause()
        return app.picture()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(__file__).with_suffix(".svg").write_text(asyncio.run(photograph(Path(scratch))), encoding="utf-8")
