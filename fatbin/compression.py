"""The codecs of fatbin entries."""

from collections.abc import Callable

from .errors import Bytes, FormatError, span

MAX_IMAGE_SIZE = 1 << 30
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZSTD_REPEATED_BLOCK, _ZSTD_RESERVED_BLOCK = 1, 3
_ZSTD_BLOCK_SIZE = 128 * 1024
_LZ4_BEST_RATIO = 255


def _lz4(data: Bytes, size: int) -> bytes:
    import lz4.block

    if not 0 < size <= _LZ4_BEST_RATIO * len(data):
        raise FormatError(f"{len(data)} bytes of LZ4 data cannot unpack to {size}")
    try:
        return lz4.block.decompress(data, uncompressed_size=size)
    except lz4.block.LZ4BlockError as error:
        raise FormatError(f"damaged LZ4 data: {error}") from None


def zstd_start(data: Bytes, size: int) -> bytes:
    """The first `size` bytes that a zstd frame unpacks to, or all if it has fewer."""
    import zstandard

    try:
        with zstandard.ZstdDecompressor().stream_reader(data) as stream:
            return stream.read(size)
    except zstandard.ZstdError as error:
        raise FormatError(f"damaged zstd data: {error}") from None


def zstd_frame_sizes(data: Bytes) -> tuple[int, int]:
    """The stored and unpacked size of the zstd frame that `data` starts with (RFC 8878)."""
    import zstandard

    try:
        frame, at = zstandard.get_frame_parameters(data), zstandard.frame_header_size(data)
    except zstandard.ZstdError as error:
        raise FormatError(f"damaged zstd data: {error}") from None
    for _ in range(MAX_IMAGE_SIZE // _ZSTD_BLOCK_SIZE * 8):
        header = int.from_bytes(span(data, at, 3, "a zstd block"), "little")
        if (kind := header >> 1 & 3) == _ZSTD_RESERVED_BLOCK:
            break
        at += 3 + (1 if kind == _ZSTD_REPEATED_BLOCK else header >> 3)
        if header & 1:
            stored = span(data, 0, at + 4 * frame.has_checksum, "a zstd frame")
            known = frame.content_size != zstandard.CONTENTSIZE_UNKNOWN
            return len(stored), frame.content_size if known else len(
                zstd_start(stored, MAX_IMAGE_SIZE)
            )
    raise FormatError("damaged zstd data: a frame does not end")


_CODECS: dict[str, Callable[[Bytes, int], bytes]] = {
    "lz4": _lz4,
    "zstd": lambda data, size: zstd_start(data, size + 1),
}


def decompress(codec: str, data: Bytes, size: int) -> bytes:
    """Unpack `data`, which must give exactly `size` bytes."""
    if size > MAX_IMAGE_SIZE:
        raise FormatError(f"an image claims {size} bytes; the limit is {MAX_IMAGE_SIZE}")
    unpacked = _CODECS[codec](data, size)
    if len(unpacked) != size:
        raise FormatError(f"{codec} data does not unpack to the {size} bytes that its header says")
    return unpacked
