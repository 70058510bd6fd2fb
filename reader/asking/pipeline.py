"""A replacement for the question-answering pipeline that transformers 5 removed."""

import copy
import os
import warnings
from collections.abc import Iterable, Mapping, Set
from pathlib import Path
from typing import Any

import torch

from embeddings.errors import InputError
from embeddings.hub import download_snapshot
from embeddings.numerics import select_numerics
from reader.asking.api import Reader
from reader.asking.checks import check_count
from reader.asking.pipeline_decoding import (
    DEFAULT_MAX_ANSWER_LENGTH,
    Prediction,
    Result,
    predict_like_transformers,
)
from reader.asking.pipeline_inputs import TextPair, parse_inputs
from reader.models.config import MAX_ANSWER_TOKENS_LIMIT
from reader.models.directory import find_model_directory
from reader.models.serialization import copy_transformer

TASK = "question-answering"
_CALL_OPTIONS = {"top_k", "handle_impossible_answer", "max_answer_len"}
_LOAD_OPTIONS = {"tokenizer", "device", "revision", "token", "dtype", "model_kwargs"}
_IGNORED_OPTIONS = {
    *("framework", "device_map", "batch_size", "num_workers", "use_fast", "trust_remote_code"),
    *("doc_stride", "max_seq_len", "max_question_len", "align_to_words", "padding", "truncation"),
}
_OPTION_ALIASES = {"topk": "top_k", "torch_dtype": "dtype", "use_auth_token": "token"}


class QuestionAnsweringPipeline:
    """Calls a `Reader` with the arguments of transformers' pipeline, and answers in its shapes."""

    def __init__(self, reader: Reader, **defaults: Any) -> None:
        self.reader = reader
        self._defaults = defaults

    def __call__(self, *inputs: Any, question: Any = None, context: Any = None, **options: Any) -> Any:
        """One question gives a `Result`, or a list if `top_k` is over 1; several give a list of those.

        Takes a question and a context, either of which may be a list, or else dicts with those two keys,
        as arguments or in one iterable.
        """
        options = self._defaults | _select_call_options(_normalize_options(options))
        pairs, is_batch = parse_inputs(inputs, question, context)
        top_k = options.get("top_k", 1)
        rankings = [
            _rank_results(prediction, include_null=options.get("handle_impossible_answer", False))[:top_k]
            for prediction in self._predict_pairs(pairs, top_k, options.get("max_answer_len"))
        ]
        outputs = [ranking[0] if top_k == 1 else ranking for ranking in rankings]
        return outputs if is_batch else outputs[0]

    def _predict_pairs(
        self, pairs: list[TextPair], top_k: int, max_answer_length: int | None
    ) -> Iterable[Prediction]:
        reader, config = self.reader, self.reader.model.config
        if config.architecture == "transformer" and not (config.calibration or config.transformer):
            # A model that transformers saved: a run of `reader train` stores one of those two fields.
            length = max_answer_length or DEFAULT_MAX_ANSWER_LENGTH
            return predict_like_transformers(reader.model, pairs, top_k, length)
        if max_answer_length:
            # Shallow copies share the network, and keep the limit out of other calls.
            reader = copy.copy(reader)
            length = min(max_answer_length, MAX_ANSWER_TOKENS_LIMIT)
            reader.model = reader.model.replace_config(copy.replace(config, max_answer_tokens=length))
        return [
            Prediction(
                [
                    Result(score=span.score, start=span.start, end=span.end, answer=span.text)
                    for span in spans
                ],
                null_score=1 - max((span.score for span in spans), default=0.0),
            )
            for spans in reader.answer_many(pairs, top_k=top_k)
        ]


def pipeline(
    task: Any = None,
    model: Any = None,
    *,
    numerics: str = "auto",
    rescore: bool | None = None,
    **options: Any,
) -> QuestionAnsweringPipeline:
    """Load `model`: a name as for `Reader.load`, by default `bundled`, or a loaded model of transformers.

    The task's name may be left out: `pipeline("runs/mine")`.
    """
    if task not in (None, TASK):
        if model is not None:
            raise InputError(f"the only task is {TASK!r}, not {task!r}")
        model = task
    options = _normalize_options(options)
    options = _normalize_options(options.pop("model_kwargs", {}), allow_unknown=True) | options
    if numerics == "auto" and options.get("dtype") in (torch.float32, "float32"):
        numerics = "fp32"
        del options["dtype"]
    if model is None or isinstance(model, str | os.PathLike):
        name = _resolve_model_name(os.fspath(model or "bundled"), options)
        reader = Reader.load(name, numerics, _convert_device(options.pop("device", "auto")), rescore=rescore)
    else:
        device = _convert_device(options.pop("device", getattr(model, "device", "auto")))
        tokenizer = options.pop("tokenizer", getattr(model, "name_or_path", None) or None)
        reader = Reader(copy_transformer(model, tokenizer, select_numerics(numerics, device)))
        reader.model.optimize_for_inference()
    return QuestionAnsweringPipeline(reader, **_select_call_options(options))


def _normalize_options(options: Mapping[str, Any], *, allow_unknown: bool = False) -> dict[str, Any]:
    """Resolve aliases, check values, and drop None, which selects the default in transformers."""
    known = _CALL_OPTIONS | _LOAD_OPTIONS | _IGNORED_OPTIONS | _OPTION_ALIASES.keys()
    if not allow_unknown and (unknown := options.keys() - known):
        supported = _join_names(_CALL_OPTIONS | _LOAD_OPTIONS)
        raise TypeError(f"unknown option {min(unknown)!r}; the options are {supported}")
    given = {name: value for name, value in options.items() if value is not None}
    for alias, name in _OPTION_ALIASES.items():
        if alias in given:
            given.setdefault(name, given.pop(alias))
    for name in given.keys() & {"top_k", "max_answer_len"}:
        check_count(name, given[name])
        given[name] = int(given[name])
    return given


def _select_call_options(options: Mapping[str, Any]) -> dict[str, Any]:
    if ignored := options.keys() - _CALL_OPTIONS:
        warnings.warn(f"this pipeline ignores {_join_names(ignored)}", stacklevel=3)
    return {name: value for name, value in options.items() if name in _CALL_OPTIONS}


def _join_names(names: Set[str]) -> str:
    return ", ".join(sorted(names))


def _resolve_model_name(name: str, options: dict[str, Any]) -> str | Path:
    """For a hub model, pop `revision` and `token` from `options`, and return their snapshot."""
    if find_model_directory(name) or options.keys().isdisjoint({"revision", "token"}):
        return name
    return download_snapshot(name, options.pop("revision", None), options.pop("token", None))


def _convert_device(device: Any) -> Any:
    """As in transformers, a negative index selects the CPU, and so does any index if there is no GPU."""
    if not isinstance(device, int) or (device >= 0 and torch.cuda.is_available()):
        return device
    if device >= 0:
        warnings.warn(f"`device` is {device}, but torch finds no GPU; running on the CPU", stacklevel=3)
    return "cpu"


def _rank_results(prediction: Prediction, *, include_null: bool) -> list[Result]:
    """Return at least one result: as in transformers, "no answer" is an empty span at offset 0."""
    if prediction.results and not include_null:
        return prediction.results
    null_result = Result(score=prediction.null_score if include_null else 0.0, start=0, end=0, answer="")
    return sorted([*prediction.results, null_result], key=lambda result: -result["score"])
