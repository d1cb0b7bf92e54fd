"""Launches a kernel that export.rs exports, from the PTX file that the argument names."""

import sys

import cupy
import numpy

mirror = cupy.RawModule(path=sys.argv[1]).get_function("rust_mirror")
x, y = cupy.arange(64, dtype="uint32"), cupy.zeros(64, dtype="uint32")
color = numpy.array([(0, 0, 7)], dtype="uint8,uint8,uint8")
mirror((1,), (64,), (color, numpy.int16(3), x, numpy.uint64(x.size), y, numpy.uint64(y.size)))
assert y.tolist() == [3 * (63 - i) + 7 for i in range(64)], y
print("CuPy agrees")
