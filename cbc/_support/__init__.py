"""Internal utilities: kernel compilation, input validation, threads, progress and pickling."""
