"""Time and memory against rows and threads, start-up, and the answer to Ctrl-C (Linux)."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time

import psutil
from common import heading, normal, row, timed

START_UP = """
import time
import pandas, polars
start = time.perf_counter()
import optsplit
imported = time.perf_counter()
optsplit.datasets.load_concrete().optsplit.split(target="compressive_strength")
print(imported - start, time.perf_counter() - imported)
"""


def with_peak_memory(call):
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch():
        while not done.wait(0.005):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    seconds = timed(call, 1)[0]
    done.set()
    watcher.join()
    return seconds, max(readings) - readings[0]


def time_to_stop(frame, delay):
    threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
    start = time.perf_counter()
    try:
        frame.optsplit.split(target="x0")
    except KeyboardInterrupt:
        return time.perf_counter() - start - delay
    raise RuntimeError("The split ended before the interrupt.")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    normal(30_000, 10).optsplit.split(target="x0")
    heading(
        "rows x 10", "no response, s", "target, s", "one thread, no response, s", "one thread / two"
    )
    for rows in (10_000, 100_000, 1_000_000, 10_000_000):
        frame = normal(rows, 10)
        runs = ({"test_size": 0.2}, {"target": "x0"}, {"test_size": 0.2, "n_jobs": 1})
        two, model, one = (timed(lambda f=frame, a=each: f.optsplit.split(**a))[0] for each in runs)
        row(f"{rows:,}", two, model, one, one / two)
    heading("10,000,000 x 10", "peak memory beyond the input / the input")
    for arguments in runs[:2]:
        peak = with_peak_memory(lambda a=arguments: frame.optsplit.split(**a))[1]
        row(arguments, peak / frame.memory_usage().sum())
    print(
        "\nSlowest answer to Ctrl-C: "
        f"{max(time_to_stop(frame, delay) for delay in (0.5, 1.5, 3, 5, 8)):.2f} s"
    )
    heading("process", "import optsplit, s", "split concrete, s")
    with tempfile.TemporaryDirectory() as cache:
        for name in ("first, compiling", "later"):
            output = subprocess.check_output(
                [sys.executable, "-c", START_UP], env=os.environ | {"NUMBA_CACHE_DIR": cache}
            )
            row(name, *map(float, output.split()))
