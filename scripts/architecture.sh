#!/usr/bin/env bash
# The architecture ablation: the default recipe without each part of the network in turn.
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "architecture"
title = "Architecture ablation"
defaults = "--recipe fast --embedding distilbert --train squad-train --dev squad-dev"
rows = [
  { label = "Full network",          flags = "--alignment attention --question-pooling attention --match-features" },
  { label = "No alignment",          flags = "--alignment none      --question-pooling attention --match-features",    against = 1 },
  { label = "Mean question pooling", flags = "--alignment attention --question-pooling mean      --match-features",    against = 1 },
  { label = "No match features",     flags = "--alignment attention --question-pooling attention --no-match-features", against = 1 },
]
PLAN
