"""Disarms markup that is opened and never closed, which would hide all the text after it."""

import re
from collections.abc import Callable

_FLAGS = re.IGNORECASE | re.ASCII
_HIDING = "script|style|title|template|noscript|nav|select|metadata|desc|annotation"
_OPEN_TAG_END = r"(?![^\s/>])(?![^<>]*+(?<=/)>)"
_IN_HTML = re.compile(rf"<(?:(!--)|({_HIDING}){_OPEN_TAG_END})", _FLAGS)
# Markdown takes everything up to the closers of these others for HTML, too.
_IN_MARKDOWN = re.compile(
    rf"<(?:(!--|!\[CDATA\[|!(?=[a-z])|\?)|({_HIDING}|pre|textarea){_OPEN_TAG_END})", _FLAGS
)
_CLOSERS = {"!--": "-->", "![cdata[": r"\]\]>", "!": ">", "?": r"\?>"}
_BLANK_LINE = r"\n[ \t]*+\n"
_END_OF_PROSE = r"</(?:p|h[1-6])>"
_ARROW = re.compile(r"-->[ \t]*+\S")
_HEADING = rf"{_BLANK_LINE}(?:#{{1,6}}[ \t]|.++\n(?:===|---))"


def closed_html(html: str) -> str:
    """Makes an unclosed element hide nothing, and an unclosed comment or tag plain text."""
    find = _finder(html)

    def replaced(opener: re.Match[str]) -> str:
        start = opener.start()
        end = find(_closer(opener), start)
        # These cannot nest, so after a paragraph and a second opener, the closer is the second's.
        may_be_another_s = opener[0].lower() in ("<!--", "<script", "<style", "<title")
        again = find(re.escape(opener[0].lower()), start + 1) if may_be_another_s else end
        if end < len(html) and not find(_END_OF_PROSE, start) < again < end:
            return opener[0]
        return "&lt;!--" if opener[1] else "<span"

    closed = _IN_HTML.sub(replaced, html)
    if closed.find("<", end := closed.rfind(">") + 1) < 0:
        return closed
    return closed[:end] + closed[end:].replace("<", "&lt;")


def closed_markdown(text: str, sign: str, warnings: list[str]) -> str:
    """Replaces the `<` of each unclosed opener with `sign`.

    A writer may only be naming a tag, and the next closer may be another's, chapters later.
    """
    find, with_headings = _finder(text), list[int]()

    def replaced(opener: re.Match[str]) -> str:
        start = opener.start()
        end = find(f"(?<!`){_closer(opener)}|{_closer(opener)}(?!`)", start)  # Not one in code.
        again = find(re.escape(opener[0].lower()), start + 1)
        # A comment of several paragraphs ends a line, where an arrow in prose does not.
        is_doubtful = again < end or _ARROW.match(text, end) is not None
        is_another_s = is_doubtful and find(rf"{_BLANK_LINE}|\n#", start) < end
        may_hold_one = (opener[2] or "").lower() in ("pre", "nav", "textarea")
        has_heading = not may_hold_one and find(_HEADING, start) < end
        if end == len(text) or is_another_s or (has_heading and opener[1] != "!--"):
            return sign + opener[0][1:]
        if has_heading:
            with_headings.append(start)
        return opener[0]

    closed = _IN_MARKDOWN.sub(replaced, text)
    for start in with_headings[:1]:
        opening = " ".join(text[start : start + 40].split())
        warnings.append(f"A comment holds a heading, and none of it was spoken: {opening!r}.")
    return closed


def _closer(opener: re.Match[str]) -> str:
    return _CLOSERS[opener[1].lower()] if opener[1] else rf"</{opener[2].lower()}\s*+>"


def _finder(text: str) -> Callable[[str, int], int]:
    """Gives the position of a pattern's next match, or the text's length.

    Each stretch is searched once for each pattern, so positions must be asked for in order.
    """
    positions: dict[str, int] = {}

    def find(pattern: str, start: int) -> int:
        if positions.get(pattern, -1) < start:
            found = re.compile(pattern, _FLAGS).search(text, start)
            positions[pattern] = found.start() if found else len(text)
        return positions[pattern]

    return find
