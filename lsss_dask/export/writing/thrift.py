"""As much of Thrift's compact protocol as a Parquet footer needs, whatever its fields."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST = range(1, 10)
STRUCT = 12
_FIXED_BYTES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}


@dataclass(slots=True)
class Field:
    kind: int
    value: Any


class Items(NamedTuple):
    kind: int
    items: list[Any]  # a struct may be given as its bytes


Struct: TypeAlias = dict[int, Field]


def decode(content: bytes) -> Struct:
    struct: Struct = _read(iter(content), STRUCT)
    return struct


def encode(struct: Struct) -> bytes:
    content = bytearray()
    _write(content, STRUCT, struct)
    return bytes(content)


def _read(stream: Iterator[int], kind: int) -> Any:
    if _I16 <= kind <= _I64:
        zigzag = _read_varint(stream)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind == STRUCT:
        struct, number = {}, 0
        while header := next(stream):
            number, own = (
                number + (header >> 4) if header >> 4 else _read(stream, _I16),
                header & 15,
            )
            # A field's truth is all in its header.
            struct[number] = Field(own, None if own <= _FALSE else _read(stream, own))
        return struct
    if kind == _LIST:
        size, own = divmod(next(stream), 16)
        size = _read_varint(stream) if size == 15 else size
        return Items(own, [_read(stream, own) for _ in range(size)])
    return bytes(islice(stream, _read_varint(stream) if kind == _BINARY else _FIXED_BYTES[kind]))


def _write(content: bytearray, kind: int, value: Any) -> None:
    if isinstance(value, bytes):
        if kind == _BINARY:
            _write_varint(content, len(value))
        content += value
    elif kind == STRUCT:
        last = 0
        for number, field in value.items():
            step, last = number - last, number
            content.append(field.kind | (step << 4 if 0 < step < 16 else 0))
            if not 0 < step < 16:
                _write(content, _I16, number)
            if field.kind > _FALSE:
                _write(content, field.kind, field.value)
        content.append(0)
    elif kind == _LIST:
        content.append(min(len(value.items), 15) << 4 | value.kind)
        if len(value.items) >= 15:
            _write_varint(content, len(value.items))
        for item in value.items:
            _write(content, value.kind, item)
    else:
        _write_varint(content, (value << 1) ^ (value >> 63))


def _read_varint(stream: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(stream)) & 128:
        value |= (byte & 127) << shift
        shift += 7
    return value | byte << shift


def _write_varint(content: bytearray, value: int) -> None:
    while value > 127:
        content.append(value & 127 | 128)
        value >>= 7
    content.append(value)
