"""Has Numba compile to PTX with lines, and leave its cache alone."""

from __future__ import annotations

import inspect
import linecache
import re
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .checker import replace, wrap

# The place of `data` in Numba's structure for an array.
DATA_FIELD = 4


def compile_with_lines(dispatcher: ModuleType) -> None:
    home = Path(str(dispatcher.__file__)).parent
    if "targetoptions" not in inspect.signature(dispatcher.CUDADispatcher.__init__).parameters:
        raise TypeError("a dispatcher has no target options")

    def start(
        original: Callable[..., None], self: Any, py_func: Any, targetoptions: Any, *more: Any, **rest: Any
    ) -> None:
        options = dict(targetoptions)
        file = Path(py_func.__code__.co_filename)
        # Numba's own functions take the line of their call.
        if not options.get("debug") and (home not in file.parents or "tests" in file.parts):
            options["lineinfo"] = True
        if options.get("lto"):
            options["lto"] = False
        original(self, py_func, options, *more, **rest)

    wrap(dispatcher.CUDADispatcher, "__init__", start)
    replace(dispatcher.CUDADispatcher, "enable_caching", lambda self: None)


def keep_arrays_in_memory(lowering: ModuleType) -> None:
    """The optimiser would drop the overruns of a small array, and the reads of one that nothing writes."""
    ir = lowering.ir
    signature = inspect.signature(lowering._generic_array)
    if not {"builder", "symbol_name"} <= set(signature.parameters):
        raise TypeError("arrays are made in another way")

    def make(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        call = signature.bind(*arguments, **keywords)
        builder = call.arguments["builder"]
        call.arguments["symbol_name"] = named_as_in_source(call.arguments["symbol_name"], builder)
        array = original(*call.args, **call.kwargs)
        address = builder.ptrtoint(builder.extract_value(array, DATA_FIELD), ir.IntType(64))
        builder.asm(ir.FunctionType(ir.VoidType(), [address.type]), "", "l", [address], side_effect=True)
        return array

    wrap(lowering, "_generic_array", make)


def named_as_in_source(symbol: str, builder: Any) -> str:
    """For `tile = cuda.shared.array(...)`, a symbol as unique as Numba's, which demangles to `tile`."""
    if builder.debug_metadata is None:
        return symbol
    place = dict(builder.debug_metadata.operands)
    file = dict(dict(place["scope"].operands)["file"].operands)
    line = linecache.getline(str(Path(file["directory"], file["filename"])), place["line"])
    match = re.match(r"\s*(\w+)\s*=", line, re.ASCII)
    return f"_ZN{len(symbol)}{symbol}{len(match[1])}{match[1]}E" if match else symbol
