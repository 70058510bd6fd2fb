"""Families of translation models: their languages, and the model and prompt for each direction."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

lazy from transformers.models.m2m_100.tokenization_m2m_100 import FAIRSEQ_LANGUAGE_CODES

from embeddings.errors import InputError, MissingFileError
from embeddings.hub import read_hub_config

PIVOT_SETS = {
    "near": ("fr", "de", "es", "nl", "it", "ru", "sv", "no"),
    "far": ("zh", "ja", "ar", "tr", "hu", "ko", "he", "ta"),
}
"""The RobustQA paper's languages, near to English and far from it."""
OPUS_MT = "opus-mt"


@dataclass(frozen=True, slots=True)
class Direction:
    """The model and input format for one source and target language."""

    model: str
    """A hub id or a directory."""
    prompt: str = ""
    """Text prepended to the sentence."""
    source_token: str = ""
    """The source language's token, which replaces the tokenizer's default."""
    target_token: str = ""
    """Forced as the first token of the translation."""


class Translator(ABC):
    """A family of models."""

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def list_languages(self) -> Collection[str]:
        """Return the pivots that it translates reliably in both directions."""

    @abstractmethod
    def get_directions(self, pivot: str) -> tuple[Direction, Direction]:
        """Return the direction from English to `pivot`, and the reverse."""

    def list_unsupported_pivots(self, pivots: Sequence[str]) -> list[str]:
        return [pivot for pivot in expand_pivots(pivots) if pivot not in self.list_languages()]

    def check_pivots(self, pivots: Sequence[str]) -> None:
        if unsupported_pivots := self.list_unsupported_pivots(pivots):
            raise InputError(
                f"{self.name} cannot translate through {' '.join(unsupported_pivots)}; choose `pivots` from "
                f"{' '.join(self.list_languages())}, or a `translator` such as facebook/m2m100_418M"
            )


class OpusMT(Translator):
    """One small model for each direction: on the hub, or under the same names in a directory."""

    def list_languages(self) -> Collection[str]:
        return (*PIVOT_SETS["near"], "zh", "ar", "tr", "hu", "he", "ta")

    def get_directions(self, pivot: str) -> tuple[Direction, Direction]:
        forward, backward, prompt = {
            "no": ("en-gmq", "gmq-en", ">>nob<< "),
            "zh": ("en-zh", "zh-en", ">>cmn_Hans<< "),
            "ar": ("en-ar", "ar-en", ">>ara<< "),
            "tr": ("tc-big-en-tr", "tr-en", ""),
            "he": ("en-he", "tc-big-he-en", ""),
            "ta": ("en-dra", "dra-en", ">>tam<< "),
        }.get(pivot, (f"en-{pivot}", f"{pivot}-en", ""))
        return Direction(self._find_model(forward), prompt), Direction(self._find_model(backward))

    def _find_model(self, language_pair: str) -> str:
        model_name = f"opus-mt-{language_pair}"
        hub_id, directory = f"Helsinki-NLP/{model_name}", Path(self.name, model_name)
        if self.name == OPUS_MT:
            return hub_id
        if not directory.is_dir():
            raise MissingFileError(
                f"{directory} is missing; run `hf download {hub_id} --local-dir {directory}`"
            )
        return str(directory)


class M2M100(Translator):
    """One model for a hundred languages."""

    def list_languages(self) -> Collection[str]:
        return [code for code in FAIRSEQ_LANGUAGE_CODES["m2m100"] if code != "en"]

    def get_directions(self, pivot: str) -> tuple[Direction, Direction]:
        english, foreign = "__en__", f"__{pivot}__"
        return (
            Direction(self.name, source_token=english, target_token=foreign),
            Direction(self.name, source_token=foreign, target_token=english),
        )


class T5(Translator):
    """An instruction-tuned model, which takes the languages in a prompt."""

    def list_languages(self) -> dict[str, str]:
        return {"fr": "French", "de": "German"}

    def get_directions(self, pivot: str) -> tuple[Direction, Direction]:
        language = self.list_languages()[pivot]
        return (
            Direction(self.name, f"translate English to {language}: "),
            Direction(self.name, f"translate {language} to English: "),
        )


def expand_pivots(pivots: Sequence[str]) -> list[str]:
    """Return the sorted, distinct language codes, with the names of `PIVOT_SETS` expanded."""
    return sorted({code for pivot in pivots for code in PIVOT_SETS.get(pivot, (pivot,))})


def find_translator(name: str) -> Translator:
    """Return the family of the model `name`, reading at most its config.json."""
    if name == OPUS_MT or any(Path(name).glob("opus-mt-*")):
        return OpusMT(name)
    match read_hub_config(name).get("model_type"):
        case "m2m_100":
            return M2M100(name)
        case "t5":
            return T5(name)
        case model_type:
            raise InputError(
                f"`translator` {name} is a {model_type} model; give {OPUS_MT}, or an M2M100 or T5 model"
            )
