"""EPUB 2 and 3: a zip of HTML files, with their order, a table of contents and a cover."""

import posixpath
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote, urldefrag

from lxml import etree

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.settings import variable
from speechkit.core.tags import Tags
from speechkit.formats.blocks import Block
from speechkit.formats.book import Book, by_headings, into_chapters
from speechkit.formats.html import decode_html, html_blocks, parse_html, text_of

CONTAINER = "META-INF/container.xml"
ENCRYPTION = "META-INF/encryption.xml"
NCX_TYPE = "application/x-dtbncx+xml"
CONTENTS_DEPTH = 2
"""Parts and their chapters. Deeper entries are sections."""


def read_epub(archive: zipfile.ZipFile, name: str, max_bytes: int) -> Book:
    return _Epub(archive, name, max_bytes).read()


class _Epub:
    def __init__(self, archive: zipfile.ZipFile, name: str, max_bytes: int) -> None:
        self._archive = archive
        self._name = name
        self._max_bytes = self._room = max_bytes
        self._members = {_folded(info.filename): info for info in archive.infolist()}
        self._warnings: list[str] = []
        rootfile = self._xml(CONTAINER).find(".//{*}rootfile")
        self._path = "" if rootfile is None else rootfile.get("full-path", "")
        self._package = self._xml(self._path)
        self._items = {item.get("id"): item for item in self._package.iterfind(".//{*}item")}

    def read(self) -> Book:
        blocks: list[Block] = []
        places: dict[tuple[str, str], int] = {}
        for path, own in self._documents():
            places.setdefault((_folded(path), ""), len(blocks))
            for block in own:
                for anchor in block.anchors:
                    places.setdefault((_folded(path), anchor), len(blocks))
                blocks.append(replace(block, anchors=frozenset()))
        starts: dict[int, str] = {}
        for title, (path, anchor) in self._contents():
            place = places.get((_folded(path), anchor), places.get((_folded(path), "")))
            if place is not None and place not in starts and title:
                starts[place] = title
        metadata = self._package.iterfind(".//{*}metadata//{*}creator")
        title = text_of(self._package.find(".//{*}metadata//{*}title"))
        tags = Tags(
            title or None, ", ".join(filter(None, map(text_of, metadata))) or None, self._cover()
        )
        chapters = into_chapters(blocks, starts if len(starts) > 1 else by_headings(blocks))
        return Book(chapters, tags, tuple(self._warnings))

    def _documents(self) -> Iterator[tuple[str, list[Block]]]:
        """In reading order. Notes and other pages outside it come last."""
        references = self._package.iterfind(".//{*}spine/{*}itemref")
        locked, seen = self._encrypted(), set()
        for reference in sorted(references, key=lambda each: each.get("linear") == "no"):
            if (item := self._items.get(reference.get("idref"))) is None:
                raise self._damaged(f"it lacks the page {reference.get('idref')!r}")
            path, _ = _resolve(self._path, item.get("href", ""))
            if _folded(path) in locked:
                raise InvalidRequestError(f"{self._name} is locked with DRM, and cannot be read.")
            if path in seen or "nav" in item.get("properties", "").split():
                continue
            seen.add(path)
            kind = item.get("media-type", "")
            is_picture = kind.startswith("image/")
            blocks = [] if is_picture and "svg" not in kind else html_blocks(self._html(path))
            if is_picture and not blocks:
                self._warn_of_pictures()
            yield path, blocks

    def _contents(self) -> Iterator[tuple[str, tuple[str, str]]]:
        """Each entry's title, and the file and the anchor that it leads to."""
        if (path := self._item_path("properties", "nav")) and self._has(path):
            root = parse_html(self._html(path))
            lists = sorted(root.iter("nav"), key=lambda nav: "toc" not in nav.get("epub:type", ""))
            for link in lists[0].iter("a") if lists else ():
                entries = [item for item in link.iterancestors("li") if item.find("a") is not None]
                if len(entries) <= CONTENTS_DEPTH:
                    yield text_of(link), _resolve(path, link.get("href", ""))
        elif (path := self._item_path("media-type", NCX_TYPE)) and self._has(path):
            for point in self._xml(path).iterfind(".//{*}navPoint"):
                content = point.find("{*}content")
                if (
                    content is not None
                    and len(list(point.iterancestors(point.tag))) < CONTENTS_DEPTH
                ):
                    yield text_of(point.find("{*}navLabel")), _resolve(path, content.get("src", ""))

    def _cover(self) -> bytes | None:
        named = self._package.find(".//{*}meta[@name='cover']")
        path = self._item_path("properties", "cover-image")
        if path is None and named is not None:
            path = self._item_path("id", named.get("content", ""))
        if path and not self._has(path):
            self._warnings.append(f"The cover, {path}, is missing from {self._name}.")
            return None
        return self._bytes(path) if path else None

    def _item_path(self, attribute: str, value: str) -> str | None:
        items = (item for item in self._items.values() if value in item.get(attribute, "").split())
        return next((_resolve(self._path, item.get("href", ""))[0] for item in items), None)

    def _encrypted(self) -> set[str]:
        """Fonts are listed here too, in books that anyone may read."""
        if not self._has(ENCRYPTION):
            return set()
        references = self._xml(ENCRYPTION).iterfind(".//{*}CipherReference")
        return {_folded(unquote(each.get("URI", ""))) for each in references}

    def _has(self, path: str) -> bool:
        return _folded(path) in self._members

    def _html(self, path: str) -> str:
        return decode_html(self._bytes(path), f"{path} in {self._name}")

    def _xml(self, path: str) -> etree._Element:
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        try:
            return etree.fromstring(self._bytes(path).lstrip(), parser)
        except etree.XMLSyntaxError as error:
            raise self._damaged(f"{path} is not XML ({error.msg})") from None

    def _bytes(self, path: str) -> bytes:
        if (member := self._members.get(_folded(path))) is None:
            raise self._damaged(f"it lacks {path or 'its package file'}")
        self._room -= member.file_size
        if self._room < 0:
            raise LimitError(
                f"{self._name} unpacks to over {self._max_bytes:,} bytes "
                f"({variable('max_book_bytes')})."
            )
        try:
            return self._archive.read(member)
        except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
            raise self._damaged(f"{path} cannot be unpacked ({error})") from None

    def _warn_of_pictures(self) -> None:
        if (warning := f"{self._name} has pages that are only pictures.") not in self._warnings:
            self._warnings.append(warning)

    def _damaged(self, fault: str) -> InvalidRequestError:
        return InvalidRequestError(f"{self._name} is a damaged EPUB: {fault}.")


def _resolve(source: str, link: str) -> tuple[str, str]:
    """A link's file in the zip, and its anchor."""
    path, anchor = urldefrag(link)
    joined = posixpath.join(posixpath.dirname(source), unquote(path)) if path else source
    return posixpath.normpath(joined), unquote(anchor)


def _folded(path: str) -> str:
    """Books are made on file systems that do not tell these apart."""
    return unicodedata.normalize("NFC", path).lstrip("/").casefold()
