"""HTML as blocks of words, in the order in which they stand."""

import re
from collections.abc import Iterator, Sized
from itertools import count, islice

import regex
import webencodings
from lxml import etree

from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.warnings import LossWarning
from speechkit.formats.blocks import Block, Role
from speechkit.formats.unclosed import closed_html
from speechkit.text.encoding import decode_text
from speechkit.text.length import EMOTION_TAG, is_speakable

INLINE_TAG = regex.compile(
    r"""(?ix) <!-- | </? (?: (?P<gap>br|p|div|li|ul|ol|hr|img) | a|abbr|b|big|cite|code|del|em|font
    |i|ins|kbd|mark|q|s|small|span|strike|strong|sub|sup|tt|u ) (?= \s*/?> | \s[^>]*= )"""
)
MAX_ATTRIBUTES = 1000
MAX_PAGE_ATTRIBUTES = 800_000

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_ITEMS = frozenset(("li", "dt", "dd", "tr"))
_PARAGRAPHS = {
    "address", "article", "aside", "blockquote", "body", "caption", "center", "details", "div",
    "dl", "figcaption", "figure", "footer", "form", "header", "hgroup", "main", "ol", "p", "pre",
    "section", "summary", "table", "ul",
}  # fmt: skip
_BLOCKS = {*_PARAGRAPHS, *_ITEMS, *_HEADINGS}
_UNSEEN = {
    "title", "script", "style", "template", "noscript", "nav", "rt", "rp", "desc", "metadata",
    "select", "annotation",
}  # fmt: skip
_PAGE_OR_NOTE_MARK = regex.compile(r"\b(?:pagebreak|noteref|backlink|pagenum)\b")
_LONGEST_MARK = 20
"""The most characters, or elements, of a page or note mark. More is text that was wrapped."""
_HIDDEN = regex.compile(r"(?i)display\s*:\s*none")
_NO_DESCRIPTION = regex.compile(
    r"(?i)(?:(?:cover|image|picture|img|logo)\W*+\d*+|cover image|\S+\.\w{3,4})?"
)
_DECLARED_ENCODING = regex.compile(
    rb"""(?i)<(?:\?xml[^>]*encoding|meta[^>]*charset)\s*=\s*["']?([\w-]+)"""
)
_STRETCH = re.compile(r".{1,65536}+\S*+", re.DOTALL)
_END_MARK = "\ufdd6"
"""A noncharacter. It is put after the text, to show whether the parser got there."""
_END_OF_DOCUMENT = regex.compile(r"(?i)</(?:body|html)\s*>")


def decode_html(data: bytes, name: str, encoding: str | None = None) -> str:
    declared = _DECLARED_ENCODING.search(data, 0, 2048)
    if encoding is None and declared and not data.startswith(b"\xef\xbb\xbf"):
        encoding = declared[1].decode().lower()
        # Browsers give a label another meaning than Python does: latin1 is windows-1252.
        if (known := webencodings.lookup(encoding)) and known.name != "replacement":
            # A label that can be read as ASCII does not stand in UTF-16.
            encoding = "utf-8" if known.name.startswith("utf-16") else known.codec_info.name
    return decode_text(data, name, encoding)


def read_html(html: str, name: str, warnings: list[str]) -> tuple[etree._Element, list[Block]]:
    """Returns the tree and its blocks. Warns if something left open hides all the rest."""
    root = parse_html(html.replace(_END_MARK, "") + _END_MARK)
    collector = _collected(root)
    if not collector.has_ended and _hides_words(root):
        fault = "has a tag, a quote or a hidden element that is never closed"
        warnings.append(LossWarning(f"{name} {fault}, so the text after it was not spoken."))
    return root, collector.blocks


def parse_html(html: str) -> etree._Element:
    """Nothing is fetched, and no entity but HTML's own is expanded."""
    html = EMOTION_TAG.sub(lambda tag: f"&lt;{tag[0][1:]}", closed_html(html))
    # The parser would drop whatever follows the end tags.
    data = _END_OF_DOCUMENT.sub("", html).encode() or b" "
    options = {"encoding": "utf-8", "huge_tree": True, "remove_comments": True, "remove_pis": True}
    etree.fromstring(data, etree.HTMLParser(target=_AttributeCheck(), **options))
    root = etree.fromstring(data, parser := etree.HTMLParser(**options))
    for fault in parser.error_log.filter_from_fatals():
        raise InvalidRequestError(f"The HTML cannot be read at line {fault.line}: {fault.message}.")
    return etree.Element("html") if root is None else root


class _AttributeCheck:
    """A parser's target. Building a tree takes quadratic time in a tag's attributes."""

    def __init__(self) -> None:
        self._count = 0

    def start(self, tag: str, attributes: Sized) -> None:
        self._count += len(attributes)
        if self._count > MAX_PAGE_ATTRIBUTES:
            raise LimitError(f"The HTML has over {MAX_PAGE_ATTRIBUTES:,} attributes on one page.")
        if len(attributes) > MAX_ATTRIBUTES:
            raise LimitError(
                f"The HTML has a tag, <{tag[:40]}, with over {MAX_ATTRIBUTES:,} attributes. "
                "In text, write < as &lt;."
            )

    def close(self) -> None:
        pass


def _collected(root: etree._Element) -> "_Collector":
    collector = _Collector()
    walk = etree.iterwalk(root, events=("start", "end"))
    unseen = None
    for event, element in walk:
        if event == "end":
            if element is not unseen:
                collector.close(element)
            collector.add(element.tail)
            continue
        collector.anchors += filter(None, map(element.get, ("id", "name")))
        if _is_unseen(element):
            unseen = element
            walk.skip_subtree()
        else:
            collector.open(element)
    collector.end_block()
    return collector


def _hides_words(root: etree._Element) -> bool:
    """Whether the hidden element that holds the end has any. With none, the end is in a tag."""
    last = root
    while not _is_unseen(last) and len(last):
        last = last[-1]
    text = "".join(map(str, last.itertext()))
    return not text.endswith(_END_MARK) or is_speakable(text)


def text_of(element: etree._Element | None) -> str:
    return "" if element is None else _one_line("".join(map(str, element.itertext())))


def _one_line(text: str) -> str:
    """Splitting all of a long text into its words would take twenty times its memory."""
    stretches = _STRETCH.finditer(text.replace(_END_MARK, ""))
    return " ".join(filter(None, (" ".join(each[0].split()) for each in stretches)))


def _is_unseen(element: etree._Element) -> bool:
    kinds = " ".join(element.get(name, "") for name in ("epub:type", "role", "class"))
    return (
        element.tag in _UNSEEN
        or element.get("hidden") is not None
        or bool(_HIDDEN.search(element.get("style", "")))
        or (bool(_PAGE_OR_NOTE_MARK.search(kinds)) and _is_short(element))
    )


def _is_short(element: etree._Element) -> bool:
    has_many = any(True for _ in islice(element.iter(), _LONGEST_MARK, None))
    return not has_many and len(text_of(element)) < _LONGEST_MARK


class _Collector:
    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.anchors: list[str] = []
        self.has_ended = False
        self._pieces: list[str] = []
        self._role: Role = "paragraph"
        self._heading_level = 0
        self._numbers: list[Iterator[int] | None] = []
        self._label = ""
        self._is_after_break = False

    def add(self, text: str | None) -> None:
        if text and text[-1] == _END_MARK:
            text, self.has_ended = text[:-1], True
        if text and (self._pieces or text.strip()):
            self._pieces.append(text)
            self._is_after_break &= text.isspace()

    def open(self, element: etree._Element) -> None:
        tag = element.tag
        if tag in _BLOCKS or tag == "hr":
            self.end_block()
        if tag in _HEADINGS:
            self._heading_level = _HEADINGS[str(tag)]
        elif tag in ("ol", "ul"):
            start = element.get("start", "1")
            first = int(start) if start.isdecimal() and len(start) < 10 else 1
            self._numbers.append(count(first) if tag == "ol" else None)
        elif tag in _ITEMS:
            numbers = self._numbers[-1] if tag == "li" and self._numbers else None
            self._role, self._label = "item", f"{next(numbers)}. " if numbers else ""
        elif tag == "hr":
            self._role = "section"
        elif tag == "br":
            self._break_line()
        elif tag == "text":  # A line in SVG.
            self.add(" ")
        elif tag in ("td", "th") and self._pieces:
            self._pieces[-1] = self._pieces[-1].rstrip() + ", "
        elif tag == "img" and not _NO_DESCRIPTION.fullmatch(
            (alt := element.get("alt", "")).strip()
        ):
            self.add(alt if len(alt) == 1 else f" {alt} ")  # One letter is a drop capital.
        self.add(element.text)

    def close(self, element: etree._Element) -> None:
        if element.tag in _BLOCKS:
            self.end_block()
        if element.tag in _HEADINGS:
            self._heading_level = 0
        elif element.tag in ("ol", "ul"):
            self._numbers.pop()

    def _break_line(self) -> None:
        """Adds a line break. Two in a row end the paragraph."""
        if self._is_after_break and not self._heading_level:
            self.end_block()
        self.add(" ")
        self._is_after_break = True

    def end_block(self) -> None:
        if text := _one_line("".join(self._pieces)):
            role = "heading" if self._heading_level else self._role
            anchors = tuple(self.anchors)
            self.blocks.append(Block(self._label + text, role, self._heading_level, anchors))
            self._role, self._label, self.anchors = "paragraph", "", []
        self._pieces = []
