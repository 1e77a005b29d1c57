"""Makes docs/screenshot.svg: the demo, stopped at one moment. Run it with `make screenshot`."""

import asyncio
import tempfile
from pathlib import Path

from spiketail.monitor.demo import SCRIPT, Copy
from spiketail.monitor.engine import Monitor
from spiketail.tui.app import SpiketailApp
from spiketail.tui.palette import Palette
from spiketail.tui.session import Session
from spiketail.tui.workspace import Workspace

SECONDS = 20  # into the demo: the first job's loss scale has collapsed, and it is still running
SIZE = (132, 36)


async def photograph(folder: Path) -> str:
    now = 0
    monitor = Monitor(clock=lambda: now, file_events=False)
    copies = [Copy(folder, name) for name in list(SCRIPT)[:5]]
    for now in range(0, SECONDS + 1, 5):
        for copy in copies:
            copy.advance(now)
            if not now:
                monitor.open(str(copy.path))
        monitor.settle()
    app = SpiketailApp(Workspace(Session(monitor)), Palette("dark"))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.press("1")
        return app.export_screenshot(title="spiketail --demo", simplify=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(__file__).with_suffix(".svg").write_text(asyncio.run(photograph(Path(scratch))), encoding="utf-8")
