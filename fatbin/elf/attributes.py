"""The records of `.nv.info` and `.nv.compat` sections."""

from enum import IntEnum
from typing import NamedTuple

from ..errors import span
from ..layouts import ATTRIBUTE, HALF_FORMAT, SIZED_FORMAT, WORD

_RECORD = ATTRIBUTE.view("format code value")
_WORD = WORD.view("value")


class Code(IntEnum):
    """The EIATTR codes that we interpret. Records with other codes are kept as they are."""

    MAX_THREADS = 0x05
    PARAM_CBANK = 0x0A
    EXTERNS = 0x0F
    REQNTID = 0x10
    FRAME_SIZE = 0x11
    MIN_STACK_SIZE = 0x12
    KPARAM_INFO = 0x17
    CBANK_PARAM_SIZE = 0x19
    REGCOUNT = 0x2F
    INDIRECT_BRANCH_TARGETS = 0x34
    CTA_PER_CLUSTER = 0x3D
    EXPLICIT_CLUSTER = 0x3E
    MAX_CLUSTER_RANK = 0x3F
    KPARAM_INFO_V2 = 0x45
    AT_ENTRY_FRAGMENTS = 0x4F
    TCGEN05_1CTA_USED = 0x51
    TCGEN05_2CTA_USED = 0x52
    ANNOTATIONS = 0x55
    BLOCKS_ARE_CLUSTERS = 0x5B


class Attribute(NamedTuple):
    """One record: a 16-bit `value`, or `data` of any length."""

    code: int
    value: int
    data: bytes

    def words(self) -> tuple[int, ...]:
        """The data as 32-bit words."""
        whole = self.data[: len(self.data) - len(self.data) % WORD.size]
        return tuple(word for (word,) in _WORD.iter_unpack(whole))

    def encode(self) -> bytes:
        form, value = (SIZED_FORMAT, len(self.data)) if self.data else (HALF_FORMAT, self.value)
        return ATTRIBUTE.write(format=form, code=self.code, value=value) + self.data


def parse_attributes(data: bytes) -> list[Attribute]:
    records: list[Attribute] = []
    at, last = 0, len(data) - _RECORD.size
    while at < len(data):
        form, code, value = _RECORD.unpack_from(data, at) if at <= last else _RECORD.read(data, at)
        start = at + _RECORD.size
        at = start + value if form == SIZED_FORMAT else start
        if at > len(data):
            span(data, start, value, "an attribute's data")
        records.append(Attribute(code, value, data[start:at]))
    return records
