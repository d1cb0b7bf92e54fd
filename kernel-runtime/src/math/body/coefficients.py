"""Fits the polynomials in coefficients.rs. Needs mpmath: `python coefficients.py > coefficients.rs`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

Real = Any
# A name, what it approximates, that function, the interval's ends and the centre of the powers.
Fit = tuple[str, str, Callable[[Real], Real], float, float, float]

mp.mp.dps = 80


def fit(row: Fit) -> None:
    """Prints the shortest Chebyshev fit that is right to 56 bits."""
    name, doc, f, low, high, centre = row
    scale = min(abs(f(low + (high - low) * mp.mpf(t))) for t in (0.001, 0.999))
    # Several of the formulas divide by zero at zero.
    shifted = cache(lambda x: f(x + centre if abs(x + centre) > 1e-20 else mp.mpf(1e-20)))
    interval = [mp.mpf(low) - centre, mp.mpf(high) - centre]
    for count in range(2, 40):
        coefficients, error = mp.chebyfit(shifted, interval, count, error=True)
        if error < mp.ldexp(scale, -56):
            break
    else:
        raise ValueError(f"{name} needs a narrower interval")
    print(f"\n/// {doc}, from {low} to {high}.")
    print(f"pub const {name}: Polynomial<f64, {count}> = Polynomial {{")
    print(f"    centre: {float(centre)!r},\n    coefficients: [")
    for start in range(0, count, 3):
        print("       ", *(f"{float(c)!r}," for c in coefficients[start : start + 3]))
    print("    ],\n};")


def rest(name: str, doc: str, value: Real) -> None:
    """Prints the low part of `value`."""
    print(f"\n/// The low part of {doc}: what is left after subtracting the nearest `f64`.")
    print(f"pub const {name}: f64 = {float(value - float(value))!r};")


def erfinv_ratio(depth: Real) -> Real:
    """erfinv(x) / x, where `depth` is -ln(1 - x²)."""
    x = mp.sqrt(-mp.expm1(-depth))
    if depth < 30:
        return mp.erfinv(x) / x
    log_tail = -depth - mp.log1p(x)
    return mp.findroot(lambda t: mp.log(mp.erfc(t)) - log_tail, mp.sqrt(depth)) / x


def main() -> None:
    """Prints the Rust module."""
    print("//! Fitted polynomials, written by `coefficients.py`.\n\nuse super::Polynomial;")
    rest("PI_REST", "π", +mp.pi)
    sqrt, bessel = mp.sqrt, mp.besseli
    fits: list[Fit] = [
        ("SINPI", "(sin(πx) / x - π) / x² in x²",
         lambda s: (mp.sinpi(sqrt(s)) / sqrt(s) - mp.pi) / s, 0, 0.0625, 0),
        ("COSPI", "(cos(πx) - 1) / x² in x²", lambda s: (mp.cospi(sqrt(s)) - 1) / s, 0, 0.0625, 0),
        ("I0_NEAR", "(I₀(x) - 1) / x² in x²", lambda s: (bessel(0, sqrt(s)) - 1) / s, 0, 64, 0),
        ("I1_NEAR", "(I₁(x) / x - 1/2) / x² in x²",
         lambda s: (bessel(1, sqrt(s)) / sqrt(s) - 0.5) / s, 0, 64, 0),
        ("I0_FAR", "I₀(x) √x / exp(x) in 1 / x",
         lambda r: bessel(0, 1 / r) / sqrt(r) / mp.exp(1 / r), 0, 0.125, 0.0625),
        ("I1_FAR", "I₁(x) √x / exp(x) in 1 / x",
         lambda r: bessel(1, 1 / r) / sqrt(r) / mp.exp(1 / r), 0, 0.125, 0.0625),
        ("ERFCX_FAR", "x erfcx(x) in 1 / x²",
         lambda r: mp.erfc(1 / sqrt(r)) * mp.exp(1 / r) / sqrt(r), 0, 0.0625, 0),
        ("ERFINV_CENTRE", "erfinv(x) / x in w = -ln(1 - x²)", erfinv_ratio, 0, 6.25, 2),
        ("ERFINV_NEAR", "erfinv(x) / x in √w", lambda s: erfinv_ratio(s * s), 2.5, 4, 3.25),
        ("ERFINV_TAIL", "erfinv(x) / x in √w", lambda s: erfinv_ratio(s * s), 4, 8, 6),
        ("ERFINV_FAR", "erfinv(x) / (x √w) in 1 / √w",
         lambda r: erfinv_ratio(1 / (r * r)) * r, 0.036, 0.125, 0.078125),
    ]  # fmt: skip
    for row in fits:
        fit(row)


if __name__ == "__main__":
    main()
