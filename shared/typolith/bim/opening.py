"""Open IFC files as tools really save them.

IfcOpenShell refuses a byte-order mark and the names of draft schemas, and drops raw non-ASCII text,
so it is given a mended copy. Step ids stay as they are.
"""

import codecs
import re
import tempfile
from pathlib import Path

import ifcopenshell

from typolith.bim.inputs import SCHEMA_LINE, readable_schema
from typolith.errors import InputError

RAW_TEXT = re.compile(rb"[\x80-\xff]+")


def open_model(path: Path) -> ifcopenshell.file:
    """A kept source, to change and write again. A draft schema's name becomes the released one's."""
    with tempfile.TemporaryDirectory() as scratch:
        return open_mended(mended_copy(path, Path(scratch)), path.name, lazy=False)


def open_mended(path: Path, name: str, lazy: bool = True) -> ifcopenshell.file:
    """Lazy opening parses only the entities that are asked for, and needs the file to stay."""
    try:
        return ifcopenshell.open(path, format=".ifc", lazy=lazy)
    except (ifcopenshell.Error, RuntimeError) as error:
        raise InputError(f"{name} is damaged: {str(error)[:200]}. Export it again.") from None


def mended_copy(path: Path, folder: Path) -> Path:
    """The file itself if it needs no mending, or else a mended copy in `folder`."""
    original = path.read_bytes()
    data = original.removeprefix(codecs.BOM_UTF8)
    if not data.isascii():
        data = RAW_TEXT.sub(lambda match: escaped(match[0]), data)
    line = SCHEMA_LINE.search(data)
    if line and (schema := readable_schema(line[1].decode())) and schema.encode() != line[1]:
        data = data[: line.start(1)] + schema.encode() + data[line.end(1) :]
    if data == original:
        return path
    copy = folder / "mended.ifc"
    copy.write_bytes(data)
    return copy


def escaped(raw: bytes) -> bytes:
    r"""Raw text in STEP's escapes. A byte that is not UTF-8 keeps its code in STEP's alphabet, ISO 8859-1.

    >>> print(escaped("ü€".encode()).decode(), escaped(b"\xfc").decode())
    \X\FC\X2\20AC\X0\ \X\FC
    """
    return "".join(_escape(ord(letter)) for letter in raw.decode("utf-8", "surrogateescape")).encode()


def _escape(code: int) -> str:
    if code < 0x100 or 0xDC80 <= code <= 0xDCFF:
        return f"\\X\\{code & 0xFF:02X}"
    return f"\\X2\\{code:04X}\\X0\\" if code < 0x10000 else f"\\X4\\{code:08X}\\X0\\"
