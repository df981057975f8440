"""The dock widgets. Each gathers values, calls the library in the background and shows the result."""
