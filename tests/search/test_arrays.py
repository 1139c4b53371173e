"""The arithmetic of a search."""

import sys

import numpy as np

from byheart.search.arrays import dots_into


def test_many_scans_leave_the_interpreter_whole():
    """Python 3.11 aborts once a library has given away all references to None."""
    vectors, out = np.arange(32, dtype=np.int8).reshape(2, 16), np.zeros(2, np.float32)
    references = sys.getrefcount(None)
    for _ in range(1000):
        dots_into([(out, vectors)], np.ones(16, np.int8))
    assert sys.getrefcount(None) > references - 500
    assert out.tolist() == [120, 376]
