"""A network with its configuration, on a device."""

import copy
from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from embeddings.cache import DiskCache
from embeddings.encoders.auto import optimize_linear_layers
from embeddings.numerics import Numerics, select_numerics
from embeddings.registry import is_encoder, split_embedding_names
from reader.models.bilstm import BiLSTMReader
from reader.models.config import ModelConfig
from reader.models.transformer import TransformerReader
from reader.models.windows import Window, WindowSplitter
lazy from reader.models.rescorer import PackedTransformerReader

type Network = BiLSTMReader | TransformerReader | PackedTransformerReader


class Model:
    """What training changes and a model directory stores."""

    def __init__(self, config: ModelConfig, network: Network, numerics: Numerics) -> None:
        if isinstance(network, TransformerReader):
            if not network.supports_autocast:
                numerics = select_numerics("fp32", numerics.device)
            elif numerics.is_encoder_only:
                numerics = numerics.remove_quantization()
        self.config, self.network, self.numerics = config, network.to(numerics.device), numerics
        self._original_weights: dict[str, Tensor] | None = None
        self.rescorer_by_digest: dict[str, Model] = {}
        """Filled by `get_rescorer`, and shared with the models that `replace_config` returns."""

    @property
    def numerics_name(self) -> str:
        """The format that results report. Only transformers are quantized, so a model without one is not."""
        names = split_embedding_names(self.config.embedding)
        has_transformer = self.config.rescorer or any(map(is_encoder, names))
        return (self.numerics if has_transformer else self.numerics.remove_quantization()).name

    @property
    def window_splitter(self) -> WindowSplitter:
        return WindowSplitter(self.network.embedding.tokenizer, self.config.window, self.config.stride)

    def replace_config(self, config: ModelConfig) -> Model:
        """Return a model that shares this one's network, with other settings for inference."""
        model = copy.copy(self)
        model.config = config
        return model

    def get_weights(self) -> dict[str, Tensor]:
        """Return the weights to save, which `optimize_for_inference` does not change."""
        return self._original_weights or self.network.state_dict()

    def optimize_for_inference(self) -> None:
        """Pack and cast the layers for speed, after which the network cannot be trained."""
        self._original_weights = self.network.requires_grad_(False).state_dict()
        if isinstance(self.network, TransformerReader):
            optimize_linear_layers(self.network.model.base_model, self.numerics)
        # Casting once gives the same products as autocast's casting at every call.
        castable = (nn.Linear, nn.LSTM) if self.numerics.device.type == "cpu" else nn.Linear
        for module in self.network.modules():
            if isinstance(module, castable):
                module.to(self.numerics.dtype)

    def get_features(self, windows: Sequence[Window], cache: DiskCache | None) -> dict[Window, np.ndarray]:
        """Return each window's features: those that it holds, else from `cache`, else computed."""
        attached = {window: window.features for window in windows if window.features is not None}
        others = [window for window in windows if window.features is None]
        computed = self.network.embedding.compute_features([window.ids for window in others], cache)
        return attached | dict(zip(others, computed, strict=True))

    def attach_features(self, windows: Sequence[Window]) -> None:
        """Keep each window's features in memory."""
        for window, features in self.get_features(windows, None).items():
            window.features = features
