"""Threads and the progress bar for one call."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

lazy import joblib
lazy import threadpoolctl
lazy from tqdm import tqdm

QUIET_SECONDS = 1.5


@functools.cache
def available_cores() -> int:
    """Within the process's affinity, and any container's quota."""
    return int(joblib.cpu_count())


@dataclass(frozen=True)
class Workers:
    """Runs short tasks on a pool made per use, which is safe after a fork and lets Ctrl-C in."""

    jobs: int = 1  # threads; -1 is all cores, and -2 all but one
    progress: bool | None = False

    @property
    def threads(self) -> int:
        return self.jobs if self.jobs > 0 else max(1, available_cores() + 1 + self.jobs)

    def each[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str = ""
    ) -> Iterator[Result]:
        """Yield the results in order. A `label` names the work on the progress bar."""
        if len(items) < 2 or self.threads == 1:
            yield from self.watch(map(task, items), len(items), label)
            return
        pool = ThreadPoolExecutor(min(self.threads, len(items)))
        try:
            yield from self.watch(pool.map(task, items), len(items), label)
        finally:
            pool.shutdown(cancel_futures=True)

    def map[Item, Result](
        self, task: Callable[[Item], Result], items: Sequence[Item], label: str = ""
    ) -> list[Result]:
        return list(self.each(task, items, label))

    def for_rows(self, n_rows: int) -> Workers:
        """These workers, or one thread where starting more would cost more than it saves."""
        return self if n_rows >= 20_000 else Workers(1, self.progress)

    def watch[Result](self, results: Iterator[Result], total: int, label: str) -> Iterator[Result]:
        """Pass the results through, behind a progress bar if one is due."""
        if not (label and (self.progress or (self.progress is None and _someone_is_watching()))):
            return results
        delay = 0 if self.progress else QUIET_SECONDS
        return iter(tqdm(results, desc=label, total=total, delay=delay, leave=False, unit="step"))


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)

    return threadpoolctl.ThreadpoolController()


class _BlasLimit:
    """The limit is process-wide, so only the last of several callers may lift it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None


_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_limit, "lock", threading.Lock()))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS off the cores that our threads use, and its sums in one order."""
    with _limit.lock:
        if _limit.users == 0:
            _limit.limiter = _blas().limit(limits=1, user_api="blas")
        _limit.users += 1
    try:
        yield
    finally:
        with _limit.lock:
            _limit.users -= 1
            if _limit.users == 0:
                _limit.limiter.restore_original_limits()
