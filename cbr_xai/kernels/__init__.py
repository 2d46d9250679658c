"""Kernels: loops in plain Python that run as machine code.

An answer works on hundreds of small arrays, where each numpy call costs more than its arithmetic.
A function marked ``@kernel`` may use numbers, loops, ``math``, constants, frozen parameter objects
and other such functions, but not ``:=``. It cannot make arrays, so its caller passes one for each
result. An index out of range raises IndexError.
"""

from cbr_xai.kernels.calling import Kernel, Passed, kernel
from cbr_xai.kernels.helpers import clamp, copy_into, lowest_bit, rank_in

__all__ = ["Kernel", "Passed", "clamp", "copy_into", "kernel", "lowest_bit", "rank_in"]
