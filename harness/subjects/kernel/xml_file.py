"""Reads XML as leniently as OpenVINO's parser does, into elements that know their lines."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml.sax import parseString

from pitchspec.device.errors import CannotCheck
from pitchspec.device.source.files import read_text

MAX_ELEMENTS = 2000
MAX_NESTING = 8

_PROLOGUE = re.compile(r"\A\s*<\?xml\s.*?\?>", re.DOTALL)
_LENIENT = re.compile(r"""<!--.*?(?:(-->)|\Z)|=\s*+("[^"]*"|'[^']*')|&""", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!(?:lt|gt|amp|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});)")
_CAUSES = {
    r"<!--": "a comment is not closed with -->",
    r"<!(DOCTYPE|ENTITY)": "a DOCTYPE is not taken",
    r"<\?xml": "<?xml ...?> must be the first thing in the file",
    r"[\u201c\u201d\u2018\u2019]": 'the quotes are typographic ones; use "',
    r"[\xa0\u2000-\u200b\u3000\ufeff]": "it has a space that is not ASCII's",
    r"""^[^"]*("[^"]*"[^"]*)*"[^"]*$""": "a quote is not closed",
    r"""^(?:[^"]|"[^"]*")*?=\s*[^"'\s]""": "a value is not in quotes",
    r"""=\s*"[^"]*"\w""": "two attributes have no space between them",
}
"""The cause of an error, by a pattern of the line at which the parser stops."""


@dataclass(eq=False)
class Element:
    tag: str
    attributes: dict[str, str]
    origin: str
    """`file:line`."""
    children: list["Element"] = field(default_factory=list)

    def error(self, message: str) -> CannotCheck:
        return CannotCheck(f"{self.origin}: <{self.tag}>: {message}")

    def get(self, name: str, default: str | None = None) -> str:
        if value := self.attributes.get(name, "").strip():
            return value
        if default is None:
            raise self.error(f"`{name}` is missing")
        return default

    def number(self, name: str) -> int:
        if not re.fullmatch(r"[0-9]{1,6}", self.get(name)):
            raise self.error(f"`{name}` is a whole number from 0, not {self.get(name)[:40]!r}")
        return int(self.get(name))

    def every(self, tag: str) -> list["Element"]:
        return [child for child in self.children if child.tag == tag]

    def first(self, tag: str, needed: bool = True) -> "Element":
        """OpenVINO reads no other. One that is left out has no attributes."""
        if needed and not self.every(tag):
            raise self.error(f"<{tag}> is missing")
        return [*self.every(tag), Element(tag, {}, self.origin)][0]


class _Reader(ContentHandler):
    def __init__(self, path: Path) -> None:
        self._path, self._count = path, 0
        self.open = [Element("", {}, "")]

    def setDocumentLocator(self, locator: Locator) -> None:
        self._place = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        element = Element(name, dict(attrs.items()), f"{self._path}:{self._place.getLineNumber()}")
        self._count += 1
        if self._count > MAX_ELEMENTS or len(self.open) > MAX_NESTING + 1:
            raise element.error(f"the file is past the limit of {MAX_ELEMENTS} elements, nested {MAX_NESTING} deep")
        self.open[-1].children.append(element)
        self.open.append(element)

    def endElement(self, name: str) -> None:
        self.open.pop()


def read_elements(path: Path) -> list[Element]:
    """Reads a file's elements. They may be siblings with no root, so one is put around them."""
    text, reader = _PROLOGUE.sub(_line_ends, read_text(path)).rstrip(), _Reader(path)
    try:
        parseString(f"<file>{_LENIENT.sub(_well_formed, text)}</file>".encode(), reader)
    except SAXParseException as error:
        cause = _cause(error, text.split("\n"), reader.open[2:])
        raise CannotCheck(f"{path}:{error.getLineNumber()}: the XML cannot be read: {cause}") from None
    return reader.open[0].children[0].children


def _line_ends(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _well_formed(found: re.Match[str]) -> str:
    """Dashes in a comment, and & or < in a value, are no XML, but OpenVINO takes them."""
    if found[0].startswith("<"):
        return _line_ends(found) if found[1] else found[0].replace("--", "  ").replace("<!  ", "<!--", 1)
    return _BARE_AMPERSAND.sub("&amp;", found[0]).replace("<", "&lt;")


def _cause(error: SAXParseException, lines: list[str], unclosed: list[Element]) -> str:
    number = min(error.getLineNumber() or 1, len(lines))
    if error.getMessage() == "mismatched tag":
        last = unclosed[-1] if unclosed else None
        return f"<{last.tag}> at {last.origin} is not closed" if last else "a closing tag has no opening one"
    # A quote that is left open shows only on a later line.
    for line in (line[:400] for line in lines[max(0, number - 2) : number][::-1]):
        for pattern, cause in _CAUSES.items():
            if re.search(pattern, re.sub(r"<!--.*?-->", "", line)):
                return f"{cause}, in: {line.strip()[:120]}"
    return f"{error.getMessage()}, in: {lines[number - 1].strip()[:120]}"
