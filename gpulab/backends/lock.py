"""The lock that lets Python's threads take turns, as launches do in a GPU's default stream.

The emulator holds it while it runs a kernel or copies memory. A launch holds it from the upload
of its NumPy arguments and its module's variables until their way back. There is one lock for all
devices, since those arguments and variables may be shared between them.
"""

import functools
import os
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

device_lock = threading.RLock()

if hasattr(os, "register_at_fork"):  # a child would wait for ever for a thread that it lacks
    os.register_at_fork(
        before=device_lock.acquire,
        after_in_parent=device_lock.release,
        after_in_child=device_lock.release,
    )


def locked(function: Callable[P, T]) -> Callable[P, T]:
    """Makes a function hold the lock."""

    @functools.wraps(function)
    def holding(*arguments: P.args, **options: P.kwargs) -> T:
        with device_lock:
            return function(*arguments, **options)

    return holding
