"""numba loops over 64-bit words. Internal: nothing here is a public interface."""
