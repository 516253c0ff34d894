"""Operations from their arguments, for the functions and for `Pipeline`. The compiled part checks them."""

import functools
from typing import Any

import numpy as np

from . import _lengths
from ._native import Operation
from ._types import (
    BlurMethod,
    Border,
    DType,
    Length,
    MorphShape,
    Numbers,
    PlaneSize,
    PoolOp,
    ProjectOp,
    ResizeMethod,
    Sigma,
    Size,
    Spacing,
)

# These come first, since NumPy would take "u8" for eight bytes.
_TYPE_NAMES = {
    "uint8": "u8",
    "uint16": "u16",
    "int16": "i16",
    "int32": "i32",
    "float16": "f16",
    "float32": "f32",
    "float64": "f64",
}


@functools.lru_cache
def _type_name(dtype: DType) -> str | None:
    if dtype is None:
        return None
    if isinstance(dtype, str):
        return _TYPE_NAMES.get(dtype, dtype)
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype).removeprefix("torch.")
    return _TYPE_NAMES.get(name, name)


def _floats(values: Numbers, argument: str) -> np.ndarray:
    if not isinstance(values, np.ndarray) and hasattr(values, "tolist"):
        values = values.tolist()
    try:
        return np.asarray(values).astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{argument}: must be real numbers, in rows of one length") from error


def _numbers(values: Numbers, argument: str) -> Any:
    """Nested lists of floats that nobody else can change."""
    return None if values is None else _floats(values, argument).tolist()


def _array(values: Numbers, argument: str) -> tuple[tuple[int, ...], list[float]] | None:
    """The shape, and the numbers in one list."""
    if values is None:
        return None
    numbers = _floats(values, argument)
    return numbers.shape, numbers.ravel().tolist()


def pool(
    window: Size,
    op: PoolOp = "max",
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil: bool = False,
) -> Operation:
    options = {"window": window, "op": op, "stride": stride, "padding": padding, "dilation": dilation}
    options["ceil"] = bool(ceil)
    return Operation("pool", options)


def crop(size: Size, origin: Size = 0) -> Operation:
    return Operation("crop", {"size": size, "origin": origin})


def resize(
    size: PlaneSize | None = None, method: ResizeMethod = "linear", *, scale: float | None = None
) -> Operation:
    return Operation("resize", {"size": size, "scale": scale, "method": method})


def to_tensor(size: PlaneSize, mean: Numbers = 0.0, std: Numbers = 1.0, dtype: DType = "f32") -> Operation:
    given = {"mean": _numbers(mean, "mean"), "std": _numbers(std, "std")}
    scales = {name: np.ravel(numbers).tolist() for name, numbers in given.items() if numbers is not None}
    return Operation("to_tensor", {"size": size, "dtype": _type_name(dtype)} | scales)


def project(op: ProjectOp = "max", *, dtype: DType = None) -> Operation:
    return Operation("project", {"op": op, "dtype": _type_name(dtype)})


def _beyond_edges(border: Border, constant: float) -> dict[str, Any]:
    # Any other border refuses a constant, but not the signatures' default.
    is_given = constant != 0 or str(border).lower() == "constant"
    return {"constant": constant, "border": border} if is_given else {"border": border}


def _filter(name: str, options: dict[str, Any], border: Border, constant: float, dtype: DType) -> Operation:
    return Operation(name, options | _beyond_edges(border, constant) | {"dtype": _type_name(dtype)})


def convolve(
    rows: Numbers = None,
    columns: Numbers = None,
    border: Border = "replicate",
    *,
    slices: Numbers = None,
    kernel: Numbers = None,
    constant: float = 0.0,
    correlate: bool = False,
    dtype: DType = None,
) -> Operation:
    taps = {"rows": _numbers(rows, "rows"), "columns": _numbers(columns, "columns")}
    taps.update(slices=_numbers(slices, "slices"), kernel=_array(kernel, "kernel"), correlate=bool(correlate))
    return _filter("convolve", taps, border, constant, dtype)


def blur(
    sigma: Sigma,
    radius: int | None = None,
    border: Border = "replicate",
    *,
    method: BlurMethod = "exact",
    constant: float = 0.0,
    dtype: DType = None,
) -> Operation:
    return _filter("blur", {"sigma": sigma, "radius": radius, "method": method}, border, constant, dtype)


def box(size: Size, border: Border = "replicate", *, constant: float = 0.0, dtype: DType = None) -> Operation:
    return _filter("box", {"size": size}, border, constant, dtype)


def sobel(
    axis: str, border: Border = "replicate", *, constant: float = 0.0, dtype: DType = None
) -> Operation:
    return _filter("sobel", {"axis": axis}, border, constant, dtype)


def median(size: Size, border: Border = "replicate", *, constant: float = 0.0) -> Operation:
    return Operation("median", {"size": size} | _beyond_edges(border, constant))


def erode(size: Size, shape: MorphShape = "box") -> Operation:
    return Operation("morph", {"op": "erode", "size": size, "shape": shape})


def dilate(size: Size, shape: MorphShape = "box") -> Operation:
    return Operation("morph", {"op": "dilate", "size": size, "shape": shape})


def opening(size: Size, shape: MorphShape = "box") -> Operation:
    return Operation("morph", {"op": "opening", "size": size, "shape": shape})


def closing(size: Size, shape: MorphShape = "box") -> Operation:
    return Operation("morph", {"op": "closing", "size": size, "shape": shape})


def tophat(size: Size, shape: MorphShape = "box") -> Operation:
    return Operation("morph", {"op": "tophat", "size": size, "shape": shape})


def color(source: str, target: str, *, dtype: DType = None) -> Operation:
    return Operation("color", {"source": source, "target": target, "dtype": _type_name(dtype)})


def color_matrix(matrix: Numbers, *, dtype: DType = None) -> Operation:
    rows = _numbers(matrix, "matrix")
    if (shape := np.shape(matrix)) == (3, 3):
        rows = [number for row in rows for number in (*row, 0.0)]
    elif shape == (3, 4):
        rows = [number for row in rows for number in row]
    elif shape != (12,):
        raise ValueError(f"matrix: must have the shape (3, 4) or (3, 3), not {tuple(shape)}")
    return Operation("color_matrix", {"matrix": rows, "dtype": _type_name(dtype)})


def color_tables(tables: Numbers, *, dtype: DType = None) -> Operation:
    rows = _numbers(tables, "tables")
    single = isinstance(rows, list) and rows and not isinstance(rows[0], list)
    return Operation("color_tables", {"tables": [rows] if single else rows, "dtype": _type_name(dtype)})


def convert(dtype: DType) -> Operation:
    return Operation("convert", {"dtype": _type_name(dtype)})


def regress(
    cutoff: Length | None = None,
    order: int = 1,
    robust: bool = False,
    spacing: Spacing = 1.0,
    *,
    widths: tuple[float, float] | None = None,
    passes: int | None = None,
    fill: bool = False,
    dtype: DType = None,
) -> Operation:
    options = _lengths.in_one_unit(spacing, {"cutoff": cutoff})
    options.update(widths=widths, order=order, robust=bool(robust), passes=passes, fill=bool(fill))
    options["dtype"] = _type_name(dtype)
    return Operation("regress", options)


def changed(operation: Operation, **options: Any) -> Operation:
    """The same operation with other options."""
    return Operation(operation.name, operation.options | options)
