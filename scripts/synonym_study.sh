#!/usr/bin/env bash
# The synonym study: do synonyms hurt in themselves, or through noisy replacements? Each run is also scored on
# passages with a distracting sentence, and on reworded dev questions (--reworded FILE, or made by --translator).
source "$(dirname -- "$0")/common.sh"

run_table "$@" <<'PLAN'
name = "synonym_study"
title = "Ways to choose synonyms"
defaults = "--recipe fast --embedding distilbert --train squad-train --dev squad-dev --syn-prob 0.5"
extra_sets = ["squad-addonesent"]
reworded_questions = 2000
rows = [
  { label = "none",       flags = "--syn-prob 0" },
  { label = "nlpaug",     flags = "--synonyms nlpaug",     against = 1 },
  { label = "wordnet",    flags = "--synonyms wordnet",    against = 1 },
  { label = "contextual", flags = "--synonyms contextual", against = 1 },
]
PLAN
