"""Reading images lazily, and streaming them to files."""
