#!/usr/bin/env bash
# Deng and Shrestha, Table 1: the chance that a question gains a synonym variant, with 0 as a control.
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "table1"
title = "Table 1: synonym probability"
defaults = "--recipe paper --embedding distilbert --train squad-train --dev mrqa-squad-dev"
published = "--epochs 10 --batch-size 192 --synonyms nlpaug"
published_glove_dim = 300
rows = [
  { label = "No synonyms",     flags = "--syn-prob 0" },
  { label = "Probability 0.1", flags = "--syn-prob 0.1", paper = [61.43, 72.30], against = 1 },
  { label = "Probability 0.2", flags = "--syn-prob 0.2", paper = [61.14, 72.14], against = 1 },
  { label = "Probability 0.3", flags = "--syn-prob 0.3", paper = [60.18, 71.29], against = 1 },
  { label = "Probability 0.4", flags = "--syn-prob 0.4", paper = [59.46, 70.67], against = 1 },
  { label = "Probability 0.5", flags = "--syn-prob 0.5", paper = [59.91, 70.83], against = 1 },
]
PLAN
