"""The OSM PBF container: its blocks, and the parts of their messages that postos reads."""

import io
import struct
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from isal import igzip_lib
from numpy.typing import NDArray

from postos.domain.policy import MIB

MAX_BLOCK_BYTES = 32 * MIB
_MAX_BLOCK_HEADER_BYTES = 64 * 1024
_UNDERSTOOD_FEATURES = {"OsmSchema-V0.6", "DenseNodes"}
_LENGTH = struct.Struct(">I")
_MAX_VARINT_BYTES = 10
_UNFINISHED = bytes(range(0x80, 0x100))  # a number's last byte has its top bit clear

# Name, number and type of each field, after osmformat.proto; * marks a repeated one. What is read
# only now and then is declared as bytes, so that parsing a block leaves it undecoded.
_SCHEMA = {
    "BlobHeader": "type 1 string, datasize 3 int32",
    "Blob": "raw 1 bytes, raw_size 2 int32, zlib_data 3 bytes",
    "Header": "*required_features 4 string, *optional_features 5 string, timestamp 32 int64",
    "Block": "strings 1 bytes, *groups 2 Group, granularity 17 int32, lat_offset 19 int64, "
    "lon_offset 20 int64",
    "Strings": "*values 1 bytes",
    "Group": "*nodes 1 Node, dense 2 DenseNodes, *ways 3 bytes, *relations 4 bytes",
    "Node": "id 1 sint64, *keys 2 uint32, *vals 3 uint32, lat 8 sint64, lon 9 sint64",
    "DenseNodes": "id 1 bytes, lat 8 bytes, lon 9 bytes, keys_vals 10 bytes",
    "Way": "id 1 int64, *keys 2 uint32, *vals 3 uint32, *refs 8 sint64",
    "Relation": "id 1 int64, *keys 2 uint32, *vals 3 uint32, *memids 9 sint64, *types 10 int32",
    "Signed": "*values 1 sint64",
    "Unsigned": "*values 1 uint32",
}


class UnsupportedError(Exception):
    """A sound file that uses a part of the format that this reader does not."""


class PbfHeader(NamedTuple):
    is_sorted: bool
    timestamp: str


class Extent(NamedTuple):
    offset: int
    size_bytes: int


def _message_types() -> dict[str, Any]:
    field_type = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="osm.proto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=name.lstrip("*"), number=int(number))
            field.label = field_type.LABEL_REPEATED if "*" in name else field_type.LABEL_OPTIONAL
            if kind in _SCHEMA:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())


MESSAGES = _message_types()


def read_layout(stream: IO[bytes]) -> tuple[PbfHeader, list[Extent]]:
    """The file's header, and where its data blocks lie. Damage is a ValueError."""
    extents = list(_extents(stream))
    # Block types have no checksum, so one that is unknown is more likely damage than an extension.
    if [kind for kind, _ in extents] != ["OSMHeader"] + ["OSMData"] * (len(extents) - 1):
        raise ValueError("it is not a header followed by data blocks")
    header = MESSAGES["Header"].FromString(inflate(stream, extents[0][1]))
    if unknown := [name for name in header.required_features if name not in _UNDERSTOOD_FEATURES]:
        raise UnsupportedError(f"needs the PBF feature {unknown[0][:40]!r}")
    moment = f"{datetime.fromtimestamp(header.timestamp, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return (
        PbfHeader(
            "Sort.Type_then_ID" in header.optional_features, moment if header.timestamp else ""
        ),
        [extent for _, extent in extents[1:]],
    )


def inflate(stream: IO[bytes], extent: Extent) -> bytes:
    stream.seek(extent.offset)
    blob = MESSAGES["Blob"].FromString(stream.read(extent.size_bytes))
    if blob.HasField("raw"):
        return bytes(blob.raw)
    if not blob.HasField("zlib_data"):
        raise UnsupportedError("is not compressed with zlib")
    inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)
    # Stating the size lets the output be allocated once.
    size_bytes = blob.raw_size if 0 < blob.raw_size < MAX_BLOCK_BYTES else MAX_BLOCK_BYTES
    content = inflater.decompress(blob.zlib_data, size_bytes + 1)
    if not inflater.eof:
        raise ValueError("a block is cut or oversized")
    return content


def count_varints(packed: bytes) -> int:
    return len(packed.translate(None, _UNFINISHED))


def varints(packed: bytes) -> NDArray[np.uint32]:
    return np.asarray(_unpacked("Unsigned", packed), np.uint32)


def delta_decoded(packed: bytes) -> NDArray[np.int64]:
    """Signed differences, each from the value before."""
    return np.asarray(_unpacked("Signed", packed), np.int64).cumsum()


def first_signed(packed: bytes) -> int:
    head = packed[:_MAX_VARINT_BYTES].rstrip(_UNFINISHED)
    return int(_unpacked("Signed", head)[0])


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def _unpacked(message: str, packed: bytes) -> Any:
    """Packed numbers, wrapped as field 1 of a message so that protobuf's C parser decodes them."""
    return MESSAGES[message].FromString(b"\x0a" + varint(len(packed)) + packed).values


def _extents(stream: IO[bytes]) -> Iterator[tuple[str, Extent]]:
    end, offset = stream.seek(0, io.SEEK_END), 0
    while offset < end:
        stream.seek(offset)
        (header_bytes,) = _LENGTH.unpack(stream.read(_LENGTH.size).ljust(_LENGTH.size, b"\xff"))
        if header_bytes > _MAX_BLOCK_HEADER_BYTES:
            raise ValueError("a block has no valid header")
        header = MESSAGES["BlobHeader"].FromString(stream.read(header_bytes))
        start = offset + _LENGTH.size + header_bytes
        offset = start + header.datasize
        if not 0 < header.datasize <= MAX_BLOCK_BYTES or offset > end:
            raise ValueError("a block is cut or oversized")
        yield header.type, Extent(start, header.datasize)
