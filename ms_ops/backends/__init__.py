"""The backends. Each binds a checked call to its kernels."""
