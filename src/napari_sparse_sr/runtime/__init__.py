"""Progress, threads, compilation, atomic writes and vector intrinsics."""
