"""Reading and writing compressed files and archives."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from rankgrowth.graphstore.files.limits import check_decompressed_size
from rankgrowth.utils.memory_limits import check_memory
lazy from rankgrowth.graphstore.files import workbooks

_ZSTD_OPTIONS: dict[str, dict[int, int]] = {
    "rb": {zstd.DecompressionParameter.window_log_max: 31},  # as `zstd --long=31` needs
    "wb": {zstd.CompressionParameter.checksum_flag: 1},
}
_CODECS: dict[str, tuple[bytes, Callable[..., Any]]] = {
    ".gz": (rb"\x1f\x8b", lambda file, mode: gzip.open(file, mode, compresslevel=6)),  # noqa: SIM115
    ".bz2": (rb"BZh[1-9](1AY&SY|\x17rE8P)", bz2.open),
    ".xz": (rb"\xfd7zXZ", lzma.open),
    # pzstd starts a file with a skippable frame.
    ".zst": (
        rb"\(\xb5/\xfd|[P-_]\*M\x18",
        lambda file, mode: zstd.open(file, mode, options=_ZSTD_OPTIONS[mode]),
    ),
}
COMPRESSED_SUFFIXES = (*_CODECS, ".zip")
_ZIP_MAGIC = (b"PK\3\4", b"PK\5\6")
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_WORKBOOK_MEMBERS = frozenset(["[Content_Types].xml", "META-INF/manifest.xml"])  # Excel, ODS
_TAR_MAGIC = re.compile(rb".{257}ustar(\x0000|  \x00)", re.DOTALL)
_IGNORED_MEMBER_PATTERN = re.compile(r"(^|/)(\.[^/]|__macosx/|readme|licen[cs]e)", re.IGNORECASE)
_CHUNK_BYTES = 1 << 22
# Peak memory per input byte: the text, its parsed columns and the graph.
_MEMORY_PER_BYTE = 3


def strip_compression_suffix(name: str) -> str:
    """Return the file name in lower case, without its compression suffix."""
    path = PurePosixPath(name.lower())
    return path.stem if path.suffix in COMPRESSED_SUFFIXES else path.name


def read_members(path: Path, is_graph: Callable[[str], bool]) -> dict[str, bytes]:
    """Return the content of the file, an archive's graph files or a workbook's sheets, by name."""
    with path.open("rb") as file:
        size = path.stat().st_size
        check_memory(_MEMORY_PER_BYTE * size, "reading the file")
        data = file.read() if size else _read_stream(file, None)  # a pipe has no size
    try:
        size, data = len(data), _decompress(data)
        members = _extract_members(data, size, is_graph) or {path.name: data}
        if any(map(_is_workbook, members.values())):
            if len(members) > 1:
                raise ValueError("the archive has a workbook among other files; extract it first")
            [data] = members.values()
            if data.startswith(_ZIP_MAGIC):  # apply the limits before the library decompresses it
                _extract_zip(data, size, lambda names: names)
            members = workbooks.read_sheets(data, size)
        return {name: data for name, data in members.items() if data} or {path.name: b""}
    except EOFError:
        raise ValueError("unexpected end of compressed data: the file is truncated") from None
    except (
        OSError,
        zlib.error,
        lzma.LZMAError,
        zstd.ZstdError,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        raise ValueError(f"the archive is truncated or corrupt ({error})") from None
    except RuntimeError as error:  # encryption, or an unsupported compression method
        raise ValueError(f"unsupported archive encryption or compression ({error})") from None


def _is_workbook(data: bytes) -> bool:
    if not data.startswith(_ZIP_MAGIC):
        return data.startswith(_XLS_MAGIC)
    return not _WORKBOOK_MEMBERS.isdisjoint(zipfile.ZipFile(io.BytesIO(data)).namelist())


def _extract_members(data: bytes, size: int, is_graph: Callable[[str], bool]) -> dict[str, bytes]:
    """Return the graph files of an archive of `size` bytes, or none if `data` is not an archive."""
    if data.startswith(_ZIP_MAGIC) and not _is_workbook(data):
        return _extract_zip(data, size, lambda names: _select_graph_members(names, is_graph))
    if not _TAR_MAGIC.match(data):
        return {}
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        names = _select_graph_members([item.name for item in tar if item.isfile()], is_graph)
        return _read_streams(names, lambda name: tar.extractfile(name) or io.BytesIO(), size)


def _extract_zip(
    data: bytes, size: int, select_names: Callable[[list[str]], list[str]]
) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = select_names([name for name in archive.namelist() if name[-1:] != "/"])
        if len(set(names)) < len(names):
            raise ValueError("the archive has several members with the same name")
        compressed_size = sum(archive.getinfo(name).compress_size for name in names)
        return _read_streams(names, archive.open, min(size, compressed_size))


def _read_streams(
    names: list[str], open_member: Callable[[str], IO[bytes]], compressed_size: int
) -> dict[str, bytes]:
    """Read and decompress the members. The limits apply to their total size."""
    members, total_size = {}, 0
    for name in names:
        data = _read_stream(open_member(name), lambda: compressed_size, total_size)
        if stream := _open_codec(io.BytesIO(data)):
            data = _read_stream(stream, lambda: compressed_size, total_size)
        members[name], total_size = data, total_size + len(data)
    return members


def _decompress(data: bytes) -> bytes:
    stream = _open_codec(compressed := io.BytesIO(data))
    return _read_stream(stream, compressed.tell) if stream else data


def _open_codec(file: io.BytesIO) -> IO[bytes] | None:
    openers = (opener for magic, opener in _CODECS.values() if re.match(magic, file.getvalue()))
    return next((opener(file, "rb") for opener in openers), None)


def _read_stream(
    stream: IO[bytes], get_compressed_size: Callable[[], int] | None, previous_size: int = 0
) -> bytes:
    content = io.BytesIO()
    with stream:
        while content.write(stream.read(_CHUNK_BYTES)):
            check_memory(_MEMORY_PER_BYTE * (previous_size + content.tell()), "reading the file")
            if get_compressed_size:
                check_decompressed_size(previous_size + content.tell(), get_compressed_size())
    return content.getvalue()


def _select_graph_members(names: list[str], is_graph: Callable[[str], bool]) -> list[str]:
    files = [name for name in names if not _IGNORED_MEMBER_PATTERN.search(name)]
    graphs = [name for name in files if is_graph(strip_compression_suffix(name))] or files
    if not graphs:
        raise ValueError("expected a graph file in the archive, found 0")
    # Newman's collection pairs each x.gml with a description, x.txt.
    descriptions = {name.removesuffix(".gml") + ".txt" for name in graphs if name.endswith(".gml")}
    return sorted(name for name in graphs if name not in descriptions)


@contextmanager
def open_compressed_output(path: Path) -> Iterator[IO[bytes]]:
    """Open `path` for writing, with the compression that its suffix specifies."""
    suffix = path.suffix.lower()
    if suffix == ".zip":
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(path.stem, "w", force_zip64=True) as member,
        ):
            yield member
    else:
        with _CODECS[suffix][1](path, "wb") if suffix in _CODECS else path.open("wb") as file:
            yield file
