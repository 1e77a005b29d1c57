#!/usr/bin/env bash
# Remake the real samples. $PYTHON needs torch, transformers, accelerate and lightning.
set -euo pipefail
samples=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# Warnings would name the folder that the libraries are installed in.
export PYTHONWARNINGS=ignore PYTHONUNBUFFERED=1
"${PYTHON:-python3}" "$samples/make/run_trainer.py" > "$samples/trainer-blowup.log" 2>&1
cp out/checkpoint-600/trainer_state.json "$samples/trainer_state.json"
"${PYTHON:-python3}" "$samples/make/run_lightning.py" 2>&1 | sed '/ Tip: /d' > "$samples/lightning-early-stop.log"
