"""The one way that a file becomes text, however its editor or shell saved it."""

import codecs
import os
import sys
from pathlib import Path

from karpenter_constructs._model.findings import Code, ConfigurationError, Place

UNREADABLE = Code("input/unreadable")
EMPTY = Code("input/empty")
NOT_TEXT = Code("input/not-text")
TOO_LARGE = Code("input/too-large")

STANDARD_INPUT = "-"
MAX_BYTES = 64 * 2**20

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def refusal(code: Code, place: Place, cause: str, remedy: str) -> ConfigurationError:
    """The error for input that cannot be read any further."""
    return ConfigurationError([code.at(place, "the file cannot be read", cause, remedy)])


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def is_folder(path: str) -> bool:
    # Unlike pathlib, this answers for any path, even one too long or not ours to see.
    return os.path.isdir(path)  # noqa: PTH112


def read_text(path: str) -> str:
    """The text of a file, or of standard input for `-`, with plain line feeds.

    Raises:
        ConfigurationError: The file is missing, empty, binary or too large.
    """
    file = display_name(path)
    text = decode(read_bytes(path), file)
    if not text or text.isspace():
        raise refusal(EMPTY, Place(file=file), "it is empty", "Check the step that writes it.")
    return text


def ended(text: str) -> str:
    """kubectl supplies a last line feed too, which shows in a block of text that ends the file."""
    return text if text.endswith("\n") else f"{text}\n"


def read_bytes(path: str) -> bytes:
    """The start of a file: one byte more than the limit at most."""
    try:
        if path == STANDARD_INPUT:
            return sys.stdin.buffer.read(MAX_BYTES + 1)
        with Path(path).open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except FileNotFoundError:
        cause, remedy = "there is no such file", "Check the path."
    except IsADirectoryError:
        cause, remedy = "it is a folder", "Name a file in it."
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        remedy = "Check the path and its permissions."
    raise refusal(UNREADABLE, Place(file=display_name(path)), cause, remedy)


def decode(data: bytes, file: str) -> str:
    if len(data) > MAX_BYTES:
        cause = f"it is larger than {MAX_BYTES // 2**20} MiB"
        raise refusal(TOO_LARGE, Place(file=file), cause, "Split it into several files.")
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and b"\0" in data:
            raise _binary(file) from None
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        cause = f"byte 0x{data[error.start]:02X} is not {encoding.upper()}"
        remedy = "Save the file as UTF-8."
        raise refusal(NOT_TEXT, Place(file=file, line=line), cause, remedy) from None
    if "\0" in text:
        raise _binary(file)
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Files joined with `cat` carry a byte-order mark at the start of each part.
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # With no mark, UTF-16 shows in the zero half of its first, ASCII, characters.
    zeros = [byte == 0 for byte in data[:4]]
    if zeros == [False, True, False, True]:
        return "utf-16-le"
    return "utf-16-be" if zeros == [True, False, True, False] else "utf-8"


def _binary(file: str) -> ConfigurationError:
    remedy = "Pass a YAML, JSON or Terraform file; unpack an archive first."
    return refusal(NOT_TEXT, Place(file=file), "it is binary, not text", remedy)
