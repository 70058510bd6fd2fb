#!/usr/bin/env bash
# Trains the bundled reader and puts it in reader/bundled/. The datasets must be in $READER_DATA (docs/data.md).
# The last epoch is kept and the scores are fitted on held-out training questions, so no dev set chooses anything.
# Afterwards, scripts/fit_retrieval.py refits the score of retrieved answers.
set -euo pipefail
cd "$(dirname -- "$0")/.."
python=.venv/bin/python
[[ -x $python ]] || python=python
$python scripts/train_bundled.py "$@"
