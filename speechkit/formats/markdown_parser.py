"""markdown-it, held to linear time and bounded memory, and able to stop at a hang-up."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from speechkit.core.errors import LimitError
from speechkit.core.threads import checkpoint
from speechkit.formats.limits import check_elements

MAX_NESTING = 40
INLINE_MARKS = "*_~`[<&\\\n"
"""Each may make a token, and so may the text after it."""


def markdown_tokens(text: str, has_html: bool, max_elements: int) -> Iterator[Token]:
    """Only the latest has its children, so a book's are never all in memory."""
    parser = _parser(has_html)
    env: dict[str, Any] = {"max_elements": max_elements}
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
    return False


def _before_mark(*_: object) -> bool:
    checkpoint()
    return False


class _InlineParser(ParserInline):
    def skipToken(self, state: StateInline) -> None:  # noqa: N802
        """Each `[` looks ahead for its `]`. Once a paragraph's steps are spent, it is text."""
        state.env["steps_ahead"] -= 1
        if state.env["steps_ahead"] < 0:
            state.pos = state.posMax
        else:
            super().skipToken(state)
