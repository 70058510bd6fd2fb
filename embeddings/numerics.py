"""The device and number formats that suit this machine, and a frozen linear layer in each."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from embeddings.errors import InputError

type Linear = Callable[[Tensor], Tensor]
_TYPICAL_ROW_COUNT = 512  # Only a hint for oneDNN's choice of weight layout.
_MAX_WEIGHT = 126
_MAX_WEIGHT_WITHOUT_VNNI = 63  # AVX2 sums pairs of uint8 x int8 products in int16, where more would saturate.

# By default torch and oneDNN each keep kernels for 1,024 shapes: gigabytes, as lengths vary.
# They read these variables at their first kernel, and have no function that sets the capacities.
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")


@dataclass(frozen=True)
class Numerics:
    """`int8` applies to a frozen transformer's matrix products; all else runs in `dtype`."""

    name: str
    device: torch.device
    dtype: torch.dtype
    is_encoder_only: bool = False
    """Whether a transformer that predicts spans itself runs in `dtype` instead."""

    @property
    def hardware(self) -> str:
        if self.device.type == "cuda":
            return torch.cuda.get_device_name(self.device)
        if self.device.type != "cpu":
            return self.device.type
        processor, threads = torch.cpu.get_capabilities().get("cpu_name", "CPU"), torch.get_num_threads()
        return f"{processor}, {threads} thread{'s' if threads > 1 else ''}"

    def remove_quantization(self) -> Numerics:
        return Numerics("bf16" if self.dtype == torch.bfloat16 else "fp32", self.device, self.dtype)

    def enable_autocast(self) -> torch.autocast:
        """Return the context of mixed precision for a network whose weights are fp32."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def cast_tensor(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def create_frozen_linear(
        self, weight: Tensor, bias: Tensor, *, gelu: bool = False, sample_rows: Tensor | None = None
    ) -> Linear:
        """Return a function from [rows, in] to [rows, out], for `weight` [out, in], optionally with GELU.

        `sample_rows` [rows, in] are typical inputs, which make int8 more accurate.
        """
        bias = self.cast_tensor(bias)
        if self.name == "int8":
            linear = _create_int8_linear(weight.float(), bias, sample_rows)
        elif self.device.type == "cpu" and torch.cpu._is_avx2_supported():
            # Packing the weights once, not at each call, is worth 20% in bf16 and twofold in fp32.
            packed = torch.ops.mkldnn._reorder_linear_weight(self.cast_tensor(weight), _TYPICAL_ROW_COUNT)
            post_op: tuple[str, list[float], str] = ("gelu", [], "none") if gelu else ("none", [], "")
            return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, *post_op)
        else:
            cast_weight = self.cast_tensor(weight)
            linear = lambda rows: functional.linear(rows, cast_weight, bias)  # noqa: E731
        return (lambda rows: torch.ops.aten.gelu_(linear(rows))) if gelu else linear


def select_device(device: str | int | torch.device = "auto") -> torch.device:
    """`auto` is CUDA if there is a GPU, else the CPU. MPS has not been tested, so it must be named."""
    name = f"cuda:{device}" if isinstance(device, int) else str(device)
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|(cuda|mps)(:\d{1,2})?", name):
        raise InputError(f"`device` is {name!r}; choose auto, cpu, cuda, cuda:N or mps")
    selected = torch.device(name)
    if (selected.index or 0) >= torch.get_device_module(selected).device_count():
        raise InputError(f"`device` is {name}, which torch does not find on this machine; choose auto or cpu")
    return selected


def select_numerics(name: str = "auto", device: str | int | torch.device = "auto") -> Numerics:
    device = select_device(device)
    on_cpu = device.type == "cpu"
    has_bf16 = _has_cpu_bf16() if on_cpu else _is_ampere_or_later(device)
    has_int8 = on_cpu and torch.cpu._is_avx2_supported()
    supported = [
        option for option, usable in (("bf16", has_bf16), ("int8", has_int8), ("fp32", True)) if usable
    ]
    is_encoder_only = False
    if name == "auto":
        has_vnni = has_int8 and _has_vnni()
        # With AMX, the products are so fast that quantizing their inputs is unlikely to pay.
        name = "int8" if has_vnni and not torch.cpu._is_amx_tile_supported() else supported[0]
        # A BiLSTM absorbs quantization error, but seven-bit weights change 4% of a transformer's own answers.
        is_encoder_only = name == "int8" and (has_bf16 or not has_vnni)
    if name not in supported:
        raise InputError(
            f"`numerics` {name!r} cannot run on this {device.type}; use auto or {' or '.join(supported)}"
        )
    dtype = torch.bfloat16 if has_bf16 and name != "fp32" else torch.float32
    return Numerics(name, device, dtype, is_encoder_only)


def _has_cpu_bf16() -> bool:
    """torch reports the processor's instructions, even where a variable caps its kernels to AVX2."""
    caps = (os.environ.get(name, "") for name in ("ONEDNN_MAX_CPU_ISA", "ATEN_CPU_CAPABILITY"))
    return torch.cpu._is_avx512_bf16_supported() and not any(cap.upper().startswith("AVX2") for cap in caps)


def _has_vnni() -> bool:
    """$ONEDNN_MAX_CPU_ISA can take VNNI away from oneDNN on a processor that has it."""
    return torch.cpu._is_vnni_supported() and "ONEDNN_MAX_CPU_ISA" not in os.environ


def _is_ampere_or_later(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _create_int8_linear(weight: Tensor, bias: Tensor, sample_rows: Tensor | None) -> Linear:
    """Each row of the input has its own scale, so that no token's result depends on its neighbours."""
    column_scales = None if sample_rows is None else _compute_smoothing_scales(weight, sample_rows)
    weight = weight if column_scales is None else weight / column_scales
    max_weight = _MAX_WEIGHT if _has_vnni() else _MAX_WEIGHT_WITHOUT_VNNI
    weight_scales = weight.abs().amax(1).clamp_min_(1e-6).div_(max_weight)  # [out]
    quantized = (weight / weight_scales[:, None]).round_()
    weight_sums = quantized.sum(1).mul_(weight_scales)  # [out]
    packed = torch.ops.onednn.qlinear_prepack(quantized.to(torch.int8), [_TYPICAL_ROW_COUNT, weight.shape[1]])
    float_bias = bias.float()
    weights = (packed, weight_scales, torch.zeros(len(weight), dtype=torch.long))

    def apply_linear(rows: Tensor) -> Tensor:
        codes, scales, minima = _quantize_rows(
            rows.float() if column_scales is None else rows * column_scales
        )
        # In fp32, because the term of `minima` cancels much of the product.
        product = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 0, *weights, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return (
            torch.addcmul(float_bias, product, scales, out=product)
            .addcmul_(minima, weight_sums)
            .to(bias.dtype)
        )

    return apply_linear


def _compute_smoothing_scales(weight: Tensor, sample_rows: Tensor) -> Tensor:
    """Return [in]: factors that move half of each input column's magnitude into the weights.

    This is SmoothQuant (Xiao et al. 2023). Two of RoBERTa's columns would otherwise set every row's scale.
    """
    weight_norms, input_norms = (matrix.float().square().mean(0).sqrt() for matrix in (weight, sample_rows))
    # A column that is nearly zero in the sample need not be so in other text.
    return (weight_norms.clamp_min(1e-6) / input_norms.clamp_min(input_norms.median() + 1e-6)).sqrt()


def _quantize_rows(rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Express fp32 [rows, columns] as uint8 codes [rows, columns] * scales [rows, 1] + minima [rows, 1]."""
    # Made for embedding tables, this one kernel is four times as fast as the six passes that it replaces.
    # It appends each row's scale and minimum as eight bytes.
    packed = torch.ops.quantized.embedding_bag_byte_prepack(rows)
    scales, minima = (
        packed[:, -8:].clone(memory_format=torch.contiguous_format).view(torch.float32).split(1, 1)
    )
    return packed[:, :-8].contiguous(), scales, minima
