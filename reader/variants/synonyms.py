"""The synonyms transform: variants whose question has some words replaced."""

import copy
from collections.abc import Sequence

lazy from tqdm import tqdm

from augmentation.questions import Question
from augmentation.seeding import create_rng
from reader.data.schema import Example
from reader.variants.collector import VariantCollector
from reader.variants.settings import VariantSettings
lazy from augmentation.masked_lm import MaskedLMSynonyms
lazy from augmentation.nlpaug_synonyms import NlpaugSynonyms
lazy from augmentation.synonyms import NLTK_DATA, WordNetSynonyms
lazy from reader.data.downloads import require_nltk


def add_synonym_variants(
    originals: Sequence[Example], settings: VariantSettings, collector: VariantCollector
) -> None:
    probability = settings.syn_prob or 1  # 0 here means that only `transform` enabled it.
    # One random number per example, so the questions selected at 0.1 are a subset of those at 0.3.
    selected = [
        example
        for example in originals
        if create_rng(settings.seed, "chosen", example.id).random() < probability
    ]
    method = _load_synonym_method(settings.synonyms)
    questions = (
        Question(example.question, example.answers, example.context, key=example.id)
        for example in tqdm(selected, desc="synonyms", unit="question", disable=None)
    )
    for example, question in zip(selected, method.reword_questions(questions, settings.seed), strict=True):
        collector.add_variant(example, copy.replace(example, question=question))


def _load_synonym_method(name: str) -> WordNetSynonyms | MaskedLMSynonyms | NlpaugSynonyms:
    require_nltk(*NLTK_DATA)
    if name == "nlpaug":
        return NlpaugSynonyms()
    return MaskedLMSynonyms() if name == "contextual" else WordNetSynonyms()
