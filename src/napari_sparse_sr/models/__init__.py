"""The two kinds of model, their file format, and the stock weights."""
