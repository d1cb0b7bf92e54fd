"""CuPy's and NumPy's side of the `arrays` benchmark, which runs this file.

Each line of output is a name and its median seconds.
"""

import statistics
import sys
import time
import timeit
from collections.abc import Callable

import cupy as cp  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]

SIDE = 8192
BATCHES = 7
REPEATS = 10


def on_gpu(name: str, work: Callable[[], object], repeats: int = REPEATS) -> None:
    """Times queued work with events."""
    samples = []
    for _ in range(BATCHES + 1):
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        for _ in range(repeats):
            work()
        end.record()
        end.synchronize()
        samples.append(cp.cuda.get_elapsed_time(start, end) / 1e3 / repeats)
    print(name, statistics.median(samples[1:]))


def hard_case() -> None:
    """Times the case in NumPy's documentation, once."""
    x = np.zeros(192_163_377, np.int8)
    strided = np.lib.stride_tricks.as_strided
    a = strided(x, (1049, 1049, 1049), (36674, 61119, 85569))
    b = strided(x[64_023_025:], (1049, 1049, 1), (12223, 12224, 1))
    start = time.perf_counter()
    if np.shares_memory(a, b):
        raise SystemExit("NumPy found shared memory in the hard case")
    print("hard", time.perf_counter() - start)


def main() -> None:
    """Prints the times."""
    rng = cp.random.default_rng(0)
    m, y = (rng.random(n, cp.float32) for n in [(SIDE, SIDE), SIDE * SIDE])
    x, a = m.ravel(), np.float32(0.5)
    saxpy = cp.ElementwiseKernel("T a, T x", "T y", "y = a * x + y", "saxpy")
    on_gpu("saxpy", lambda: saxpy(a, x, y))
    tall, row, few = x.reshape(-1, 4), m[0], x[:1024]
    on_gpu("m + m.T", lambda: m + m.T)
    on_gpu("m.sum(0)", lambda: m.sum(0))
    on_gpu("m.sum(1)", lambda: m.sum(1))
    on_gpu("m.sum()", m.sum)
    on_gpu("x.reshape(-1, 4).sum(0)", lambda: tall.sum(0), repeats=1)
    on_gpu("x.reshape(-1, 4).sum(1)", lambda: tall.sum(1), repeats=1)
    on_gpu("m + m[0]", lambda: m + row)
    on_gpu("x[::2] + x[1::2]", lambda: x[::2] + x[1::2])
    on_gpu("x[:-1] + x[1:]", lambda: x[:-1] + x[1:])
    on_gpu("x[:1024] + x[:1024]", lambda: few + few)

    host = np.zeros(SIDE * SIDE, np.float32)
    names = {"shares": np.shares_memory, "even": host[::2], "odd": host[1::2]}
    calls = 10_000
    times = timeit.repeat("shares(even, odd)", number=calls, globals=names)
    print("interleaved", statistics.median(times) / calls)
    if "--numpy-hard" in sys.argv:
        hard_case()


if __name__ == "__main__":
    main()
