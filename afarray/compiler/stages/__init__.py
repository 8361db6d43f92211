"""The second form: a program of kernels, which store scalar expressions over affine indices."""
