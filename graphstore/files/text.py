"""Utilities for text as bytes: encoding validation, line iteration and error messages.

Readers keep byte offsets, and count lines only to report an error.
"""

import codecs
import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from rankgrowth.graphstore.files.limits import MAX_LINE_BYTES

LINE_PATTERN = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_MAX_EXCERPT_BYTES = 60
_ENCODING_ADVICE = "specify the encoding with --encoding (encoding=), such as cp1252 or utf-16"


def validate_text(data: bytes, encoding: str | None = None) -> bytes:
    """Check that `data` is non-empty text, and return it as UTF-8 without a byte-order mark."""
    try:
        if encoding is not None and codecs.lookup(encoding) and data.startswith(codecs.BOM_UTF8):
            encoding = None
        text = (
            data
            if encoding is None and data.isascii()
            else data.decode(encoding or "utf-8").encode()
        )
    except UnicodeDecodeError as error:
        cause = f"not {encoding or 'UTF-8'} text (byte {data[error.start]:#04x})"
        raise make_line_error(data, error.start, f"{cause}; {_ENCODING_ADVICE}") from None
    except LookupError:
        raise ValueError(f"encoding={encoding!r} is not a known encoding") from None
    if (nul_offset := text.find(b"\0")) >= 0:
        raise make_line_error(
            text, nul_offset, f"not {encoding or 'UTF-8'} text (byte 0x00); {_ENCODING_ADVICE}"
        )
    text = text.removeprefix(codecs.BOM_UTF8)
    if not re.search(rb"\S", text):
        raise ValueError("the file is empty")
    return text


def read_root_tag(data: bytes) -> str | None:
    """Return the local name of the root element, or None if Expat cannot decode `data`."""
    if re.match(rb".{0,3}<\?xml[^>]*utf(_?8|-8-sig)", data, re.IGNORECASE):
        return None  # ElementTree writes Python's aliases of UTF-8, which Expat rejects
    try:
        _, root = next(ElementTree.iterparse(io.BytesIO(data), ["start"]))
    except ElementTree.ParseError, LookupError, ValueError:
        return None
    return str(root.tag).rpartition("}")[2]


def describe_xml_error(cause: str) -> str:
    """Format an XML parse error. Expat reports a wrongly encoded byte as an invalid token."""
    advice = f"; if the XML declaration omits it, {_ENCODING_ADVICE}" * ("invalid token" in cause)
    return f"truncated or corrupt XML ({cause}){advice}"


def check_line_lengths(text: bytes) -> None:
    start = 0
    while (stop := start + MAX_LINE_BYTES + 1) <= len(text):
        newline = text.rfind(b"\n", start, stop)
        line_end = max(newline, text.rfind(b"\r", max(start, newline), stop))
        if line_end < 0:
            raise make_line_error(text, start, f"longer than the limit of {MAX_LINE_BYTES:,} bytes")
        start = line_end + 1


def iter_lines(text: bytes, start: int = 0) -> Iterator[tuple[int, bytes, int]]:
    """Yield each line's start offset, its content and the next line's start offset."""
    for line in LINE_PATTERN.finditer(text, start):
        if line.start() < len(text):
            yield line.start(), line[1], line.end()


def find_next_line(text: bytes, offset: int) -> int:
    return next((stop for _, _, stop in iter_lines(text, offset)), len(text))


def make_line_error(text: bytes, offset: int, cause: str) -> ValueError:
    """Create a ValueError that prefixes `cause` with the line number of `offset`."""
    lf_count, cr_count, crlf_count = (
        text.count(terminator, 0, offset) for terminator in (b"\n", b"\r", b"\r\n")
    )
    return ValueError(f"line {lf_count + cr_count - crlf_count + 1}: {cause}")


def format_excerpt(text: bytes, offset: int) -> str:
    """Return the rest of the line at `offset`, truncated and quoted for an error message."""
    line = next(iter_lines(text, offset), (0, b"", 0))[1].strip()
    prefix = line[:_MAX_EXCERPT_BYTES].decode(errors="ignore")
    return repr(prefix + "..." * (len(line) > _MAX_EXCERPT_BYTES))


def check_count(item_name: str, declared: int, actual: int) -> None:
    if declared != actual:
        hint = "; the file may be truncated" if actual < declared else ""
        raise ValueError(
            f"the header declares {declared:,} {item_name}, but there are {actual:,}{hint}"
        )
