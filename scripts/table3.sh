#!/usr/bin/env bash
# Deng and Shrestha, Table 3: the ablation, plus GloVe on word pieces, which they could not run.
# Their "MRQA" tokenization is `words` here, and their "Hugging Face" is `wordpiece`.
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "table3"
title = "Table 3: ablation"
defaults = "--recipe paper --train squad-train --dev mrqa-squad-dev"
published = "--epochs 10 --batch-size 192 --synonyms nlpaug"
published_glove_dim = 300
rows = [
  { label = "Random, words",                 flags = "--embedding random     --tokenizer words     --syn-prob 0",   paper = [37.70, 50.99] },
  { label = "Random, words, synonyms",       flags = "--embedding random     --tokenizer words     --syn-prob 0.1", paper = [37.05, 50.45], against = 1 },
  { label = "Random, word pieces",           flags = "--embedding random     --tokenizer wordpiece --syn-prob 0",   paper = [36.82, 50.60], against = 1 },
  { label = "Random, word pieces, synonyms", flags = "--embedding random     --tokenizer wordpiece --syn-prob 0.1", paper = [36.31, 49.77], against = 3 },
  { label = "GloVe, words",                  flags = "--embedding glove      --tokenizer words     --syn-prob 0",   paper = [48.07, 60.53], against = 1 },
  { label = "GloVe, words, synonyms",        flags = "--embedding glove      --tokenizer words     --syn-prob 0.1", paper = [47.24, 59.69], against = 5 },
  { label = "GloVe, word pieces",            flags = "--embedding glove      --tokenizer wordpiece --syn-prob 0",   against = 5 },
  { label = "GloVe, word pieces, synonyms",  flags = "--embedding glove      --tokenizer wordpiece --syn-prob 0.1", against = 7 },
  { label = "DistilBERT",                    flags = "--embedding distilbert --tokenizer wordpiece --syn-prob 0",   paper = [62.88, 73.77], against = 5 },
  { label = "DistilBERT, synonyms",          flags = "--embedding distilbert --tokenizer wordpiece --syn-prob 0.1", paper = [61.43, 72.30], against = 9 },
]
PLAN
