"""The layers of a BERT, RoBERTa or DistilBERT, for inference alone.

It computes what transformers does, but starts seconds sooner and needs no padding: all sequences go
through each matrix product as one list of tokens, and only attention sees where they end.
"""

from collections.abc import Callable, Sequence
from copy import replace
from itertools import groupby, pairwise, starmap
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from embeddings.numerics import Linear, Numerics
from embeddings.threads import TaskPool

# Under a layer's prefix: query, key, value, attention output, its norm, expansion, contraction, its norm.
_LAYER_MODULES = {
    "bert": "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
    "distilbert": "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
}
_LAYER_MODULES["roberta"] = _LAYER_MODULES["bert"]
_ROW_MULTIPLE = 16  # oneDNN compiles a kernel for each shape that it meets.
_CALIBRATION_TOKEN_COUNT = 32
_MIN_CONCURRENT_TOKENS = 768  # Fewer seldom divide into equal halves.
_BF16_BATCH_TOKENS = 2048
_FP32_BATCH_TOKENS = 640
"""With more, glibc unmaps the fp32 activations after each layer, and page faults take a sixth of the time."""


def is_plain_bert(config: dict[str, Any]) -> bool:
    return (
        config["model_type"] in _LAYER_MODULES
        and config.get("hidden_act", config.get("activation")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


class _CalibratedLinear:
    """Packs its weights at the first call, which `BertEncoder` makes with a fixed input."""

    def __init__(self, numerics: Numerics, weight: Tensor, bias: Tensor, *, gelu: bool = False) -> None:
        self._apply: Linear

        def calibrate_linear(rows: Tensor) -> Tensor:
            self._apply = numerics.create_frozen_linear(weight, bias, gelu=gelu, sample_rows=rows)
            return self._apply(rows)

        self._apply = calibrate_linear

    def __call__(self, rows: Tensor) -> Tensor:
        return self._apply(rows)


class _WeightLoader:
    """Reads only the tensors that are asked for, under any of the names that checkpoints give them."""

    def __init__(self, path: Path, config: dict[str, Any], numerics: Numerics) -> None:
        self.numerics = numerics
        self._path = path
        self._epsilon = config.get("layer_norm_eps", 1e-12)
        self._keys = {
            key.removeprefix(f"{config['model_type']}.")
            .replace(".gamma", ".weight")
            .replace(".beta", ".bias"): key
            for key in safe_open(path, "pt").keys()  # noqa: SIM118
        }

    def __getitem__(self, name: str) -> Tensor:
        # A mapping for each tensor, so that a matrix's pages leave the resident set once it is packed.
        return safe_open(self._path, "pt").get_tensor(self._keys[name])

    def read_affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self[f"{name}.weight"], self[f"{name}.bias"]

    def load_linear(self, name: str, *, gelu: bool = False) -> Linear:
        return _CalibratedLinear(self.numerics, *self.read_affine(name), gelu=gelu)

    def load_layer_norm(self, name: str) -> Callable[[Tensor], Tensor]:
        weight, bias = map(self.numerics.cast_tensor, self.read_affine(name))
        return lambda rows: functional.layer_norm(rows, weight.shape, weight, bias, self._epsilon)


class _Layer:
    def __init__(self, weights: _WeightLoader, names: list[str], heads: int) -> None:
        query, key, value, output, output_norm, expand, contract, contract_norm = names
        self.heads = heads
        weight, bias = (
            torch.cat(parts).float()
            for parts in zip(*map(weights.read_affine, (query, key, value)), strict=True)
        )
        hidden_size = weight.shape[1]
        for part in (weight, bias):
            part[:hidden_size] *= (
                hidden_size // heads
            ) ** -0.5  # Attention's scale, folded into the queries.
        self.query_key_value = _CalibratedLinear(weights.numerics, weight, bias)
        self.output, self.output_norm = weights.load_linear(output), weights.load_layer_norm(output_norm)
        self.expand = weights.load_linear(expand, gelu=True)
        # Smoothing GELU's outputs would cost time, and raise the error of most encoders.
        self.contract = weights.numerics.create_frozen_linear(*weights.read_affine(contract))
        self.contract_norm = weights.load_layer_norm(contract_norm)

    def __call__(self, hidden: Tensor, runs: list[tuple[int, int]]) -> Tensor:
        """`hidden` is [tokens, hidden_size]; each of `runs` is (sequences, their common length)."""
        projected = self.query_key_value(hidden)
        attended = torch.empty_like(hidden)
        offset = 0
        for count, length in runs:
            rows = slice(offset, offset := offset + count * length)
            # [3, sequences, heads, length, head size]
            parts = projected[rows].view(count, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            attended[rows].view(count, length, self.heads, -1).copy_(
                _compute_attention(*parts).transpose(1, 2)
            )
        attended[offset:] = 0
        hidden = self.output_norm(self.output(attended).add_(hidden))
        return self.contract_norm(self.contract(self.expand(hidden)).add_(hidden))


def _compute_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16:  # The fused kernel takes three times as long here.
        return (query @ key.mT).softmax(-1) @ value
    return functional.scaled_dot_product_attention(query, key, value, scale=1.0)


class BertEncoder:
    """Maps token ids to the outputs of `layers`."""

    def __init__(self, path: Path, config: dict[str, Any], layers: Sequence[int], numerics: Numerics) -> None:
        if numerics.name == "int8":  # bf16 between the products would add casts, and lose fused attention.
            numerics = replace(numerics, dtype=torch.float32)
        self.weights = weights = _WeightLoader(path, config, numerics)
        self.config, self.numerics, self.output_layers = config, numerics, layers
        self.words = weights["embeddings.word_embeddings.weight"].to(numerics.device)
        self.positions = weights["embeddings.position_embeddings.weight"].to(numerics.device, torch.float32)
        self.type_offset = torch.zeros_like(self.positions[0])  # From token type 0 to type 1.
        self.norm = weights.load_layer_norm("embeddings.LayerNorm")
        if config["model_type"] == "roberta":  # Its positions are numbered from after the padding id.
            self.positions = self.positions[config.get("pad_token_id", 1) + 1 :]
        if config["model_type"] != "distilbert":
            types = weights["embeddings.token_type_embeddings.weight"].to(numerics.device, torch.float32)
            self.positions, self.type_offset = self.positions + types[0], types[-1] - types[0]
        self.layers: list[_Layer] = []
        self.load_layers(max(layers))

    def load_layers(self, count: int) -> None:
        """Load those of the lowest `count` layers that are not loaded yet."""
        is_distilbert = self.config["model_type"] == "distilbert"
        stack, heads_key = ("transformer", "n_heads") if is_distilbert else ("encoder", "num_attention_heads")
        parts = _LAYER_MODULES[self.config["model_type"]].split()
        self.layers = self.layers + [
            _Layer(self.weights, [f"{stack}.layer.{index}.{part}" for part in parts], self.config[heads_key])
            for index in range(len(self.layers), count)
        ]
        # The outlier columns are the same for all tokens, so any ids reveal them.
        self([np.linspace(0, len(self.words) - 1, _CALIBRATION_TOKEN_COUNT, dtype=np.int32)], layers=[count])

    def __call__(
        self, sequences: Sequence[np.ndarray], pair_starts: Sequence[int] = (), *, layers: Sequence[int] = ()
    ) -> Tensor:
        """Return [all tokens, layers * hidden_size]. It is fastest when equal lengths are adjacent.

        For pairs of texts, `pair_starts` has the position in each sequence from which the token type is 1.
        `layers`, which must be loaded, replace those given to the constructor.
        """
        layers = layers or self.output_layers
        if self.numerics.device.type != "cpu":
            return self._encode_batch(sequences, pair_starts, layers)
        ends = np.cumsum([len(sequence) for sequence in sequences])
        pool = TaskPool(is_enabled=len(sequences) > 1 and ends[-1] >= _MIN_CONCURRENT_TOKENS)
        max_tokens = _BF16_BATCH_TOKENS if self.numerics.name == "bf16" else _FP32_BATCH_TOKENS
        thresholds = np.linspace(0, ends[-1], pool.size * ceil(ends[-1] / max_tokens / pool.size) + 1)
        batches = list(starmap(slice, pairwise(np.unique(ends.searchsorted(thresholds, side="right")))))
        with pool.divide_threads():
            outputs = pool.map_tasks(
                lambda part: self._encode_batch(sequences[part], pair_starts[part], layers), batches
            )
        return torch.cat(outputs)

    def _encode_batch(
        self, sequences: Sequence[np.ndarray], pair_starts: Sequence[int], layers: Sequence[int]
    ) -> Tensor:
        lengths = [len(sequence) for sequence in sequences]
        padding = np.zeros(-sum(lengths) % _ROW_MULTIPLE, dtype=np.int32)
        ids, positions = (
            torch.from_numpy(np.concatenate([*arrays, padding])).to(self.numerics.device)
            for arrays in (sequences, map(np.arange, lengths))
        )
        summed = self.positions.index_select(0, positions).add_(self.words.index_select(0, ids))
        for start, (first, last) in zip(pair_starts, pairwise(np.cumsum([0, *lengths])), strict=False):
            summed[first + start : last] += self.type_offset
        hidden = self.norm(self.numerics.cast_tensor(summed))
        runs = [(len(list(same)), length) for length, same in groupby(lengths)]
        hidden_states = [hidden]
        for layer in self.layers[: max(layers)]:
            hidden_states.append(layer(hidden_states[-1], runs))
        return torch.cat([hidden_states[index][: sum(lengths)] for index in layers], -1)
