"""A RoBERTa in each inference library and number format. Exports are cached.

torch and the quantizers take seconds to import and Python 3.14 has no lazy imports, so methods import them.

N: sequences; T: tokens.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
from tokenizers import Tokenizer

type Backend = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps ids and a mask, both int64 [N, T], to [N, T, outputs]."""

_PADDING_ID = 1
_WINDOW_TOKENS, _OVERLAP_TOKENS = 384, 128  # As the peer was trained.


@dataclass(frozen=True)
class BackendFactory:
    """Loads one model, or its lowest `layer_count` layers, into any backend."""

    model_directory: str
    layer_count: int | None
    export_directory: str
    thread_count: int
    has_vnni: bool
    """Without VNNI, sums of eight-bit products saturate, so weights get seven bits."""
    calibration_pairs: Sequence[tuple[str, str]]
    """Questions and passages of a training set, for static quantization."""

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_file(f"{self.model_directory}/tokenizer.json")
        tokenizer.no_padding()
        tokenizer.enable_truncation(_WINDOW_TOKENS, stride=_OVERLAP_TOKENS, strategy="only_second")
        return tokenizer

    @cached_property
    def calibration_sequences(self) -> list[list[int]]:
        return [encoding.ids for encoding in self.tokenizer.encode_batch(self.calibration_pairs)]

    def load_backend(self, name: str) -> Backend:
        return {
            "onnxruntime-int8": lambda: self._load_onnxruntime(self._export_onnx_int8()),
            "onnxruntime-fp32": lambda: self._load_onnxruntime(self._export_fused_onnx()),
            "openvino-static-int8": lambda: self._load_openvino(self._export_openvino("static-int8")),
            "openvino-dynamic-int8": lambda: self._load_openvino(self._export_openvino("dynamic-int8")),
            "openvino-float": lambda: self._load_openvino(self._export_onnx()),  # bf16 where it is native.
            "torchao-int8": partial(self._load_torch, "float32", use_int8=True),
            "torch-fp32": partial(self._load_torch, "float32"),
            "torch-bf16": partial(self._load_torch, "bfloat16"),
        }[name]()

    def _load_onnxruntime(self, path: Path) -> Backend:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.thread_count
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        return lambda ids, mask: session.run(None, {"input_ids": ids, "attention_mask": mask})[0]

    def _load_openvino(self, path: Path) -> Backend:
        properties = {"INFERENCE_NUM_THREADS": self.thread_count, "ENABLE_HYPER_THREADING": True}
        compiled = openvino.Core().compile_model(path, "CPU", properties | {"ENABLE_CPU_PINNING": False})
        return lambda *inputs: compiled(inputs)[0]

    def _load_torch(self, dtype: str, *, use_int8: bool = False) -> Backend:
        import torch
        from networks import Network

        torch.set_num_threads(self.thread_count)
        # On a CPU, the fused attention kernel is the slower one in bf16.
        network = Network(self.model_directory, self.layer_count, "sdpa" if dtype == "float32" else "eager")
        network.to(getattr(torch, dtype))
        if use_int8:
            from torchao.quantization import Int8DynamicActivationInt8WeightConfig, quantize_

            quantize_(network.base, Int8DynamicActivationInt8WeightConfig(reduce_range=not self.has_vnni))
        return lambda *inputs: network(*map(torch.from_numpy, inputs)).float().numpy()

    def _get_path(self, filename: str) -> Path:
        return Path(self.export_directory, filename)

    def _export_onnx(self) -> Path:
        if not (path := self._get_path("plain.onnx")).exists():
            from networks import Network

            with _create_atomically(path) as temporary_path:
                inputs = pad_sequences(self.calibration_sequences[:2])
                Network(self.model_directory, self.layer_count, "eager").export_onnx(temporary_path, inputs)
        return path

    def _export_fused_onnx(self) -> Path:
        if not (path := self._get_path("fused.onnx")).exists():
            from onnxruntime.transformers.optimizer import optimize_model

            config = json.loads(Path(self.model_directory, "config.json").read_bytes())
            sizes = config["num_attention_heads"], config["hidden_size"]
            model = optimize_model(str(self._export_onnx()), "bert", *sizes, opt_level=0)
            if not model.get_fused_operator_statistics()["Attention"]:
                raise RuntimeError("ONNX Runtime did not fuse attention, so this is not its fastest form")
            with _create_atomically(path) as temporary_path:
                model.save_model_to_file(str(temporary_path))
        return path

    def _export_onnx_int8(self) -> Path:
        if not (path := self._get_path("int8.onnx")).exists():
            from onnxruntime.quantization import quantize_dynamic

            with _create_atomically(path) as temporary_path:
                quantize_dynamic(
                    self._export_fused_onnx(),
                    temporary_path,
                    op_types_to_quantize=["MatMul", "Attention"],
                    per_channel=True,
                    reduce_range=not self.has_vnni,
                    extra_options={"DefaultTensorType": 1},  # fp32, for the outputs of fused operators.
                )
        return path

    def _export_openvino(self, quantization: str) -> Path:
        if not (path := self._get_path(f"{quantization}.xml")).exists():
            import nncf

            model = openvino.Core().read_model(self._export_onnx())
            if quantization == "dynamic-int8":  # The runtime quantizes the inputs of compressed weights.
                model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT8_SYM)
            else:
                samples = [pad_sequences([ids]) for ids in self.calibration_sequences]
                model = nncf.quantize(
                    model,
                    nncf.Dataset(samples),
                    model_type=nncf.ModelType.TRANSFORMER,
                    subset_size=len(samples),
                )
            with _create_atomically(path) as temporary_path:
                openvino.save_model(model, temporary_path, compress_to_fp16=False)
                temporary_path.with_suffix(".bin").replace(path.with_suffix(".bin"))
        return path


def pad_sequences(sequences: Sequence[Sequence[int]]) -> tuple[np.ndarray, np.ndarray]:
    """Return ids and a mask, both [N, T]."""
    lengths = np.array([len(ids) for ids in sequences])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, _PADDING_ID, dtype=np.int64)
    ids[mask] = np.concatenate(sequences)
    return ids, mask.astype(np.int64)


@contextmanager
def _create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, so that an interrupted export is not taken for a cached one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield (temporary_path := path.with_stem(f"{path.stem}-partial"))
    temporary_path.replace(path)
