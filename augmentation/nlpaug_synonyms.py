"""The synonym paper's own augmenter, which protects no word."""

import random
from collections.abc import Iterable

from augmentation.questions import REPLACEMENT_RATE, Question
from augmentation.seeding import create_rng
from embeddings.errors import require_extra

with require_extra("nlpaug"):
    from nlpaug.augmenter.word import SynonymAug


class NlpaugSynonyms:
    """Replaces any word by any word that shares any WordNet sense with it."""

    def __init__(self) -> None:
        self._augmenter = SynonymAug(aug_src="wordnet", aug_p=REPLACEMENT_RATE)

    def reword_questions(self, questions: Iterable[Question], seed: int) -> list[str]:
        # nlpaug uses the global generator, so its state is saved here and restored afterwards.
        state = random.getstate()
        try:
            return [self._reword_question(question, seed) for question in questions]
        finally:
            random.setstate(state)

    def _reword_question(self, question: Question, seed: int) -> str:
        random.setstate(create_rng(seed, "nlpaug", question.key, question.text).getstate())
        (reworded,) = self._augmenter.augment(question.text) or [question.text]
        # nlpaug changes the spacing of punctuation even when it replaces no word.
        return question.text if "".join(reworded.split()) == "".join(question.text.split()) else reworded
