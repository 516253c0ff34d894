"""Names for the types of arguments."""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

# An array of NumPy, PyTorch, CuPy, JAX or Dask. Only NumPy need be installed, so the others cannot be named.
Array = TypeVar("Array")
AnyArray: TypeAlias = Any
# "f32", "float32", numpy.float32, torch.float32 and so on.
DType: TypeAlias = Any
# A list or an array of numbers.
Numbers: TypeAlias = Any
# One for all axes, or (height, width), or in a volume (depth, height, width).
Size: TypeAlias = int | tuple[int, int] | tuple[int, int, int]
# One for both axes, or (height, width), even in a volume.
PlaneSize: TypeAlias = int | tuple[int, int]
Sigma: TypeAlias = float | tuple[float, float] | tuple[float, float, float]
# A number in the unit of the spacing, or a string such as "0.8mm" or "80px".
Length: TypeAlias = float | str
# One for both axes, (dx, dy), or a string such as "2.5um".
Spacing: TypeAlias = float | tuple[float, float] | str
Layout: TypeAlias = Literal["hwc", "chw", "zyx", "zyxc"]
Border: TypeAlias = Literal["replicate", "constant", "reflect", "mirror", "wrap"]
BlurMethod: TypeAlias = Literal["exact", "fast"]
MorphShape: TypeAlias = Literal["box", "disk"]
PoolOp: TypeAlias = Literal["max", "min", "mean"]
ProjectOp: TypeAlias = Literal["max", "min", "mean", "sum"]
ResizeMethod: TypeAlias = Literal["nearest", "linear", "cubic", "lanczos", "area"]
Progress: TypeAlias = Callable[[float], object]
