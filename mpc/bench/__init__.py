"""The standard workloads and the bare kernels, timed."""
