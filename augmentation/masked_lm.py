"""The default method's synonyms, ranked by a masked language model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import batched
from typing import Any

import torch
from tqdm import tqdm
from transformers import AutoTokenizer

from augmentation.questions import Question
from augmentation.synonyms import ReplaceableWord, WordNetSynonyms
from embeddings.hub import DISTILBERT
from embeddings.pretrained import load_pretrained

LENGTH_MULTIPLE = 4
CONTEXT_TOKENS = 48
"""Tokens of the question that are kept on each side of the mask."""


class MaskedLMSynonyms:
    """Applies the replacement with the highest probability in its question."""

    def __init__(self, model: str = DISTILBERT) -> None:
        self._wordnet = WordNetSynonyms()
        self._scorer = MaskedLMScorer(model)

    def reword_questions(self, questions: Iterable[Question], seed: int) -> list[str]:
        """Return one rewording of each question. Selection is greedy, so `seed` is unused."""
        parsed = [(question.text, self._wordnet.find_replaceable_words(question)) for question in questions]
        selections = iter(
            self._scorer.select_candidates([(text, target) for text, targets in parsed for target in targets])
        )
        reworded = []
        for text, targets in parsed:
            if scored := [(target, *next(selections)) for target in targets]:
                target, synonym, _ = max(scored, key=lambda item: item[2])
                reworded.append(target.apply_synonym(text, synonym))
            else:
                reworded.append(text)
        return reworded


class MaskedLMScorer:
    """Scores every candidate for a word in one pass over the text with that word masked."""

    def __init__(self, model: str) -> None:
        on_gpu = torch.cuda.is_available()
        use_bf16 = not on_gpu and torch.cpu.get_capabilities().get("avx512_bf16", False)
        self._device = torch.device("cuda" if on_gpu else "cpu")
        self._batch_size = 512 if on_gpu else 32
        dtype = torch.bfloat16 if use_bf16 else torch.float32
        self._model = load_pretrained("AutoModelForMaskedLM", model, dtype).to(self._device)
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self._get_token_id = cache(self._encode_single_token)

    def select_candidates(self, requests: Sequence[tuple[str, ReplaceableWord]]) -> list[tuple[str, float]]:
        """Return the most probable candidate for each word, with its log-probability.

        Phrases and words outside the model's vocabulary rank last, in their given order.
        """
        rows = [self._encode_masked(text, target) for text, target in requests]
        indices_by_length = defaultdict(list)
        for index, (ids, _) in enumerate(rows):
            indices_by_length[math.ceil(len(ids) / LENGTH_MULTIPLE) * LENGTH_MULTIPLE].append(index)
        batches = [
            (length, batch)
            for length, indices in indices_by_length.items()
            for batch in batched(indices, self._batch_size, strict=False)
        ]
        selections = {}
        for length, indices in tqdm(batches, desc="ranking synonyms", unit="batch", disable=None):
            scores = self._compute_log_probabilities([rows[index] for index in indices], length)
            for index, row in zip(indices, scores.numpy(), strict=True):
                scored = (
                    (word, -math.inf if (token := self._get_token_id(word)) is None else float(row[token]))
                    for word in requests[index][1].candidates
                )
                selections[index] = max(scored, key=lambda item: item[1])
        return [selections[index] for index in range(len(requests))]

    def _encode_masked(self, text: str, target: ReplaceableWord) -> tuple[list[int], int]:
        """Return the token ids with `target` masked, and the index of the mask."""
        tokenizer = self._tokenizer
        sides = [text[: target.start].rstrip(), text[target.end :]]
        before, after = tokenizer(sides, add_special_tokens=False, verbose=False)["input_ids"]
        prefix = [tokenizer.cls_token_id, *before[-CONTEXT_TOKENS:]]
        suffix = [*after[:CONTEXT_TOKENS], tokenizer.sep_token_id]
        return [*prefix, tokenizer.mask_token_id, *suffix], len(prefix)

    def _encode_single_token(self, word: str) -> int | None:
        ids = self._tokenizer.encode(" " + word, add_special_tokens=False)
        return ids[0] if len(ids) == 1 and ids[0] != self._tokenizer.unk_token_id else None

    @torch.inference_mode()
    def _compute_log_probabilities(self, rows: list[tuple[list[int], int]], length: int) -> torch.Tensor:
        """Return [rows, vocabulary], for the masked position of each row."""
        # Rounding depends on the batch's shape, so a fixed shape makes each score independent of its batch.
        padded_rows = rows + rows[:1] * (self._batch_size - len(rows))
        pad_token_id = self._tokenizer.pad_token_id
        ids = torch.tensor(
            [row + [pad_token_id] * (length - len(row)) for row, _ in padded_rows], device=self._device
        )
        positions = torch.tensor([position for _, position in padded_rows], device=self._device)

        def select_mask_states(_module: torch.nn.Module, _inputs: Any, output: Any) -> None:
            # [batch, length, hidden] -> [batch, 1, hidden], before the projection onto the vocabulary
            output.last_hidden_state = output.last_hidden_state[range(len(padded_rows)), positions, None]

        with self._model.base_model.register_forward_hook(select_mask_states):
            logits = self._model(input_ids=ids, attention_mask=ids != pad_token_id).logits
        return logits[: len(rows), 0].float().log_softmax(-1).cpu()
