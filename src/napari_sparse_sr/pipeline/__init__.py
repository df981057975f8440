"""Planes, tiles and lazy arrays: everything between a model and a whole image."""
