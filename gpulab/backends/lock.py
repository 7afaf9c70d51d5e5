"""The lock that lets Python's threads take turns, as launches do in a GPU's default stream.

The emulator holds it while it runs a kernel or copies memory. A launch holds it from the upload
of its NumPy arguments and its module's variables until their way back. There is one lock for all
devices, since those arguments and variables may be shared between them.
"""

import os
import threading

device_lock = threading.RLock()

if hasattr(os, "register_at_fork"):  # a child would wait for ever for a thread that it lacks
    os.register_at_fork(
        before=device_lock.acquire,
        after_in_parent=device_lock.release,
        after_in_child=device_lock.release,
    )
