"""CuPy's and NumPy's side of the `arrays` benchmark, which runs this file.

An argument is a matrix's rows and columns, and an expression to time. Each line of
output is an argument or a name, and its median seconds.
"""

import statistics
import sys
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cupy as cp  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np  # type: ignore[import-not-found, unused-ignore]

BATCHES = 7
REPEATS = 10
BATCH_SECONDS = 0.01


def assign(array: Any, index: Any, value: Any) -> None:
    """An assignment as an expression."""
    array[index] = value


@cache
def inputs(rows: int, columns: int) -> dict[str, Any]:
    """The names that the expressions use."""
    rng, half = cp.random.default_rng(0), np.float32(0.5)
    m, n, out = (rng.random((rows, columns), cp.float32) for _ in range(3))
    host = [np.random.default_rng(0).permutation(size) for size in m.shape]
    mask = m < half
    return {
        "cp": cp,
        "assign": assign,
        "saxpy": cp.ElementwiseKernel("T a, T x", "T y", "y = a * x + y", "saxpy"),
        "rng": rng,
        "half": half,
        "m": m,
        "n": n,
        "out": out,
        "x": m.ravel(),
        "y": n.ravel(),
        "mask": mask,
        "values": m[mask],
        "host": host,
        "order": [cp.asarray(order) for order in host],
        "keep": [cp.asarray(order % 2 == 0) for order in host],
    }


class Work:
    """One argument's expression."""

    def __init__(self, argument: str) -> None:
        rows, columns, expression = argument.split(" ", 2)
        self.argument = argument
        self.code = compile(expression, expression, "eval")
        self.names = inputs(int(rows), int(columns))

    def batch(self, calls: int) -> float:
        """The seconds of each of these queued calls, from events."""
        start, end = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        for _ in range(calls):
            eval(self.code, self.names)
        end.record()
        end.synchronize()
        return float(cp.cuda.get_elapsed_time(start, end) / 1e3 / calls)

    def seconds(self) -> float:
        """The median of the batches. Slow work gets fewer calls."""
        self.batch(1)
        calls = min(int(BATCH_SECONDS / self.batch(1)), REPEATS)
        if calls == 0:
            return self.batch(1)
        return statistics.median(self.batch(calls) for _ in range(BATCHES))


def on_gpu(works: list[Work]) -> None:
    """Prints each time. A failure costs only its own line."""
    # CuPy compiles each kernel at its first call, which takes longer than the timing.
    with ThreadPoolExecutor(8) as pool:
        for work in works:
            pool.submit(work.batch, 1)
    for work in works:
        try:
            print(work.argument, work.seconds(), flush=True)
        except Exception as error:  # noqa: BLE001
            print(f"{work.argument}: {error!r}", file=sys.stderr)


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
    on_gpu([Work(argument) for argument in sys.argv[1:] if argument != "--numpy-hard"])

    host = np.zeros(1 << 26, np.float32)
    names = {"shares": np.shares_memory, "even": host[::2], "odd": host[1::2]}
    calls = 10_000
    times = timeit.repeat("shares(even, odd)", number=calls, globals=names)
    print("interleaved", statistics.median(times) / calls)
    if "--numpy-hard" in sys.argv:
        hard_case()


if __name__ == "__main__":
    main()
