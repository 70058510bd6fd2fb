#!/usr/bin/env bash
# The nine experiments of the RobustQA backtranslation paper: train in domain, then on 381 examples from
# three other domains. The paper used --architecture transformer. Stand-ins, which the results label:
#   --in-domain squad-train                           other data for the first stage
#   --init bundled|DIR|HUB_ID                         a ready first stage
#   --translator google/flan-t5-base --pivots fr de   another translator
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "robustqa"
title = "RobustQA: backtranslation and few-sample fine-tuning"
seeds = [0]
first_stage = "--train robustqa-in-train --epochs 3"
# Keeping the last checkpoint means that neither stage is chosen on the dev set.
defaults = "--train robustqa-ood-train --dev robustqa-ood-val --keep last --epochs 20 --pivots near --variant-sampling all"
published = "--architecture transformer --batch-size 16 --translator Google-Translate"
transform_notes.backtranslation = "changed: a quality filter rejects faulty round trips, and the paper had none"
rows = [
  { label = "First stage only",        paper = [31.68, 47.10], second_stage = false },
  { label = "Fine-tuned",              paper = [35.08, 49.42], against = 1, flags = "--backtranslate 0",  defaults = "--epochs 10" },
  { label = "10x backtranslation",     paper = [38.74, 50.79], against = 2, flags = "--backtranslate 10", defaults = "--epochs 12" },
  { label = "30x backtranslation",     paper = [38.74, 51.19], against = 2, flags = "--backtranslate 30", defaults = "--epochs 50" },
  { label = "10x, questions too",      paper = [38.48, 50.14], against = 3, flags = "--backtranslate 10 --translate-questions" },
  { label = "10x, two round trips",    paper = [37.70, 50.97], against = 3, flags = "--backtranslate 10 --hops 2" },
  # OPUS-MT has no dependable Japanese or Korean.
  { label = "10x, far pivots",         paper = [37.96, 51.07], against = 3, flags = "--backtranslate 10 --pivots far", defaults = "--translator facebook/m2m100_418M" },
  { label = "30x, top layer reset",    paper = [38.22, 49.99], against = 4, flags = "--backtranslate 30", first_stage_flags = "--reinit-layers 1" },
  { label = "30x, longer first stage", paper = [38.48, 51.21], against = 4, flags = "--backtranslate 30", first_stage_extra_epochs = 1 },
]
PLAN
