"""Several operations as one."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec

from . import _native, _steps
from ._apply import apply
from ._device import DeviceLike
from ._types import Array, Layout, Progress

_Options = ParamSpec("_Options")


def _step(
    build: Callable[_Options, _native.Operation],
) -> Callable[Concatenate["Pipeline", _Options], "Pipeline"]:
    def method(self: "Pipeline", /, *args: _Options.args, **kwargs: _Options.kwargs) -> "Pipeline":
        longer = Pipeline()
        steps = (*self._operation.options["steps"], build(*args, **kwargs))
        longer._operation = _steps.changed(self._operation, steps=steps)
        return longer

    method.__name__ = build.__name__
    method.__doc__ = f"A pipeline with `warpwright.{build.__name__}` added at its end."
    return method


class Pipeline:
    """Operations in a row, with the same bits as applying them one by one.

    Colour and type conversions are folded into a convolution beside them, so that their results never reach
    memory. Each method takes the options of the function of its name, and returns a new pipeline::

        soft_gray = Pipeline().color("rgb", "gray").convert("f32").blur(2.0)
        result = soft_gray(frames)

    `project` leaves its axis with a length of one: z in the layouts "zyx" and "zyxc", and else the batch.
    """

    def __init__(self) -> None:
        self._operation = _native.Operation("pipeline", {"steps": ()})

    blur = _step(_steps.blur)
    box = _step(_steps.box)
    closing = _step(_steps.closing)
    color = _step(_steps.color)
    color_matrix = _step(_steps.color_matrix)
    color_tables = _step(_steps.color_tables)
    convert = _step(_steps.convert)
    convolve = _step(_steps.convolve)
    crop = _step(_steps.crop)
    dilate = _step(_steps.dilate)
    erode = _step(_steps.erode)
    median = _step(_steps.median)
    opening = _step(_steps.opening)
    pool = _step(_steps.pool)
    project = _step(_steps.project)
    regress = _step(_steps.regress)
    resize = _step(_steps.resize)
    sobel = _step(_steps.sobel)
    to_tensor = _step(_steps.to_tensor)
    tophat = _step(_steps.tophat)

    def __call__(
        self,
        x: Array,
        out: Array | None = None,
        *,
        layout: Layout = "hwc",
        device: DeviceLike = None,
        verify: bool = False,
        progress: Progress | None = None,
    ) -> Array:
        """Runs the steps on an image or a batch."""
        return apply(self._operation, x, out, layout, device, verify, progress)

    def __repr__(self) -> str:
        return f"<Pipeline: {', '.join(step.name for step in self._operation.options['steps']) or 'copy'}>"
