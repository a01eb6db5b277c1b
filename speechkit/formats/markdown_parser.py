"""markdown-it, held to linear time and bounded memory, and able to stop at a hang-up."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_block import ParserBlock
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from speechkit.core.errors import LimitError
from speechkit.core.settings import variable
from speechkit.core.threads import checkpoint
from speechkit.formats.limits import check_elements

MAX_NESTING = 40
VISITS_PER_LINE = 6
"""The average that is allowed. Some blocks look ahead to a blank line, which could be quadratic."""
INLINE_MARKS = "*_~`[<&\\\n"
"""Each of these characters may make a token, and so may the text after it."""


def markdown_tokens(text: str, has_html: bool, max_elements: int) -> Iterator[Token]:
    """Yields the tokens. Only the latest keeps its children, so a book's are never all held."""
    parser = _parser(has_html)
    env: dict[str, Any] = {"max_elements": max_elements}
    env["line_visits"] = VISITS_PER_LINE * text.count("\n") + max_elements // VISITS_PER_LINE
    for token in parser.parse(text, env):
        checkpoint()
        if token.type == "inline":
            check_elements(2 * sum(map(token.content.count, INLINE_MARKS)), max_elements)
            env["steps_ahead"] = len(token.content)
            token.children = parser.inline.parse(token.content, parser, env, [])
        yield token
        token.children = None


@cache
def _parser(has_html: bool) -> MarkdownIt:
    parser = MarkdownIt()
    parser.block = _BlockParser()
    parser.inline = _InlineParser()
    parser.configure("commonmark", {"html": has_html, "maxNesting": MAX_NESTING})
    parser.enable("strikethrough").disable("code")  # An indent is no code.
    parser.disable(["inline", "text_join"])
    chains = ["paragraph", "reference", "blockquote", "list"]
    parser.block.ruler.before("table", "limits", _before_block, {"alt": chains})
    parser.inline.ruler.after("text", "checkpoint", _before_mark)
    return parser


def _before_block(state: StateBlock, *_: object) -> bool:
    checkpoint()
    if state.level >= MAX_NESTING - 2:  # The parser drops what is deeper.
        raise LimitError.about("text", f"is nested deeper than {MAX_NESTING // 2 - 2} lists.")
    check_elements(len(state.tokens), state.env["max_elements"])
    _visit_lines(state, 1)
    return False


def _visit_lines(state: StateBlock, count: int) -> None:
    state.env["line_visits"] -= count
    if state.env["line_visits"] < 0:
        raise LimitError(
            "The text's quotations and references run into each other too often to be read "
            f"({variable('max_markup_elements')}). Put a blank line after each."
        )


def _before_mark(*_: object) -> bool:
    checkpoint()
    return False


class _BlockParser(ParserBlock):
    def tokenize(self, state: StateBlock, startLine: int, endLine: int) -> None:  # noqa: N803
        if state.parentType == "blockquote":  # It has read that far, though it may end sooner.
            _visit_lines(state, endLine - startLine)
        super().tokenize(state, startLine, endLine)


class _InlineParser(ParserInline):
    def skipToken(self, state: StateInline) -> None:  # noqa: N802
        """Each `[` looks ahead for its `]`. Once a paragraph's steps are spent, it is text."""
        state.env["steps_ahead"] -= 1
        if state.env["steps_ahead"] < 0:
            state.pos = state.posMax
        else:
            super().skipToken(state)
