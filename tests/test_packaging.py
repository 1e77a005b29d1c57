"""An editable install finds every file in the checkout, so only a built wheel shows what the lists leave out."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
UNSHIPPED = ("benchmarks/", "tests/", "sample_logs/make/")


def test_the_wheel_holds_every_module_and_data_file_and_nothing_else(tmp_path):
    # Built from a copy, since setuptools would ship whatever an earlier build left in the checkout.
    copy = tmp_path / "project"
    for init in ROOT.glob("*/__init__.py"):
        shutil.copytree(init.parent, copy / init.parent.name, ignore=shutil.ignore_patterns(".*", "__pycache__"))
    shutil.copy(ROOT / "__main__.py", copy)
    sources = [path.relative_to(copy).as_posix() for path in copy.rglob("*") if path.is_file()]
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)

    command = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, copy]  # by way of the sdist
    build = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert build.returncode == 0, build.stdout[-2000:] + build.stderr[-2000:]
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert shipped == {f"spiketail/{name}" for name in sources if not name.startswith(UNSHIPPED)}
