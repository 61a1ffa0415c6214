"""JAX and numba set-up, and how compiled functions are called on each device."""
