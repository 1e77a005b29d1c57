"""Imports point up the list of stages, and heavy libraries stay where they are needed."""

import ast
import os
import subprocess
import sys
from collections import Counter, defaultdict
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "series": set(),
    "sources": {"series"},
    "parsers": {"series"},
    "detectors": {"series"},
    "monitor": {"series", "sources", "parsers", "detectors", "sample_logs"},
    "tui": {"series", "detectors", "monitor"},
    "cli": {"series", "sources", "parsers", "detectors", "monitor", "tui", "sample_logs"},
}


def imports(path):
    package = ".".join(["spiketail", *path.relative_to(ROOT).parent.parts])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def importers(library):
    paths = (path for stage in MAY_IMPORT for path in (ROOT / stage).rglob("*.py"))
    return [path.relative_to(ROOT) for path in paths if any(name.split(".")[0] == library for name in imports(path))]


def loaded_by(*arguments):
    code = (
        "import atexit, sys; from spiketail.cli.main import main; atexit.register(lambda: print(*sys.modules)); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True)
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.parametrize("stage", MAY_IMPORT)
def test_imports_point_up(stage):
    for path in (ROOT / stage).rglob("*.py"):
        stages = {name.split(".")[1] for name in imports(path) if name.startswith("spiketail.")}
        assert stages <= {stage, *MAY_IMPORT[stage]}, path


def test_only_the_screen_imports_textual_and_one_module_plotext():
    assert {path.parts[0] for path in importers("textual")} == {"tui"}
    assert len(importers("plotext")) == 1


def test_help_loads_no_library():
    assert not loaded_by("--help") & {"numpy", "textual", "shtab", "spiketail.series"}


@pytest.mark.parametrize("command", ["report", "export", "watch"])
def test_commands_that_print_load_no_screen(command, tmp_path):
    (log := tmp_path / "job.out").write_text("step 1 | loss 2.5\n")
    # watch would wait for more, unless the settings stop it once everything is imported.
    modules = loaded_by(command, str(log), *["--config", str(log)] * (command == "watch"))
    assert f"spiketail.cli.commands.{command}" in modules
    assert not modules & {"textual", "rich", "plotext", "watchfiles", "google.protobuf"}


def modules():
    """Each source file by its dotted name. A package's `__init__` stands for the package."""
    paths = (path for stage in MAY_IMPORT for path in (ROOT / stage).rglob("*.py"))
    return {
        ".".join(["spiketail", *path.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__"): path
        for path in paths
    }


def module_graph():
    """What each module imports, be it lazily or only for its types."""
    known = modules()

    def module_of(name):
        return name if name in known else name.rpartition(".")[0]

    return {name: {module_of(other) for other in imports(path)} & known.keys() - {name} for name, path in known.items()}


def test_no_modules_import_one_another_in_a_circle():
    TopologicalSorter(module_graph()).prepare()


def test_no_subfolders_import_one_another_in_a_circle():
    """The files at the top of a folder are left out: its subfolders share them, and they put those together."""
    known, graph = modules(), defaultdict(set)
    for name, imported in module_graph().items():
        for other in imported:
            ours, theirs = known[name].parent, known[other].parent
            if not (ours.is_relative_to(theirs) or theirs.is_relative_to(ours)):
                shared = len(Path(os.path.commonpath([ours, theirs])).parts)
                graph[ours.parts[: shared + 1]].add(theirs.parts[: shared + 1])
    TopologicalSorter(graph).prepare()


def test_no_folder_holds_more_than_eighteen_modules():
    sizes = Counter(path.parent.relative_to(ROOT) for path in modules().values() if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 18} == {}


def classes():
    for path in modules().values():
        tree = ast.parse(path.read_text(encoding="utf-8"))
        yield from ((node, path.relative_to(ROOT)) for node in ast.walk(tree) if isinstance(node, ast.ClassDef))


def test_each_class_has_a_name_of_its_own():
    homes = defaultdict(list)
    for node, path in classes():
        homes[node.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_each_class_says_what_it_is():
    assert [f"{path}: {node.name}" for node, path in classes() if not ast.get_docstring(node)] == []


def test_every_pattern_that_is_compiled_at_first_use_compiles():
    code = """
import gc, importlib, pkgutil, sys
from spiketail.series.patterns import lazy_regex
for stage in sys.argv[1:]:
    package = importlib.import_module(f"spiketail.{stage}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
print(len([found.search for found in gc.get_objects() if type(found) is type(lazy_regex(""))]))
"""
    done = subprocess.run([sys.executable, "-c", code, *MAY_IMPORT], capture_output=True, text=True, check=True)
    assert int(done.stdout) > 100


def test_charts_load_no_image_library_and_leave_it_importable():
    code = "import sys, spiketail.tui.parts.plot; print('PIL.Image' in sys.modules); import PIL.Image"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"
