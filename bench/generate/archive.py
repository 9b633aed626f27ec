"""Write gigabytes of zipped text quickly: with ISA-L, and deflating a repeated block only once."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import cycle, islice
from pathlib import Path

from isal import isal_zlib

BLOCK_ROWS = 10_000


def interleaved(
    planted: Sequence[bytes], pool: Sequence[bytes], filler_rows: int
) -> Iterator[bytes]:
    """Blocks of filler rows, taken from the pool in turn, with the planted rows spread between."""
    whole, rest = divmod(filler_rows, BLOCK_ROWS)
    blocks = [b"".join(pool[at : at + BLOCK_ROWS]) for at in range(0, len(pool), BLOCK_ROWS)]
    filler = [*islice(cycle(blocks), whole), b"".join(pool[:rest])]
    for step, block in enumerate(filler):
        start, end = (len(planted) * edge // len(filler) for edge in (step, step + 1))
        yield b"".join(planted[start:end])
        yield block


def write_zip(path: Path, member: str, blocks: Iterable[bytes]) -> None:
    """Blocks are far longer than deflate's window, so a repeat costs its reader as much again."""
    info = zipfile.ZipInfo(member)
    crc = size_bytes = 0
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        with archive.open(info, "w", force_zip64=True) as stored:
            for block in blocks:
                stored.write(_deflated(block))
                crc, size_bytes = isal_zlib.crc32(block, crc), size_bytes + len(block)
            stored.write(zlib.compress(b"", wbits=-15))
        # zipfile stored the deflated stream as it came; now the headers are told what it is.
        info.compress_type, info.CRC, info.file_size = zipfile.ZIP_DEFLATED, crc, size_bytes
        file.seek(info.header_offset)
        file.write(info.FileHeader(zip64=True))


@lru_cache(maxsize=32)
def _deflated(block: bytes) -> bytes:
    deflater = isal_zlib.compressobj(isal_zlib.ISAL_BEST_COMPRESSION, wbits=-15)
    return deflater.compress(block) + deflater.flush(isal_zlib.Z_FULL_FLUSH)
