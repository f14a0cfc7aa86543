"""Numba bodies of the kernels. They fill arrays that the caller allocates, and check nothing."""
