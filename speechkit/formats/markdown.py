"""Markdown, and plain text, as blocks of words.

Most text is not meant as Markdown, so whatever would hide an ordinary word is switched off.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import regex
from markdown_it.common.html_blocks import block_names
from markdown_it.token import Token

from speechkit.core.threads import checked
from speechkit.formats.blocks import Block, Role
from speechkit.formats.html import INLINE_TAG, read_html
from speechkit.formats.limits import MAX_ELEMENTS, check_elements, count_tags
from speechkit.formats.markdown_parser import markdown_tokens
from speechkit.formats.unclosed import closed_markdown
from speechkit.text.boundaries import SENTENCE
from speechkit.text.length import EMOTION_TAG, is_speakable

SHORT_LINE = 40
"""Prose that was wrapped has longer lines."""

FRONT_MATTER = regex.compile(
    r"""(?x)\A\s*+ (?:
        ---[ \t]*\n (?P<yaml> (?=(?:\#.*\n|\n)*+(?:[a-z_][\w-]*|Title|Author|Date):)
            (?: (?!---) (?: [\w-][\w -]*:.* | [ \t\#-].* )?\n )++ ) (?:---|\.\.\.)
      | \+\+\+[ \t]*\n (?: (?: [\w.-]+[ ]*=.* | [ \t\#\[].* )?\n )++ \+\+\+
    ) [ \t]* (?:\n|\Z)"""
)
_MAY_BE_MARKED = regex.compile(r"[\n\r*_`\[\\~]|&#?\w++;|<[^\s<:@]++[:@]|\A\s*+(?:[#>+•-]|\d+[.)])")
_BULLET = regex.compile(r"(?m)^([ \t]*+)[•◦▪▫‣●○■□✓✔➤→][ \t]*+(?=\S)")
_NOT_MARKUP = regex.compile(
    r"""(?mx)
      (?<=[\p{N}\p{Latin})]) \* (?=[\p{N}(]) | (?<=[\d)]) \*\* (?=\d)  # 2*3
    | (?<=\b[a-z]) \* (?=[a-z]\b)  # x*y
    | (?<![\w*]) \* (?=\d[\d*]{0,60}\#)  # *737#
    | (?<=^[ \t>]{0,20}) \[ (?= [^]\n]{1,200} \]:  # [Ada]: Hello
        (?![ \t]*+<?(?:\w+://|mailto:|\.{0,2}/|\#)) )
    | (?<=^[ \t]{0,8}(?:[-*][ ])?) > (?=  # >40 kg
        =?\p{Sc}?\d | [ ]\d[\d.,]{0,9} [ ]? (?: [%°] | (?:years|months|kg|mg|g|ml|cm)\b ) )
    | \[ (?= [^]\n]{1,200} \] \( \p{Ll}[\p{Ll}\p{M}]{0,40} \) )  # [Ada](laughing)
    """
)
# The parser is shown noncharacters in place of those. A backslash would show in code.
_HIDE = str.maketrans("*[<>", "\ufdd2\ufdd3\ufdd4\ufdd5")
_SHOW = {hidden: shown for shown, hidden in _HIDE.items()}
_FOOTNOTE_MARK = regex.compile(
    r"(?m)^\[\^[\w-]{1,20}\]:|(?<=\S)\[\^(?:\d{1,4}|[\w-]{3,20}(?<!-.))\]"
)
_TABLE = regex.compile(
    r"""(?mx) ^(?P<row> (?=.*\|) .++ ) \n (?=.*\|) (?=.*-) [ \t|:\-]++ $
    (?: \n (?P<row> (?=.*\|) .++ ) )*+"""
)
_LONE_TAG = regex.compile(r"(?m)<([A-Za-z][\w-]*+)[\w .:-]*+>(?=[ \t]*+$)")
_CLOSED = regex.compile(r"</([\w-]++)")
# A language's name is in ASCII, and has a capital only if it is one word right after the marks.
_NO_CODE_LANGUAGE = regex.compile(r"(?:.*~|(?:\s++[A-Z]|[A-Z]\S*+\s|\s*+\P{ASCII})[^={]*+)\Z")
_CHECK_BOX = regex.compile(r"\A\[[ xX]\] ")
_WRAPPED_LINE = regex.compile(r"\n[ \t]*+\p{Ll}")


def markdown_blocks(
    text: str,
    has_html: bool = False,
    max_elements: int = MAX_ELEMENTS,
    warnings: list[str] | None = None,
) -> list[Block]:
    """Without `has_html`, whatever stands in angle brackets is text."""
    if not text.strip() or not (has_html or _MAY_BE_MARKED.search(text)):
        return [Block(text.strip())]
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_elements(text.count("\n") + (count_tags(text) if has_html else 0), max_elements)
    text = FRONT_MATTER.sub("", text)
    text = text.replace("\0", " ")  # The parser would make it U+FFFD, which a voice may name.
    text = _TABLE.sub(_as_list, _BULLET.sub(r"\1- ", text))
    text = _FOOTNOTE_MARK.sub("", text)
    for literal in (_NOT_MARKUP, EMOTION_TAG):
        text = literal.sub(lambda found: found[0].translate(_HIDE), text)
    warnings = [] if warnings is None else warnings
    if has_html:
        text = _with_lone_tags_hidden(text)
        text = closed_markdown(text, "<".translate(_HIDE), warnings)
    tokens = markdown_tokens(text, has_html, max_elements)
    blocks = (block for block in _blocks(tokens, warnings) if block.text)
    return [replace(block, text=block.text.translate(_SHOW)) for block in blocks]


def _with_lone_tags_hidden(text: str) -> str:
    """A line such as `<Applause>` is words, as it is within a paragraph."""
    elements = {*block_names, *_CLOSED.findall(text.lower())}

    def hidden(found: regex.Match[str]) -> str:
        is_html = found[1].lower() in elements or INLINE_TAG.match(found[0])
        return found[0] if is_html else found[0].translate(_HIDE)

    return _LONE_TAG.sub(hidden, text)


def _as_list(table: regex.Match[str]) -> str:
    """The parser's own tables drop the cells that have no heading."""
    rows = (
        map(str.strip, regex.split(r"(?<!\\)\|", row)) for row in checked(table.captures("row"))
    )
    return "".join(f"\n- {', '.join(filter(None, cells))}" for cells in rows) + "\n"


def _blocks(tokens: Iterable[Token], warnings: list[str]) -> Iterator[Block]:
    role: Role = "paragraph"
    level, number = 0, ""
    for token in tokens:
        match token.type:
            case "heading_open":
                role, level = "heading", int(token.tag[1])
            case "list_item_open":
                if number:  # The item before had a number and nothing else.
                    yield Block(number.strip(), "item")
                role, number = "item", f"{token.info}{token.markup} " if token.info else ""
            case "hr":
                role = "section"
            case "inline" | "fence":
                words = _words(token) if token.type == "inline" else _fenced(token)
                words = number + _CHECK_BOX.sub("", words)
                if role == "heading":
                    yield Block(" ".join(words.split()), role, level)
                else:
                    yield from _lines(words, role)
                role, number = "paragraph", ""
            case "html_block":
                yield from read_html(token.content, "A block of HTML", notes := list[str]())[1]
                warnings += map(str, notes)  # They mark no loss: a later block may close it.
    if number:
        yield Block(number.strip(), "item")


def _fenced(fence: Token) -> str:
    """What follows the marks names the code's language, unless it is as in `~~~ The End ~~~`."""
    opening = fence.info.strip("~ \t") if _NO_CODE_LANGUAGE.match(fence.info.rstrip()) else ""
    return f"{opening}\n{fence.content}".strip()


def _words(inline: Token) -> str:
    pieces = []
    for token in inline.children or ():
        if token.type in ("softbreak", "hardbreak"):
            pieces.append("\n")
        elif token.type == "image":
            pieces.append(_words(token))
        elif token.type == "html_inline" and (tag := INLINE_TAG.match(token.content)):
            pieces.append(" " if tag["gap"] else "")
        else:
            pieces.append(token.content)
    return "".join(pieces).strip()


def _lines(text: str, role: Role) -> Iterator[Block]:
    """A paragraph, cut where its writer, and not the margin, ended a line."""
    start = line_start = 0
    if "\n" in text and not _WRAPPED_LINE.search(text):
        sentence_ends = {found.end() for found in checked(SENTENCE.finditer(text))}
        for gap in checked(regex.finditer(r"(?<=\S)[ \t]*+\n\s*+", text)):
            line, line_start = text[line_start : gap.start()], gap.end()
            is_ended = gap.start() in sentence_ends or line.endswith(":")
            if is_ended or (len(line) < SHORT_LINE and is_speakable(line[-1])):
                yield Block(text[start : gap.start()], role)
                start, role = gap.end(), "line"
    yield Block(text[start:], role)
