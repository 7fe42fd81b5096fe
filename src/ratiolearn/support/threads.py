"""How many threads the linear algebra of a fit may use."""

from contextlib import AbstractContextManager

from threadpoolctl import threadpool_limits

MANY_CHANNELS = 200


def blas_threads_for(n_channels: int) -> AbstractContextManager:
    """NumPy and SciPy each bring a BLAS, and the idle threads of one spin while the other works.

    Unless the matrices are large, that costs more than the threads gain, so they get one.
    """
    return threadpool_limits(1 if n_channels < MANY_CHANNELS else None, "blas")
