"""Samples translations with CTranslate2. The same batch and seed give the same samples."""

import importlib
import logging
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

lazy import ctranslate2
lazy import torch
lazy from transformers import AutoTokenizer

from augmentation.cache import compute_model_fingerprint, lock_converted_model
from augmentation.translation import Direction
from embeddings.errors import InputError, MissingFileError, require_extra
from embeddings.hub import WEIGHTS_FILE, find_model_file, read_hub_config, report_damaged_file
from embeddings.pretrained import create_transformers_config, silence_transformers

logger = logging.getLogger(__name__)

TOP_K = 10
TEMPERATURE = 0.6
_TOKENIZER_DIRECTORY = "tokenizer"
_WEIGHTS_FILES = (
    WEIGHTS_FILE,
    f"{WEIGHTS_FILE}.index.json",
    "pytorch_model.bin",  # OPUS-MT has no other format. transformers reads it with `weights_only`.
    "pytorch_model.bin.index.json",
)


class Decoder:
    """Translates in one direction. It holds no model, so it is cheap to send to a worker process."""

    def __init__(self, direction: Direction, cache_directory: Path) -> None:
        with require_extra("translate"):
            for module in ("ctranslate2", "joblib", "sentencepiece"):
                importlib.import_module(module)
        self._direction = direction
        self._cache_directory = cache_directory
        self._fingerprint = compute_model_fingerprint(direction.model)
        with lock_converted_model(cache_directory, direction.model, _convert_model) as directory:
            self._model_directory = directory
        if direction.target_token and direction.target_token not in self._get_tokenizer().get_vocab():
            raise InputError(
                f"{direction.model} has no {direction.target_token} token; give an M2M100 `translator`"
            )

    def select_device(self) -> str:
        """Return "cuda" if a trial translation works there, or else "cpu".

        CTranslate2 counts GPUs through the driver alone, and loads cuBLAS only for its first matrix product.
        """
        if not ctranslate2.get_cuda_device_count():
            return "cpu"
        try:
            self.sample_translations(["Hello."], sample_count=1, seed=0, device="cuda")
        except RuntimeError as error:
            logger.warning(
                f"translating on the CPU, because CTranslate2 cannot use the GPU ({error}); "
                "install the CUDA libraries that it names"
            )
            return "cpu"
        return "cuda"

    def sample_translations(
        self, sentences: Sequence[str], sample_count: int, seed: int, device: str
    ) -> list[list[str | None]]:
        """Return `sample_count` translations of each sentence, with None for an unterminated one.

        CTranslate2 has one seed for the whole process, so this is not thread-safe.
        """
        if not sentences:
            return []
        sources = [self._encode_sentence(sentence) for sentence in sentences]
        target_token = self._direction.target_token
        # CTranslate2 does not reseed a translator that has already sampled, so each batch loads its own.
        ctranslate2.set_random_seed(seed)
        results = self._load_translator(device).translate_batch(
            sources,
            target_prefix=[[target_token]] * len(sources) if target_token else None,
            beam_size=1,
            num_hypotheses=sample_count,
            sampling_topk=TOP_K,
            sampling_temperature=TEMPERATURE,
            max_input_length=0,  # No limit: the default truncates.
            max_decoding_length=get_max_decoding_length(max(map(len, sources))),
            return_end_token=True,
        )
        return [[self._decode_tokens(tokens) for tokens in result.hypotheses] for result in results]

    def _load_translator(self, device: str) -> Any:
        thread_count = torch.get_num_threads()
        options = {"device": device, "compute_type": "auto", "intra_threads": 1}
        try:  # Without the lock first, so that workers load in parallel.
            return ctranslate2.Translator(str(self._model_directory), **options)
        except RuntimeError:  # `reader cache --clear` may have deleted the model.
            with lock_converted_model(self._cache_directory, self._direction.model, _convert_model) as path:
                return ctranslate2.Translator(str(path), **options)
        finally:
            torch.set_num_threads(thread_count)  # The two share OpenMP, so `intra_threads` limits torch too.

    def _get_tokenizer(self) -> Any:
        return _load_tokenizer(self._cache_directory, self._direction.model, self._fingerprint)

    def _encode_sentence(self, sentence: str) -> list[str]:
        tokenizer = self._get_tokenizer()
        ids = tokenizer.encode(self._direction.prompt + sentence, verbose=False)
        tokens = tokenizer.convert_ids_to_tokens(ids)
        return [self._direction.source_token, *tokens[1:]] if self._direction.source_token else tokens

    def _decode_tokens(self, tokens: list[str]) -> str | None:
        tokenizer = self._get_tokenizer()
        if tokens[-1:] != [tokenizer.eos_token]:
            return None
        ids = tokenizer.convert_tokens_to_ids(tokens[1:] if self._direction.target_token else tokens)
        return " ".join(tokenizer.decode(ids, skip_special_tokens=True).split())


def get_max_decoding_length(source_token_count: int) -> int:
    """Return the length beyond which a translation counts as a loop. Marian has only 512 positions."""
    return min(3 * source_token_count + 10, 500)


@lru_cache(maxsize=4)
def _load_tokenizer(cache_directory: Path, model: str, _fingerprint: str) -> Any:
    with lock_converted_model(cache_directory, model, _convert_model) as directory:
        return AutoTokenizer.from_pretrained(directory / _TOKENIZER_DIRECTORY)


def _convert_model(model: str, output_directory: Path) -> None:
    """Write the int8 CTranslate2 form of `model`, and its tokenizer."""
    config = read_hub_config(model)
    # Downloading here, not in transformers, gives each failure its own message.
    weights_file = next((name for name in _WEIGHTS_FILES if find_model_file(model, name)), None)
    if weights_file is None:
        raise MissingFileError(f"'{model}' has no {WEIGHTS_FILE} or pytorch_model.bin; download it again")
    use_safetensors = weights_file.startswith(WEIGHTS_FILE)

    class Converter(ctranslate2.converters.TransformersConverter):
        def load_model(self, model_class: Any, name: str, **options: Any) -> Any:
            options["config"] = create_transformers_config(config)
            return model_class.from_pretrained(name, use_safetensors=use_safetensors, **options)

    logger.info(f"converting {model} for CTranslate2, once")
    # The converter reads the deprecated `torch_dtype`, which transformers would report.
    with report_damaged_file(model), silence_transformers():
        Converter(model).convert(str(output_directory), quantization="int8")
        tokenizer = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        tokenizer.save_pretrained(output_directory / _TOKENIZER_DIRECTORY)
