"""Sparse coding and dictionary updates. Signals and atoms are rows, and nothing here knows images."""
