"""Output that appears whole or not at all."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft beside each path. They take the paths' places only if all are written."""
    drafts = [path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.draft") for path in paths]
    try:
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
