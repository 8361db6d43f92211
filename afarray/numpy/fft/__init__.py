"""Fourier transforms, as in `numpy.fft`."""
