"""Settings of the whole process, which is why the commands make them and the library does not."""

import atexit
import ctypes
import gc
import platform
import sys
import threading
import time
from functools import cache

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8
_TRIM_INTERVAL_SECONDS = 30
_STARTUP_SECONDS = 5


@cache
def configure_allocator() -> None:
    """Have glibc reuse freed tensors' memory, not hand it back to the system and fault it in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(_TOP_PAD, 1 << 26)
        libc.mallopt(_ARENA_MAX, 1)  # Other threads' arenas are unmapped as soon as they are empty.
        threading.Thread(target=_trim_heap_periodically, args=(libc,), daemon=True).start()


def _trim_heap_periodically(libc: ctypes.CDLL) -> None:
    """Tensors of many sizes fragment the heap, which would otherwise grow throughout a run."""
    while True:
        time.sleep(_TRIM_INTERVAL_SECONDS)
        libc.malloc_trim(0)


@cache
def defer_garbage_collection() -> None:
    """Skip the collections during start-up and at exit, a quarter of the time of importing torch."""
    gc.disable()
    timer = threading.Timer(_STARTUP_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    if "triton" not in sys.modules:  # Its bindings would print each uncollected object as a leak.
        gc.freeze()
