"""The codecs of fatbin entries."""

from collections.abc import Callable

from .errors import Bytes, FormatError

MAX_IMAGE_SIZE = 1 << 30


def _lz4(data: Bytes, size: int) -> bytes:
    import lz4.block

    try:
        return lz4.block.decompress(data, uncompressed_size=size)
    except lz4.block.LZ4BlockError as error:
        raise FormatError(f"damaged LZ4 data: {error}") from None


def _zstd(data: Bytes, size: int) -> bytes:
    import zstandard

    try:
        with zstandard.ZstdDecompressor().stream_reader(data) as stream:
            return stream.read(size + 1)
    except zstandard.ZstdError as error:
        raise FormatError(f"damaged zstd data: {error}") from None


_CODECS: dict[str, Callable[[Bytes, int], bytes]] = {"lz4": _lz4, "zstd": _zstd}


def decompress(codec: str, data: Bytes, size: int) -> bytes:
    """Unpack `data`, which must give exactly `size` bytes."""
    if size > MAX_IMAGE_SIZE:
        raise FormatError(f"an image claims {size} bytes; the limit is {MAX_IMAGE_SIZE}")
    unpacked = _CODECS[codec](data, size)
    if len(unpacked) != size:
        raise FormatError(f"{codec} data does not unpack to the {size} bytes that its header says")
    return unpacked
