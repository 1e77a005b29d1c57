"""Coverage-guided fuzzing of the parser and the detectors behind it: `make fuzz`. Needs atheris.

What it finds becomes a case in parsers/test_awkward_logs.py.
"""

import sys
import warnings
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["spiketail"]):
    from awkward import check
    from parsing import FORMAT_TABLES

if __name__ == "__main__":
    warnings.simplefilter("error", RuntimeWarning)
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for name, table in FORMAT_TABLES.items():
        for number, sample in enumerate(table["samples"]):
            (corpus / f"{name}-{number}").write_text(sample["text"], encoding="utf-8")
    (corpus / "table").write_text("step,epoch,loss,val_loss\n1,0,2.5,\n2,0,2.25,2.5\n3,1,nan,\n1,0,2.5,\n2,0,2.0,\n")
    (corpus / "state").write_text('{\n "log_history": [\n {\n "loss": 2.5,\n "step": 1\n }\n ],\n "max_steps": 9\n}')
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
