"""The lower layers of any other pretrained transformer, through transformers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from embeddings.numerics import Numerics
from embeddings.pretrained import load_pretrained, silence_transformers


class _FrozenLinear(nn.Module):
    def __init__(self, layer: nn.Linear, numerics: Numerics) -> None:
        super().__init__()
        self.linear = numerics.create_frozen_linear(layer.weight.data, layer.bias.data)
        self.dtype = numerics.dtype

    def forward(self, hidden: Tensor) -> Tensor:
        return self.linear(hidden.flatten(0, -2).to(self.dtype)).unflatten(0, hidden.shape[:-1])


def optimize_linear_layers(model: Any, numerics: Numerics) -> None:
    """Give a model of transformers the machine's fastest kernels, after which it cannot be trained."""
    if numerics.device.type == "cpu" and numerics.dtype == torch.bfloat16:
        with silence_transformers():
            model.set_attn_implementation("eager")  # The fused kernel is slower in bf16.
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Linear) and module.bias is not None:
            model.set_submodule(name, _FrozenLinear(module, numerics))


class AutoEncoder:
    """Maps token ids to the outputs of `layers`. Of an encoder-decoder model, it loads the encoder."""

    def __init__(
        self,
        source: str,
        revision: str | None,
        config: dict[str, Any],
        layers: Sequence[int],
        numerics: Numerics,
    ) -> None:
        self.layers, self.device = layers, numerics.device
        auto_class = "AutoModelForTextEncoding" if config.get("is_encoder_decoder") else "AutoModel"
        # Building the layers draws from the global generator, which would shift a seeded run's weights.
        with torch.random.fork_rng(devices=[]):
            self.model = load_pretrained(
                auto_class,
                source,
                numerics.dtype,
                revision,
                num_hidden_layers=max(1, *layers),
                use_cache=False,
            )
        optimize_linear_layers(self.model.to(self.device), numerics)

    def __call__(self, sequences: Sequence[np.ndarray]) -> Tensor:
        """Return [all tokens, layers * hidden size], one sequence after another."""
        ids = pad_sequence([torch.from_numpy(ids) for ids in sequences], True, -1).to(self.device, torch.long)
        mask = ids >= 0
        output = self.model(input_ids=ids.clamp_min(0), attention_mask=mask.long(), output_hidden_states=True)
        return torch.cat([output.hidden_states[layer][mask] for layer in self.layers], -1)
