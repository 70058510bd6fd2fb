"""A question-answering model in transformers, as the torch backends run it and the others export it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModelForQuestionAnswering


class Network(nn.Module):
    """Returns start and end logits or, given `layer_count`, the output of that layer."""

    def __init__(self, directory: str, layer_count: int | None, attention: str) -> None:
        super().__init__()
        model = AutoModelForQuestionAnswering.from_pretrained(directory, attn_implementation=attention)
        self.base, self.head = model.base_model, nn.Identity() if layer_count else model.qa_outputs
        self.base.encoder.layer = self.base.encoder.layer[:layer_count]
        self.eval().requires_grad_(False)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Map two [sequences, tokens] to [sequences, tokens, outputs]."""
        return self.head(self.base(input_ids, attention_mask).last_hidden_state)

    def export_onnx(self, path: Path, inputs: Sequence[np.ndarray]) -> None:
        names = ["input_ids", "attention_mask"]
        torch.onnx.export(
            self,
            tuple(map(torch.from_numpy, inputs)),
            path,
            input_names=names,
            output_names=["output"],
            dynamic_axes={name: {0: "sequences", 1: "tokens"} for name in (*names, "output")},
            opset_version=17,
            dynamo=False,  # ONNX Runtime's optimizer matches the TorchScript exporter's graph.
        )
