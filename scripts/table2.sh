#!/usr/bin/env bash
# Deng and Shrestha, Table 2: their model beside two baselines.
# "repaired" scores their published predictions once the answers are no longer rebuilt from word pieces.
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "table2"
title = "Table 2: baselines"
defaults = "--recipe paper --train squad-train --dev mrqa-squad-dev"
published = "--epochs 10 --batch-size 192 --synonyms nlpaug"
published_glove_dim = 300

[[rows]]
label = "Random, words"
flags = "--embedding random --tokenizer words --syn-prob 0"
paper = [37.70, 50.99]
repaired = [39.6, 52.5]

[[rows]]
label = "GloVe, words"
flags = "--embedding glove --tokenizer words --syn-prob 0"
paper = [48.07, 60.53]
repaired = [50.5, 62.3]
against = 1

[[rows]]
label = "DistilBERT, synonyms"
flags = "--embedding distilbert --tokenizer wordpiece --syn-prob 0.1"
paper = [61.43, 72.30]
repaired = [69.2, 78.6]
against = 2
PLAN
