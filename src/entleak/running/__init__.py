"""Run jobs on kernels: here, or on a cluster."""
