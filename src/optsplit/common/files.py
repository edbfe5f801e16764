"""Output that appears whole or not at all."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def written_whole(paths: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft beside each path. They take the paths' places only if all are written."""
    # A draft keeps its path's ending, by which a writer may choose the compression.
    drafts = [path.with_name(f".draft-{uuid.uuid4().hex[:8]}-{path.name}") for path in paths]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield drafts
        for draft, path in zip(drafts, paths, strict=True):
            draft.replace(path)
    finally:
        for draft in drafts:
            draft.unlink(missing_ok=True)
