"""Tests kernel-python through the module of examples/interop/rust_kernels.rs.

With KERNEL_DEVICE=sim it needs NumPy. On a GPU it also needs PyTorch and CuPy.
"""

import gc
import os
import sys
import unittest
from collections.abc import Callable
from typing import Any

import numpy
from rust_kernels import arange, saxpy, swiglu, swiglu_backward, synchronize

ON_GPU = os.environ["KERNEL_DEVICE"] != "sim"
xp: Any = numpy
if ON_GPU:
    import cupy
    import torch

    xp = cupy


def floats(*values: float) -> Any:
    return xp.array(values, dtype="float32")


class Legacy:
    """A producer from before DLPack 1."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream: Any = None) -> Any:
        return self.array.__dlpack__(stream=stream)


class Interface:
    """A producer that has only the CUDA Array Interface."""

    def __init__(self, array: Any, **changes: Any) -> None:
        self.array = array
        known = getattr(array, "__cuda_array_interface__", None) or array.__array_interface__
        self.__cuda_array_interface__ = known | changes


class Both(unittest.TestCase):
    def test_a_kernel_works_in_place_by_either_version(self) -> None:
        x, y = floats(1, 2), floats(10, 20, 30, 40)
        saxpy(2, x, y[1:3])
        saxpy(1, Legacy(x), Legacy(y[2:]))
        saxpy(1, x[:0], y[:0])
        self.assertEqual(y.tolist(), [10, 22, 35, 42])

    def test_each_wrong_argument_says_what_is_wrong(self) -> None:
        y = floats(1, 2, 3, 4)
        cases: list[tuple[Any, type[Exception], str]] = [
            (y.astype("float64"), TypeError, "wrong dtype.*float64.*float32"),
            (y.copy().reshape(2, 2).T, ValueError, "wrong layout.*not contiguous"),
            ([1.0] * 4, TypeError, "`list` is not an array"),
            (y, ValueError, "overlaps"),
            (floats(1), RuntimeError, "panicked.*index out of bounds"),
            (Interface(y.copy(), typestr=">f4"), TypeError, "wrong dtype.*>f4"),
            (Interface(y.copy(), strides=(6,)), ValueError, "wrong layout.*6"),
            (Interface(y.copy(), mask=y), ValueError, "mask"),
            (Interface(y.copy(), shape=(-1,)), ValueError, "bad `shape`"),
            (Interface(y.copy(), data=None), ValueError, "no `data`"),
            (Interface(y.copy(), stream=0), ValueError, "stream 0"),
            (Interface(y.copy(), version=4), ValueError, "version 4"),
            (Interface(numpy.zeros(4, "float32")), ValueError, "wrong device"),
        ]
        for x, kind, text in cases:
            with self.subTest(text), self.assertRaisesRegex(kind, text):
                saxpy(1, x, y)

    def test_an_import_lets_go_of_its_array(self) -> None:
        x, y = floats(1), floats(2)
        before = sys.getrefcount(x), sys.getrefcount(y)
        saxpy(1, x, y)
        self.assertRaises(TypeError, saxpy, 1, x, y.view("int32"))
        self.assertEqual((sys.getrefcount(x), sys.getrefcount(y)), before)

    def test_an_export_is_shared_and_outlives_its_array(self) -> None:
        numbers = arange(4)
        first, second = xp.from_dlpack(numbers), xp.from_dlpack(numbers)
        saxpy(1, floats(5, 5, 5, 5), Legacy(numbers))
        self.assertEqual(numbers.shape, (4,))
        numbers.__dlpack__()
        del numbers
        gc.collect()
        first[0] = 9
        self.assertEqual((second.tolist(), xp.from_dlpack(arange(0)).size), ([9, 6, 7, 8], 0))

    def test_an_export_refuses_what_it_cannot_do(self) -> None:
        numbers = arange(1)
        self.assertRaises(BufferError, numbers.__dlpack__, copy=True)
        self.assertRaises(BufferError, numbers.__dlpack__, dl_device=(2, 99))
        self.assertRaises(ValueError, numbers.__dlpack__, stream=0)
        self.assertRaises(MemoryError, arange, 1 << 50)
        self.assertEqual(hasattr(numbers, "__cuda_array_interface__"), ON_GPU)

    def test_a_read_only_array_is_not_written(self) -> None:
        y = floats(1)
        if ON_GPU:
            y = Interface(y, data=(y.data.ptr, True))
        else:
            y.flags.writeable = False
        saxpy(1, y, floats(1))
        self.assertRaisesRegex(ValueError, "read-only", saxpy, 1, floats(1), y)

    def test_an_operator_and_its_gradients(self) -> None:
        gate, up, grad = xp.asarray(numpy.random.default_rng(1).normal(size=(3, 300)), "float32")
        output, grad_gate, grad_up = xp.zeros((3, 300), "float32")
        swiglu([gate, up, output])
        swiglu_backward([grad, gate, up, grad_gate, grad_up])

        def silu(step: float) -> Any:
            x = gate.astype("float64") + step
            return x / (1 + xp.exp(-x))

        slope = (silu(1e-6) - silu(-1e-6)) / 2e-6
        xp.testing.assert_allclose(output, silu(0) * up, atol=1e-5)
        xp.testing.assert_allclose(grad_gate, grad * up * slope, atol=1e-5)
        xp.testing.assert_allclose(grad_up, grad * silu(0), atol=1e-5)

    def test_an_operators_panic_is_raised_once_by_a_later_call(self) -> None:
        later: list[Callable[[], None]] = [synchronize, lambda: swiglu([floats(), floats(), floats()])]
        for call in later:
            swiglu([floats(1, 2), floats(1), floats(0, 0)])
            self.assertRaisesRegex(RuntimeError, "index out of bounds", call)
            call()


@unittest.skipUnless(ON_GPU, "needs a GPU")
class Gpu(unittest.TestCase):
    def test_a_tensor_on_the_cpu_is_refused(self) -> None:
        self.assertRaisesRegex(ValueError, "wrong device.*CPU", saxpy, 1, torch.ones(1), floats(1))

    def test_a_kernel_follows_the_work_on_the_producers_stream(self) -> None:
        stream = torch.cuda.Stream()
        wrappers: list[Callable[[Any], Any]] = [
            lambda x: x,
            Legacy,
            lambda x: Interface(x, version=3, stream=stream.cuda_stream),
        ]
        # The first round loads kernels, which waits for the whole GPU.
        for wrap in wrappers * 2:
            with torch.cuda.stream(stream):
                x, y = torch.zeros(2, device="cuda"), torch.ones(2, device="cuda")
                torch.cuda._sleep(50_000_000)
                x += 3
                saxpy(2, wrap(x), wrap(y))
                self.assertEqual(y.tolist(), [7, 7])

    def test_an_interface_with_no_stream_follows_the_default_one(self) -> None:
        for _ in range(2):
            x, y = torch.zeros(2, device="cuda"), torch.ones(2, device="cuda")
            torch.cuda._sleep(50_000_000)
            x += 3
            saxpy(2, Interface(x, stream=None), Interface(y, stream=None))
            self.assertEqual(y.tolist(), [7, 7])

    def test_a_pinned_tensor_is_shared(self) -> None:
        x, y = torch.ones(2).pin_memory(), torch.ones(2).pin_memory()
        saxpy(2, x, y)
        self.assertEqual(y.tolist(), [3, 3])

    def test_each_library_takes_an_export_by_either_protocol(self) -> None:
        numbers = arange(1 << 22)
        with torch.cuda.stream(torch.cuda.Stream()):
            tensor = torch.from_dlpack(numbers)
            self.assertEqual(tensor[-1].item(), (1 << 22) - 1)
        array = cupy.asarray(Interface(numbers))
        self.assertEqual((array.data.ptr, array[5].item()), (tensor.data_ptr(), 5))
        self.assertEqual(torch.as_tensor(Interface(numbers), device="cuda").data_ptr(), array.data.ptr)


if __name__ == "__main__":
    unittest.main()
