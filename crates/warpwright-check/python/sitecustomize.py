"""Starts the checker's hooks in each Python of a checked command. Every version of Python can read this."""

import os
import sys


def start():
    # type: () -> None
    if sys.version_info >= (3, 9):  # noqa: UP036
        import _warpwright_hooks

        _warpwright_hooks.install()
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]

    # This file has hidden the user's own.
    ours = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)


start()
