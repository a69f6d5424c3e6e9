"""The terms of each text as hashes, read straight from Arrow's UTF-8 buffers.

Terms are words, pairs of words, runs of 3 and 4 letters within a word, and the whole text. A sign,
an emoji or a character of a script without spaces is a word by itself. Stored models depend on
these hashes, so they can never change.
"""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from lsss_dask.arrays import Floats, Ints
from lsss_dask.compiled import kernel, subroutine

WORD, PAIR, LETTERS, WHOLE = range(4)  # a term's family, which is its bucket modulo 4
N_BUCKETS = 1 << 21
LONGEST = 4000  # bytes of a text that are read

_MOST_TERMS_A_BYTE = 3
_SPACE, _LETTER, _SINGLE = range(3)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LETTER_BITS, _EDGE = np.uint64(16), np.uint64(1)
_THREE_LETTERS = np.uint64((1 << 48) - 1)


def _character_classes() -> Ints:
    """For each code point of the basic plane. Those beyond it are mostly emoji."""
    classes = np.full(1 << 16, _LETTER, np.uint8)
    classes[:0xC0] = _SPACE
    classes[[ord(each) for each in "abcdefghijklmnopqrstuvwxyz0123456789"]] = _LETTER
    classes[[ord(each) for each in "!?$%&#@+<>=*£¥¿¡"]] = _SINGLE
    signs, kana_and_han = (0x20A0, 0x2C00), (0x3040, 0xA000)
    for first, end in (signs, kana_and_han):
        classes[first:end] = _SINGLE
    for first, end in ((0x2000, 0x2070), (0x3000, 0x3040), (0xFE00, 0xFE70)):  # punctuation
        classes[first:end] = _SPACE
    classes[[0x60C, 0x61B, 0x61F, 0x964, 0x965]] = _SPACE  # and that of Arabic and Devanagari
    return classes


_CLASSES = _character_classes()


def folded(text: Any) -> Any:
    """Arrow strings in one normal form and in lower case."""
    if pc.string_is_ascii(text).false_count:
        return pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
    return pc.ascii_lower(text)


def lengths(text: Any) -> Ints:
    """The number of bytes that are read of each text."""
    return np.minimum(np.diff(_buffers(text)[1]), LONGEST)


def term_matrix(text: Any, terms: Ints, idf: Floats) -> Any:
    """Rows x terms as CSR: `idf` where a folded text has the term, in rows of length 1.

    `terms` has each bucket's column, or -1.
    """
    data, offsets = _buffers(text)
    most = _MOST_TERMS_A_BYTE * int(lengths(text).sum()) + len(text)
    indices, indptr = np.empty(most, np.int32), np.zeros(len(text) + 1, np.int32)
    _terms(data, offsets, _CLASSES, terms, np.full(len(idf), -1, np.int32), indices, indptr)
    values = np.empty(indptr[-1], np.float32)
    _normalised(indices, indptr, np.array(idf, np.float32), values)
    return sp.csr_matrix((values, indices[: len(values)], indptr), (len(text), len(idf)))


def value_hashes(text: Any) -> Ints:
    """A hash of each whole text, in which "007", "7" and "7.0" are one value."""
    hashes = np.empty(len(text), np.int64)
    _values(*_buffers(text), hashes)
    return hashes


def _buffers(text: Any) -> tuple[Any, Ints]:
    """The bytes, and where each text starts. Both are read-only, so kernels compile once."""
    text = text.cast(pa.large_string()).fill_null("")
    _, offsets, data = text.buffers()
    offsets = np.frombuffer(offsets, np.int64)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(data or b"", np.uint8)
    data.flags.writeable = offsets.flags.writeable = False
    return data, offsets


@subroutine
def _mixed(state: Any, value: Any) -> Any:
    state = (state ^ np.uint64(value)) * _MULTIPLIER
    return state ^ (state >> np.uint64(29))


@subroutine
def _bucket(key: Any, family: int) -> Any:
    return np.int32((_mixed(_MULTIPLIER, key) * _MULTIPLIER) >> np.uint64(45)) * 4 + family


@subroutine
def _decoded(data: Any, start: int, end: int, points: Ints) -> int:
    """Write the code points of the bytes and then a space, and return how many that is."""
    n = 0
    for byte in data[start:end]:
        if byte >> 6 == 2 and n:
            points[n - 1] = (points[n - 1] << 6 | byte & 0x3F) & 0x1FFFFF
        else:
            points[n] = byte if byte < 0x80 else byte & (0x1F if byte < 0xE0 else 0x0F)
            n += 1
    points[n] = ord(" ")
    return n + 1


@subroutine
def _buckets(points: Ints, classes: Ints, out: Ints) -> int:
    """Write the buckets of one text's terms, and return how many there are."""
    n = n_letters = 0
    none = word = previous = whole = window = np.uint64(0)
    for point in points:
        kind = classes[point] if point < len(classes) else _SINGLE
        if kind == _LETTER or n_letters:  # the window holds the last letters and a word's edges
            letter = np.uint64(point) if kind == _LETTER else _EDGE
            window = (window if n_letters else _EDGE) << _LETTER_BITS | letter
            n_letters += 1
            if n_letters >= 2:
                out[n] = _bucket(window & _THREE_LETTERS, LETTERS)
                n += 1
            if n_letters >= 3:
                out[n] = _bucket(window, LETTERS)
                n += 1
        if kind == _LETTER:
            word = _mixed(word, point)
            continue
        for ended in (word, _mixed(none, point) if kind == _SINGLE else none):
            if ended != none:
                out[n], out[n + 1] = (
                    _bucket(ended, WORD),
                    _bucket(_mixed(previous * _MULTIPLIER, ended), PAIR),
                )
                previous, whole, n = ended, _mixed(whole, ended), n + 2
        word, n_letters = none, 0
    out[n] = _bucket(whole, WHOLE)
    return n + int(whole != none)


@kernel
def _terms(
    data: Any,
    offsets: Ints,
    classes: Ints,
    terms: Ints,
    last_row: Ints,
    indices: Ints,
    indptr: Ints,
) -> None:
    points, buckets = (
        np.empty(LONGEST + 1, np.int64),
        np.empty(_MOST_TERMS_A_BYTE * LONGEST + 1, np.int32),
    )
    n = 0
    for row in range(len(offsets) - 1):
        end = min(offsets[row + 1], offsets[row] + LONGEST)
        n_points = _decoded(data, offsets[row], end, points)
        for bucket in buckets[: _buckets(points[:n_points], classes, buckets)]:
            term = terms[bucket]
            if term >= 0 and last_row[term] != row:
                last_row[term], indices[n] = row, term
                n += 1
        indptr[row + 1] = n


@kernel
def _normalised(indices: Ints, indptr: Ints, idf: Floats, values: Floats) -> None:
    for row in range(len(indptr) - 1):
        squares = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            values[at] = idf[indices[at]]
            squares += values[at] * values[at]
        scale = np.float32(1 / np.sqrt(squares))
        for at in range(indptr[row], indptr[row + 1]):
            values[at] *= scale


@kernel
def _values(data: Any, offsets: Ints, hashes: Ints) -> None:
    zero, nine, point = ord("0"), ord("9"), ord(".")
    for row in range(len(hashes)):
        start, end = offsets[row], offsets[row + 1]
        digits = start
        while digits < end and zero <= data[digits] <= nine:
            digits += 1
        if digits + 2 == end and data[digits] == point and data[digits + 1] == zero:
            end = digits
        while digits == end and start + 1 < end and data[start] == zero:
            start += 1
        state = _MULTIPLIER
        for byte in data[start:end]:
            state = _mixed(state, byte)
        hashes[row] = state >> np.uint64(1)
