"""How well do the tests pin the heuristics? Drop one operand from a random `and`, and see whether a test fails.

    python tests/dropped_operand.py parsers --seed 7
    python tests/dropped_operand.py detectors/state --count 10 --tests tests/detectors/test_endings.py

It works on a copy of the project, and exits 1 if more than one change in six went unnoticed.
"""

import argparse
import ast
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 600  # seconds; a change that makes the tests loop for ever has been noticed


class Operand(NamedTuple):
    """One operand of one `and`."""

    path: Path  # from the project's root
    expression: int  # which of the file's `and` expressions
    position: int


def conjunctions(tree):
    return [node for node in ast.walk(tree) if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And)]


def choose(target, count, seed):
    """`count` different expressions under a folder or in a file, and a random operand of each."""
    paths = [target] if target.is_file() else sorted(target.rglob("*.py"))
    expressions = [
        (path.relative_to(ROOT), number, len(node.values))
        for path in paths
        for number, node in enumerate(conjunctions(ast.parse(path.read_text(encoding="utf-8"))))
    ]
    rng = random.Random(seed)
    chosen = rng.sample(expressions, min(count, len(expressions)))
    return [Operand(path, number, rng.randrange(size)) for path, number, size in chosen]


def without(operand, source):
    """The source with the operand dropped, and a description of the change."""
    tree = ast.parse(source)
    node = conjunctions(tree)[operand.expression]
    dropped = node.values.pop(operand.position)
    return ast.unparse(tree), f"{operand.path}:{dropped.lineno}: without `{ast.unparse(dropped)}`"


def tests_pass(project, tests):
    # With no bytecode cache, a change can never be hidden by a stale one.
    environment = {**os.environ, "PYTHONPATH": str(project.parent), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-m", "pytest", "-x", "-q", "-p", "no:cacheprovider", *tests]
    try:
        return not subprocess.run(
            command, cwd=project, env=environment, capture_output=True, timeout=PATIENCE
        ).returncode
    except subprocess.TimeoutExpired:
        return False


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("target", type=Path, help="a folder or a file of the source")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--tests", nargs="+", help="default: the tests of that stage, and of the sample logs")
    args = parser.parse_args()
    target = args.target.resolve()
    tests = args.tests or [f"tests/{target.relative_to(ROOT).parts[0]}", "tests/test_sample_logs.py"]
    operands = choose(target, args.count, args.seed)

    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "spiketail")
        shutil.copytree(ROOT, project, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
        if not tests_pass(project, tests):
            sys.exit("the tests fail before any change")
        for operand in operands:
            path = project / operand.path
            source = path.read_text(encoding="utf-8")
            changed, description = without(operand, source)
            path.write_text(changed, encoding="utf-8")
            unnoticed = tests_pass(project, tests)
            path.write_text(source, encoding="utf-8")
            missed += unnoticed
            print("MISSED " if unnoticed else "noticed", description, flush=True)
    print(f"{missed} of {len(operands)} went unnoticed")
    return int(missed * 6 > len(operands))


if __name__ == "__main__":
    sys.exit(main())
