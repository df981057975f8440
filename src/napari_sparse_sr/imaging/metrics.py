"""Measures of an image's quality and noise."""

import math

import numpy as np


def psnr(result: np.ndarray, truth: np.ndarray, peak: float, border: int = 0) -> float:
    """Peak signal-to-noise ratio in dB, leaving out `border` pixels at each edge of the plane."""
    inside = tuple(slice(border, length - border) for length in truth.shape[:2])
    return decibels(float(np.mean(np.subtract(result, truth, dtype=float)[inside] ** 2)), peak)


def decibels(mean_square_error: float, peak: float) -> float:
    """The PSNR that belongs to a mean square error."""
    return 10 * math.log10(peak**2 / mean_square_error) if mean_square_error > 0 else math.inf


def noise_level(plane: np.ndarray) -> float:
    """The standard deviation of white noise in `plane`, robust to edges, spots and rounding.

    It is the trimmed RMS response to the 3x3 filter that cancels smooth structure.
    """
    response = np.diff(np.diff(plane.astype(float), 2, axis=0), 2, axis=1) / 6
    response = np.abs(response[np.isfinite(response)])
    if response.size == 0:
        return 0.0
    kept = max(1, response.size * 3 // 4)
    smallest = np.partition(response, kept - 1)[:kept]
    return float(np.sqrt(np.mean(smallest**2)) / 0.6071)  # that RMS for a unit Gaussian
