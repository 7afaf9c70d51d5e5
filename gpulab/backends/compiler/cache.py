"""Compiled code on disk. Entries appear whole or not at all, so processes need no locks."""

import contextlib
import functools
import hashlib
import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("GPULAB_CACHE") or platformdirs.user_cache_dir("gpulab"))


def cached(key: list[str], build: Callable[[], dict[str, str]]) -> dict[str, str]:
    """What `build` returns, read from disk if it ever ran with this key."""
    digest = hashlib.sha256(json.dumps([_own_digest(), *key]).encode()).hexdigest()
    entry = cache_folder() / f"{digest}.json"
    with contextlib.suppress(OSError, ValueError):  # absent or damaged: build it again
        return dict(json.loads(entry.read_bytes()))

    result = build()
    with contextlib.suppress(OSError):  # a read-only home costs time, but nothing else
        entry.parent.mkdir(parents=True, exist_ok=True)
        draft = entry.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(json.dumps(result).encode())
            draft.replace(entry)
        finally:
            draft.unlink(missing_ok=True)
    return result


@functools.cache
def _own_digest() -> str:
    """Our headers and compiler flags shape the output too, so an upgrade must miss the cache."""
    backends = Path(__file__).parent.parent
    files = sorted(path for path in backends.rglob("*") if path.suffix in (".h", ".py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
