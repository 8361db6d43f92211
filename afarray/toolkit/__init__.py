"""The kernel toolkit: what every device that runs generated kernels needs."""
