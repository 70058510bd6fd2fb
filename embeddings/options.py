"""The choices of numerics, apart from `numerics.py` so that commands list them without importing torch."""

from typing import Literal, get_args

NumericsName = Literal["auto", "fp32", "bf16", "int8"]
NUMERICS = get_args(NumericsName)
