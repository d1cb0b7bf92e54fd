"""Fits the polynomials in coefficients.rs. Needs mpmath: `python coefficients.py > coefficients.rs`."""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any

import mpmath as mp  # type: ignore[import-untyped]

Real = Any
# A name, what it approximates, that function, the interval's ends and the centre of the powers.
Fit = tuple[str, str, Callable[[Real], Real], float, float, float]

mp.mp.dps = 80


def literal(value: Real, kind: str) -> str:
    """The shortest decimal that gives the `kind` of float nearest to `value`."""
    if kind == "f64":
        return repr(float(value))
    decimals = (float(f"{single(value):.{digits}e}") for digits in range(9))
    return repr(next(d for d in decimals if single(d) == single(value)))


def single(value: Real) -> float:
    """The nearest `f32`."""
    return float(struct.unpack("f", struct.pack("f", float(value)))[0])


def fit(kind: str, bits: int, row: Fit) -> None:
    """Prints the shortest Chebyshev fit that is right to so many bits."""
    name, doc, f, low, high, centre = row
    scale = min(abs(f(low + (high - low) * mp.mpf(t))) for t in (0.001, 0.999))
    # Several of the formulas divide by zero at zero.
    shifted = cache(lambda x: f(x + centre if abs(x + centre) > 1e-20 else mp.mpf(1e-20)))
    interval = [mp.mpf(low) - centre, mp.mpf(high) - centre]
    for count in range(2, 40):
        coefficients, error = mp.chebyfit(shifted, interval, count, error=True)
        if error < mp.ldexp(scale, -bits):
            break
    else:
        raise ValueError(f"{name} needs a narrower interval")
    print(f"\n/// {doc}, from {low} to {high}.")
    print(f"pub const {name}: Polynomial<{kind}, {count}> = Polynomial {{")
    print(f"    centre: {float(centre)!r},\n    coefficients: [")
    for start in range(0, count, 3):
        print("       ", *(f"{literal(c, kind)}," for c in coefficients[start : start + 3]))
    print("    ],\n};")


def rest(kind: str, name: str, doc: str, value: Real) -> Real:
    """Prints and returns what the nearest float lacks of `value`."""
    lack = value - (float(value) if kind == "f64" else single(value))
    print(f"\n/// What the nearest `{kind}` lacks of {doc}.")
    print(f"pub const {name}: {kind} = {literal(lack, kind)};")
    return lack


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
    rest("f64", "PI_REST", "π", +mp.pi)
    rest("f64", "FRAC_1_SQRT_2_REST", "1 / √2", 1 / mp.sqrt(2))
    rest("f32", "LN_2_REST", "ln 2", +mp.ln2)
    lack = rest("f32", "FRAC_PI_2_REST", "π / 2", mp.pi / 2)
    rest("f32", "FRAC_PI_2_LAST", "what it lacks of π / 2", lack)
    high, low = divmod(int(mp.ldexp(2 / mp.pi, 224)), 2**128)
    print("\n/// The high and low halves of 2 / π × 2^224.")
    print(f"pub const FRAC_2_PI_BITS: (u128, u128) = ({high:#x}, {low:#x});")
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
        fit("f64", 56, row)
    # Each of these is the small part of a sum, and needs fewer bits than the result.
    fits = [
        ("EXP", "(exp(x) - 1 - x) / x²", lambda x: (mp.expm1(x) - x) / x**2, -0.35, 0.35, 0),
        ("LOG", "(ln(1 + x) - x) / x²", lambda x: (mp.log1p(x) - x) / x**2, -0.334, 0.334, 0),
        ("SIN", "(sin(x) / x - 1) / x² in x²", lambda s: (mp.sinc(sqrt(s)) - 1) / s, 0, 0.64, 0),
        ("COS", "(cos(x) - 1) / x² in x²", lambda s: (mp.cos(sqrt(s)) - 1) / s, 0, 0.64, 0),
    ]
    for row in fits:
        fit("f32", 22, row)


if __name__ == "__main__":
    main()
