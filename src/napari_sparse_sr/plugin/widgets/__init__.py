"""The dock widgets. Each gathers values, calls the library and shows the result."""
