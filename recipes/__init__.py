"""How the stock models and samples are made. Run one with `python -m recipes.NAME`."""
