"""An encoder fine-tuned on question and passage together: RobustQA's model, and any hub QA model."""

import copy
import os
from typing import Any

import numpy as np
import tokenizers
import torch
from torch import Tensor, nn
lazy import transformers

from embeddings.base import Embedding
from embeddings.errors import InputError
from embeddings.pretrained import create_transformers_config, load_pretrained
from embeddings.tokenization import SubwordTokenizer
from reader.models.batches import LENGTH_MULTIPLE, Batch, pad_arrays
from reader.models.layers import MASKED_LOGIT
from reader.models.windows import MAX_QUESTION_TOKENS

RESERVED_PAIR_TOKENS = MAX_QUESTION_TOKENS + LENGTH_MULTIPLE
"""The positions that a window cannot use: the longest question, its special tokens, and padding."""
_INITIALIZER_STD = 0.02


class TransformerReader(nn.Module):
    """Takes the BiLSTM reader's batches and gives logits of the same shape."""

    def __init__(self, model: Any, tokenizer: SubwordTokenizer) -> None:
        super().__init__()
        if not tokenizer.encodes_pairs:
            raise InputError(
                "only a BERT-like encoder can be fine-tuned; use this one as a frozen `embedding`"
            )
        self.model, self.tokenizer = model, tokenizer
        self.embedding = Embedding(tokenizer)

    @property
    def supports_autocast(self) -> bool:
        """DeBERTa's first version masks bf16 scores with the minimum of fp32, which overflows."""
        return self.model.config.model_type != "deberta"

    @classmethod
    def load_pretrained(cls, name: str, revision: str | None = None) -> TransformerReader:
        tokenizer = SubwordTokenizer.load_pretrained(name, revision)
        return cls(load_pretrained("AutoModelForQuestionAnswering", name, torch.float32, revision), tokenizer)

    @classmethod
    def copy_loaded(cls, model: Any, tokenizer: Any) -> TransformerReader:
        """Wrap copies of a loaded model and of its tokenizer, which may also be a hub id or a directory."""
        if not any("QuestionAnswering" in base.__name__ for base in type(model).__mro__):
            raise InputError(
                f"`model` is a {type(model).__name__}; pass a name, or an AutoModelForQuestionAnswering"
            )
        if isinstance(tokenizer, str | os.PathLike):
            subword_tokenizer = SubwordTokenizer.load_pretrained(os.fspath(tokenizer))
        elif backend := getattr(tokenizer, "backend_tokenizer", None):
            subword_tokenizer = SubwordTokenizer(tokenizers.Tokenizer.from_str(backend.to_str()))
        else:
            raise InputError(
                f"`tokenizer` is {type(tokenizer).__name__}; pass the model's fast tokenizer, or its name"
            )
        return cls(copy.deepcopy(model).float(), subword_tokenizer)

    @classmethod
    def build_untrained(cls, config: dict[str, Any], tokenizer: SubwordTokenizer) -> TransformerReader:
        auto_class = transformers.AutoModelForQuestionAnswering
        return cls(auto_class.from_config(create_transformers_config(config), dtype=torch.float32), tokenizer)

    def get_top_layers(self, count: int) -> nn.Module:
        layers = next(module for module in self.model.modules() if isinstance(module, nn.ModuleList))
        if count > len(layers):
            raise InputError(
                f"`reinit_layers` is {count}, but the transformer has {len(layers)}; choose fewer"
            )
        return layers[len(layers) - count :]

    def reinitialize_top_layers(self, count: int) -> None:
        for module in self.get_top_layers(count).modules():
            if isinstance(module, nn.LayerNorm):
                module.reset_parameters()
            elif isinstance(module, nn.Linear):
                nn.init.normal_(module.weight, std=_INITIALIZER_STD)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, batch: Batch) -> Tensor:
        """Return start and end logits, [pairs, 2, passage tokens], with MASKED_LOGIT on padding."""
        mask = batch.passages.pair_mask
        prefixes = [np.r_[pair.question.ids[:-1], self.tokenizer.separator_ids] for pair in batch.pairs]
        sequences = [
            np.r_[prefix, pair.passage.ids[1:]] for prefix, pair in zip(prefixes, batch.pairs, strict=True)
        ]
        max_length = max(map(len, sequences))
        length = max_length + -max_length % LENGTH_MULTIPLE
        passage_starts, lengths = (
            torch.tensor([[len(ids)] for ids in part], device=mask.device) for part in (prefixes, sequences)
        )  # [pairs, 1]
        token_indices = torch.arange(length, device=mask.device)
        inputs = {
            "input_ids": pad_arrays(sequences, length, mask.device),
            "attention_mask": (token_indices < lengths).long(),
        }
        if getattr(self.model.config, "type_vocab_size", 0) > 1:
            inputs["token_type_ids"] = (token_indices >= passage_starts) * self.tokenizer.passage_token_type
        output = self.model(**inputs)
        logits = torch.stack([output.start_logits, output.end_logits], 1).float()  # [pairs, 2, length]
        positions = passage_starts - 1 + torch.arange(mask.shape[1], device=mask.device)  # [pairs, tokens]
        positions = positions.clamp_max(length - 1)
        positions[:, 0] = 0  # The passage's first position is the pair's [CLS] token.
        return logits.gather(2, positions[:, None].expand(-1, 2, -1)).where(mask[:, None], MASKED_LOGIT)
