#!/usr/bin/env python3
"""Fits the polynomial of `normal_tail` in shaders/lib/activation.glsl, and prints its coefficients from x up."""

import math

import numpy as np

DEGREE = 8  # The lowest that reaches the precision of f32 with a negative leading coefficient.


def main() -> None:
    x = np.linspace(0, 7, 14001)
    tail = np.array([math.erfc(value / math.sqrt(2)) / 2 for value in x])
    powers, wanted = np.stack([x**i for i in range(1, DEGREE + 1)], 1), np.log2(tail) + 1
    # An error in the exponent counts by the tail that it scales, and in GELU by x too.
    importance = tail * np.maximum(x, 1) + 2e-6
    weights = importance.copy()
    for _ in range(300):  # Least squares, reweighted towards the least maximum.
        coefficients = np.linalg.lstsq(powers * weights[:, None], wanted * weights, rcond=None)[0]
        errors = abs(powers @ coefficients - wanted) * importance
        weights *= (0.5 + errors / errors.mean() / 2) ** 0.3
        weights /= weights.max()
    print(*(f"{value:.9g}" for value in coefficients.astype(np.float32)))


if __name__ == "__main__":
    main()
