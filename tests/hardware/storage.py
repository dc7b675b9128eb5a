"""A form of a probe's words that compresses well, and loses nothing.

A smooth function's results on consecutive inputs differ by little. So these are the differences,
with all their lowest bytes first, then all their second bytes, and so on.
"""

from array import array
from itertools import accumulate, chain, repeat
from operator import and_, sub


def _wrapped(numbers):
    return array("I", map(and_, numbers, repeat(0xFFFFFFFF)))


def packed(words):
    data = _wrapped(map(sub, words, chain([0], words))).tobytes()
    return b"".join(data[byte::4] for byte in range(4))


def unpacked(planes):
    data, count = bytearray(len(planes)), len(planes) // 4
    for byte in range(4):
        data[byte::4] = planes[byte * count : (byte + 1) * count]
    return _wrapped(accumulate(array("I", data)))
