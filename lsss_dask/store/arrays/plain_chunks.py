"""A short cut for the usual Zarr array: chunks of whole rows, under Blosc or Zstandard.

Zarr's general pipeline passes a chunk between threads and copies it twice. Calling the codecs
directly takes a third of the time, and a job spends much of its time reading and writing.
"""

from dataclasses import dataclass
from typing import Any, Self

import google_crc32c
import numpy as np
from numcodecs import blosc, zstd
from numpy.typing import NDArray

_BLOSC_HEADER_BYTES = 16


@dataclass(frozen=True)
class PlainChunks:
    compressor: str | None
    checksummed: bool

    @classmethod
    def of(cls, array: Any) -> Self | None:
        """Return the decoder of a Zarr array's chunks, or None if its layout is not plain."""
        metadata = array.metadata.to_dict()
        if array.dtype.kind not in "biuf" or array.chunks[1:] != array.shape[1:]:
            return None
        if metadata["zarr_format"] == 2:
            simple = metadata["order"] == "C" and not metadata["filters"] and array.dtype.isnative
            names = [metadata["compressor"]["id"]] if metadata["compressor"] else []
        else:
            first, *others = metadata["codecs"]
            order = first.get("configuration", {}).get("endian", "little")
            simple = first["name"] == "bytes" and order == "little" and np.little_endian
            names = [codec["name"] for codec in others]
        checksummed = metadata["zarr_format"] == 3 and names[-1:] == ["crc32c"]
        compressors = names[:-1] if checksummed else names
        if not simple or compressors not in ([], ["blosc"], ["zstd"]):
            return None
        return cls(compressors[0] if compressors else None, checksummed)

    def decode(self, stored: NDArray[np.uint8], rows: NDArray[Any]) -> None:
        """Fill `rows`, one whole chunk, from the bytes of its file."""
        if self.checksummed:
            stored, expected = stored[:-4], int.from_bytes(stored[-4:], "little")
            stored.flags.writeable = False  # which google_crc32c insists on
            if google_crc32c.value(stored) != expected:
                raise ValueError("it fails its checksum")
        flat = rows.reshape(-1).view(np.uint8)
        if self.compressor != "blosc":
            content = zstd.decompress(stored) if self.compressor else stored
            flat[:] = np.frombuffer(content, np.uint8).reshape(flat.shape)
            return
        # Blosc believes its header, and would read past the end of a file that was cut short.
        _, size, _, stored_size = stored[:_BLOSC_HEADER_BYTES].view("<u4")
        if (size, stored_size) != (len(flat), len(stored)):
            raise ValueError("it is not the size that its header gives")
        blosc.decompress(stored, flat)


def encode(rows: NDArray[Any]) -> bytes:
    """Encode one whole chunk as `own.create_array` declares it: Blosc-LZ4, then CRC-32C."""
    flat = np.ascontiguousarray(rows, rows.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)
    content = bytes(blosc.compress(flat, b"lz4", 3, blosc.SHUFFLE, typesize=rows.itemsize))
    return content + int(google_crc32c.value(content)).to_bytes(4, "little")
