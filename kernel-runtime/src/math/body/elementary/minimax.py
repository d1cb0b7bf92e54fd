"""Fits the polynomials of the elementary functions by Remez's exchange algorithm.

Needs mpmath: `python minimax.py > coefficients.rs`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import mpmath as mp  # type: ignore[import-untyped]

Real = Any
Function = Callable[[Real], Real]

mp.mp.dps = 70
GRID = 500


class Fit(NamedTuple):
    """A polynomial. `weight` turns its error into the relative error of the function that it serves."""

    name: str
    doc: str
    function: Function
    weight: Function
    low: float
    high: float
    # The number of coefficients for `f32` and for `f64`, or 0 if that width has no use for it.
    counts: tuple[int, int]


def nearest(value: Real, digits: int) -> Real:
    """`value` rounded to so many bits."""
    with mp.workprec(digits):
        return +value


def literal(value: Real, digits: int) -> str:
    """The shortest decimal that gives this float."""
    decimals = (float(f"{float(value):.{places}e}") for places in range(17))
    return repr(next(d for d in decimals if nearest(mp.mpf(d), digits) == value))


def remez(xs: list[Real], ys: list[Real], weights: list[Real], count: int) -> list[Real]:
    """The coefficients, from the constant up, with the least greatest weighted error on a grid."""
    points = [round((n + 0.5) * (GRID - 1) / (count + 1)) for n in range(count + 1)]
    for _ in range(30):
        rows = [
            [xs[at] ** k for k in range(count)] + [(-1) ** n / weights[at]]
            for n, at in enumerate(points)
        ]
        *coefficients, level = mp.lu_solve(mp.matrix(rows), mp.matrix([ys[at] for at in points]))
        errors = [w * (mp.polyval(coefficients[::-1], x) - y) for x, y, w in zip(xs, ys, weights)]
        if max(map(abs, errors)) < 1.01 * abs(level):
            return coefficients
        # The worst point of each run of one sign, less the spare ones at the ends.
        points = [0]
        for at, error in enumerate(errors):
            if error * errors[points[-1]] < 0:
                points.append(at)
            elif abs(error) > abs(errors[points[-1]]):
                points[-1] = at
        while len(points) > count + 1:
            points.pop(0 if abs(errors[points[0]]) < abs(errors[points[-1]]) else -1)
    raise ValueError("the exchange does not converge")


def fit(row: Fit, count: int, digits: int) -> None:
    """Prints one polynomial. After each coefficient is rounded, the higher ones make up for it."""
    nodes = ((1 - mp.cospi((n + mp.mpf(0.5)) / GRID)) / 2 for n in range(GRID))
    xs = [row.low + (row.high - row.low) * node for node in nodes]
    ys, weights = [row.function(x) for x in xs], [abs(row.weight(x)) for x in xs]
    coefficients = remez(xs, ys, weights, count)
    moments = [sum(w * w * x**k for x, w in zip(xs, weights)) for k in range(2 * count)]
    for k in range(count):
        lost = coefficients[k] - nearest(coefficients[k], digits)
        coefficients[k] = nearest(coefficients[k], digits)
        higher = range(k + 1, count)
        if higher:
            gram = mp.matrix([[moments[i + j] for j in higher] for i in higher])
            for j, share in zip(higher, mp.lu_solve(gram, [moments[k + j] for j in higher])):
                coefficients[j] += lost * share
    coefficients.reverse()
    error = max(w * abs(mp.polyval(coefficients, x) - y) for x, y, w in zip(xs, ys, weights))
    bits = float(mp.log(error, 2))
    doc = f"{row.doc}, from {row.low:.4g} to {row.high:.4g}. It adds an error of 2^{bits:.1f}"
    array(row.name, doc, coefficients, digits)


def array(name: str, doc: str, values: list[Real], digits: int) -> None:
    """Prints a constant."""
    print(f"\n    /// {doc}.\n    pub const {name}: [F; {len(values)}] = [")
    for start in range(0, len(values), 3):
        print("       ", *(f"{literal(value, digits)}," for value in values[start : start + 3]))
    print("    ];")


def terms(name: str, doc: str, value: Real, widths: list[int]) -> None:
    """Prints `value` as a sum of floats with so many bits each."""
    parts: list[Real] = []
    for width in widths:
        parts.append(nearest(value - sum(parts), width))
    array(name, f"{doc}, as a sum", parts, widths[-1])


def odd(name: str, f: Function, label: str, limit: float, counts: tuple[int, int]) -> Fit:
    """The P of f(x) = x + x³ P(x²), for x up to `limit`."""
    return Fit(
        name,
        f"({label} x - x) / x³ in x²",
        lambda s: (f(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
        lambda s: s * mp.sqrt(s) / f(mp.sqrt(s)),
        0,
        limit**2,
        counts,
    )


def fits(digits: int, erf_limit: float, erfc_limit: float) -> list[Fit]:
    """Every polynomial for one width."""
    sqrt, exp, ln2, ln10 = mp.sqrt, mp.exp, mp.ln2, mp.ln10
    # Each interval has room for a multiple that was rounded the wrong way.
    eighth = 0.7854 + (0.012 if digits == 24 else 0.0001)
    s_limit = 0.17158

    def log_less_slope(base: int) -> tuple[Function, Function]:
        slope = nearest(1 / mp.log(base), digits)
        return lambda x: mp.log(1 + x, base) / x - slope, lambda x: x / mp.log(1 + x, base)

    def flat_erfc(t: Real) -> Real:
        x = 3 * (t + 0.5) / (0.5 - t)
        return (1 + 2 * x) * exp(x * x) * mp.erfc(x)

    return [
        odd("SIN", mp.sin, "sin", eighth, (3, 6)),
        Fit("COS", "(cos x - 1) / x² in x²", lambda s: (mp.cos(sqrt(s)) - 1) / s,
            lambda s: s / mp.cos(sqrt(s)), 0, eighth**2, (4, 6)),
        odd("TAN", mp.tan, "tan", eighth, (6, 14)),
        odd("ASIN", mp.asin, "asin", 0.5625, (5, 13)),
        odd("ATAN", mp.atan, "atan", 1, (8, 19)),
        odd("SINH", mp.sinh, "sinh", 1.5 if digits == 24 else 0.347, (4, 5)),
        Fit("COSH", "(cosh x - 1) / x² in x²", lambda s: (mp.cosh(sqrt(s)) - 1) / s,
            lambda s: s / mp.sinh(0.347), 0, 0.347**2, (0, 5)),
        odd("TANH", mp.tanh, "tanh", 0.875 if digits == 24 else 0.625, (6, 11)),
        Fit("EXP", "(exp x - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2,
            lambda x: x * x / exp(x), -0.347, 0.347, (5, 10)),
        Fit("EXPM1", "(exp x - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2,
            lambda x: x * x / mp.expm1(x), -0.41, 0.41, (6, 11)),
        Fit("EXP2", "(2^x - 1) / x", lambda x: mp.expm1(x * ln2) / x,
            lambda x: x / 2**x, -0.5001, 0.5001, (6, 11)),
        Fit("ERF_EXP2", "(2^x - 1) / x, where erfc(1) scales the error", lambda x: mp.expm1(x * ln2) / x,
            lambda x: mp.erfc(1) * x / 2**x, -0.5001, 0.5001, (0, 10)),
        Fit("EXP10", "(10^x - 1) / x", lambda x: mp.expm1(x * ln10) / x,
            lambda x: x / 10**x, -0.1506, 0.1506, (0, 12)),
        Fit("LN", "(ln(1 + x) - x) / x²", lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x * x / mp.log1p(x), -0.25, 0.5, (9, 0)),
        Fit("LOG2", "log₂(1 + x) / x less `LOG2_E[0]`", *log_less_slope(2), -0.293, 0.4143, (10, 0)),
        Fit("LOG10", "log₁₀(1 + x) / x less `LOG10_E[0]`", *log_less_slope(10), -0.293, 0.4143, (9, 0)),
        odd("ATANH", mp.atanh, "atanh", s_limit, (0, 7)),
        Fit("POW_LOG2", "2 log₂ e (atanh x - x) / x³ in x²",
            lambda s: 2 / ln2 * (mp.atanh(sqrt(s)) / sqrt(s) - 1) / s,
            lambda s: s * ln2 / 2, 0, s_limit**2, (4, 0)),
        Fit("POW_ATANH", "(atanh x - x - x³ / 3) / x⁵ in x²",
            lambda s: (mp.atanh(sqrt(s)) / sqrt(s) - 1 - s / 3) / s**2,
            lambda s: s * s, 0, s_limit**2, (0, 7)),
        Fit("ERF", "erf x / x - 1 in x²", lambda s: mp.erf(sqrt(s)) / sqrt(s) - 1,
            lambda s: sqrt(s) / mp.erf(sqrt(s)), 0, 1, (7, 12)),
        Fit("ERF_TAIL", "log₂ erfc(1 + x)", lambda x: mp.log(mp.erfc(1 + x), 2),
            lambda x: ln2 * max(mp.erfc(1 + x), mp.ldexp(1, 4 - digits)), 0, erf_limit - 1, (7, 17)),
        Fit("ERFC", "(1 + 2x) exp(x²) erfc x - 1 in x / (x + 3) - 1/2", lambda t: flat_erfc(t) - 1,
            lambda t: 1 / flat_erfc(t), -0.5, erfc_limit / (erfc_limit + 3) - 0.5, (10, 22)),
    ]  # fmt: skip


def module(name: str, kind: str, digits: int, erf_limit: float, erfc_limit: float) -> None:
    """Prints the constants of one width."""
    print(f"\npub mod {name} {{\n    type F = {kind};\n")
    print(f"    /// From here, erf rounds to 1.\n    pub const ERF_LIMIT: F = {erf_limit};")
    print(f"    /// From here, erfc rounds to 0.\n    pub const ERFC_LIMIT: F = {erfc_limit};")
    print(f"    pub const FRAC_2_PI: F = {literal(nearest(2 / mp.pi, digits), digits)};")
    two, short = [digits] * 2, [digits - (8 if digits == 24 else 11), digits]
    terms("PI", "π", +mp.pi, [digits] * 3)
    terms("LN_2", "ln 2", +mp.ln2, two)
    terms("LOG2_E", "log₂ e", 1 / mp.ln2, two)
    terms("LOG2_10", "log₂ 10", mp.log(10, 2), two)
    terms("LOG10_E", "log₁₀ e", 1 / mp.ln10, two)
    terms("LOG10_2", "log₁₀ 2", mp.log10(2), two)
    terms("LN_2_SHORT", "ln 2, whose first term times an exponent is exact", +mp.ln2, short)
    if kind == "f64":
        terms("LOG10_2_SHORT", "log₁₀ 2, likewise", mp.log10(2), short)
        terms("THIRD", "1/3", mp.mpf(1) / 3, two)
    for row in fits(digits, erf_limit, erfc_limit):
        if count := row.counts[kind == "f64"]:
            fit(row, count, digits)
    print("}")


def main() -> None:
    """Prints the Rust module."""
    print("//! Minimax polynomials and split constants, written by `minimax.py`.\n")
    print("#![allow(clippy::approx_constant)]\n")
    count = 20
    with mp.workprec(64 * count + 64):
        bits = int(mp.ldexp(1 / (2 * mp.pi), 64 * (count - 1)))
    words = [(bits >> (64 * n)) % 2**64 for n in reversed(range(count))]
    print("/// 1 / 2π in base 2⁶⁴, from its integer part on.")
    print(f"pub static TURNS_PER_RADIAN: [u64; {count}] = [")
    for start in range(0, count, 4):
        print("   ", *(f"{word:#018x}," for word in words[start : start + 4]))
    print("];")
    module("single", "f32", 24, 4.0, 10.25)
    module("double", "f64", 53, 6.0, 27.5)


if __name__ == "__main__":
    main()
