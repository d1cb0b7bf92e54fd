"""Tabulates correctly rounded results. Needs mpmath: `python reference.py 24 > reference.txt`.

The argument is the number of lines for each function. A line has a function's name, its arguments,
a colon and its results. Floats are written as their bits.
"""

import math
import random
import struct
import sys
from collections.abc import Callable
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

Real = Any
Draw = Callable[[bool], float]

mp.mp.prec = 160


def between(low: float, high: float, single: tuple[float, float] | None = None) -> Draw:
    """Uniform numbers, from another range for `f32` if one is given."""
    return lambda narrow: random.uniform(*(single if narrow and single else (low, high)))


def binades(low: int, high: int, sign: int = 1) -> Draw:
    """Numbers spread evenly over those powers of 2 that the type has."""
    return lambda narrow: math.ldexp(
        sign * random.uniform(1, 2),
        random.randrange(max(low, -149), min(high, 127)) if narrow else random.randrange(low, high),
    )


def near(centre: float, sign: int) -> Draw:
    """Numbers ever closer to `centre`, on one side."""
    return lambda narrow: centre + sign * 2 ** -random.uniform(1, 22 if narrow else 51)


def erfcinv(y: Real) -> Real:
    """The inverse of erfc, also where 1 - y would lose y."""
    if y > 1e-9:
        return mp.erfinv(1 - y)
    return mp.findroot(lambda x: mp.log(mp.erfc(x) / y), mp.sqrt(-mp.log(y)))


def cbrt(x: Real) -> Real:
    """The real cube root."""
    return mp.sign(x) * mp.cbrt(abs(x))


def length(*values: Real) -> Real:
    """The Euclidean norm."""
    return mp.norm(values)


POSITIVE, TINY = binades(-1074, 1023), binades(-1074, 0)
SMALL, UNIT = binades(-30, 0, -1), between(-1, 1)
ANGLES = [between(-7, 7), between(-1000, 1000), POSITIVE, SMALL]
GROWTH = [between(-3, 3), between(-745, 709, (-103, 88)), SMALL]
ENDS = [UNIT, near(1, -1), near(-1, 1), TINY]
LOGS = [POSITIVE, between(0.5, 2), near(1, 1)]
WAVES = [between(0, 8), between(8, 200), binades(-30, 30)]
MODIFIED = [between(-9, 9), between(8, 30), between(30, 713, (30, 91)), SMALL]
SIDES = [between(-9, 9), binades(-1074, -1000), binades(1000, 1020), binades(-140, 120)]
ORDINARY = [between(-9, 9), binades(-140, 120)]

# The name for `f64`, the function, its parameters (`n` is an order), and where its arguments lie.
Row = tuple[str, Callable[..., Real], str, list[Draw]]
FUNCTIONS: list[Row] = [
    ("sin", mp.sin, "x", ANGLES),
    ("cos", mp.cos, "x", ANGLES),
    ("tan", mp.tan, "x", ANGLES),
    ("sincos", lambda x: (mp.sin(x), mp.cos(x)), "x", ANGLES),
    ("sinpi", mp.sinpi, "x", [between(-3, 3), between(-1000, 1000), TINY, near(1, -1)]),
    ("cospi", mp.cospi, "x", [between(-3, 3), between(-1000, 1000), TINY, near(0.5, 1)]),
    ("sincospi", lambda x: (mp.sinpi(x), mp.cospi(x)), "x", [between(-9, 9)]),
    ("asin", mp.asin, "x", ENDS),
    ("acos", mp.acos, "x", ENDS),
    ("atan", mp.atan, "x", ANGLES),
    ("atan2", mp.atan2, "xx", ORDINARY),
    ("sinh", mp.sinh, "x", GROWTH),
    ("cosh", mp.cosh, "x", GROWTH),
    ("tanh", mp.tanh, "x", GROWTH),
    ("asinh", mp.asinh, "x", ANGLES),
    ("acosh", mp.acosh, "x", [between(1, 3), near(1, 1), binades(0, 1023)]),
    ("atanh", mp.atanh, "x", ENDS),
    ("exp", mp.exp, "x", GROWTH),
    ("exp2", lambda x: 2**x, "x", GROWTH),
    ("exp10", lambda x: 10**x, "x", [UNIT, between(-323, 308, (-44, 38))]),
    ("expm1", mp.expm1, "x", GROWTH),
    ("log", mp.log, "x", LOGS),
    ("log2", lambda x: mp.log(x, 2), "x", LOGS),
    ("log10", mp.log10, "x", LOGS),
    ("log1p", mp.log1p, "x", [UNIT, POSITIVE, SMALL]),
    ("pow", mp.power, "xx", [between(0, 3), between(0, 140, (0, 26))]),
    ("rsqrt", lambda x: 1 / mp.sqrt(x), "x", LOGS),
    ("cbrt", cbrt, "x", ANGLES),
    ("rcbrt", lambda x: 1 / cbrt(x), "x", ANGLES),
    ("hypot", length, "xx", SIDES),
    ("norm3d", length, "xxx", SIDES),
    ("norm4d", length, "xxxx", SIDES),
    ("rhypot", lambda *v: 1 / length(*v), "xx", SIDES),
    ("rnorm3d", lambda *v: 1 / length(*v), "xxx", SIDES),
    ("rnorm4d", lambda *v: 1 / length(*v), "xxxx", SIDES),
    ("erf", mp.erf, "x", [between(-4, 4), TINY]),
    ("erfc", mp.erfc, "x", [between(-2, 2), between(0, 27, (0, 10))]),
    ("erfcx", lambda x: mp.erfc(x) * mp.exp(x * x), "x",
     [between(-1, 5), between(-26, 26, (-9, 26)), binades(0, 40)]),
    ("erfinv", mp.erfinv, "x", ENDS),
    ("erfcinv", erfcinv, "x", [between(0, 2), TINY, binades(-90, 0), near(2, -1)]),
    ("normcdf", mp.ncdf, "x", [between(-3, 6), between(-38, 0, (-14, 0))]),
    ("normcdfinv", lambda p: -mp.sqrt(2) * erfcinv(2 * p), "x",
     [between(0, 1), binades(-1074, -1), binades(-90, -1), near(1, -1)]),
    ("tgamma", mp.gamma, "x", [between(-6, 6), between(-170, 171, (-30, 35)), SMALL]),
    ("lgamma", lambda x: mp.log(abs(mp.gamma(x))), "x",
     [between(-2.2, 8), between(-99, -24), binades(-99, 99), near(2, 1)]),
    ("j0", mp.j0, "x", WAVES),
    ("j1", mp.j1, "x", WAVES),
    ("jn", mp.besselj, "nx", WAVES),
    ("y0", lambda x: mp.bessely(0, x), "x", WAVES),
    ("y1", lambda x: mp.bessely(1, x), "x", WAVES),
    ("yn", mp.bessely, "nx", WAVES),
    ("cyl_bessel_i0", lambda x: mp.besseli(0, x), "x", MODIFIED),
    ("cyl_bessel_i1", lambda x: mp.besseli(1, x), "x", MODIFIED),
]  # fmt: skip

# These get more lines for `f64`, as they are the reference for every `f32` in `accuracy.rs`.
ELEMENTARY = {
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh",
    "atanh", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p", "pow", "rsqrt",
    "cbrt", "hypot", "erf", "erfc",
}  # fmt: skip


def nearest(x: Real, narrow: bool) -> float:
    """Rounds once to `f32` or `f64`, subnormals included."""
    digits, least, limit = (24, -149, 128) if narrow else (53, -1074, 1024)
    step = max(mp.frexp(x)[1] - digits, least)
    size = mp.ldexp(mp.nint(mp.ldexp(abs(x), -step)), step)
    return math.copysign(float(size) if size < 2**limit else math.inf, mp.sign(x))


def bits(x: float, narrow: bool) -> str:
    """An order, or the bits of a float, in hexadecimal."""
    return f"{x:x}" if isinstance(x, int) else struct.pack(">f" if narrow else ">d", x).hex()


def tabulate(row: Row, narrow: bool, count: int) -> None:
    """Prints the lines of one function in one width."""
    name, function, parameters, draws = row
    for line in range(count):
        draw = draws[line % len(draws)]
        # A range that the type lacks is left to the others.
        if narrow and draw in SIDES[1:3]:
            draw = draws[-1]
        arguments = [
            random.randrange(2, 20) if p == "n" else nearest(draw(narrow), narrow)
            for p in parameters
        ]
        exact = function(*map(mp.mpf, arguments))
        results = exact if isinstance(exact, tuple) else (exact,)
        print(
            name + "f" * narrow,
            *(bits(x, narrow) for x in arguments),
            ":",
            *(bits(nearest(x, narrow), narrow) for x in results),
        )


def main() -> None:
    """Prints the table."""
    random.seed(1)
    count = int(sys.argv[1])
    for row in FUNCTIONS:
        for narrow in (False, True):
            tabulate(row, narrow, count)
    for row in FUNCTIONS:
        if row[0] in ELEMENTARY:
            tabulate(row, False, 4 * count)


if __name__ == "__main__":
    main()
