"""Resampling, degradation, selection and metrics: pixels, with no notion of a model."""
