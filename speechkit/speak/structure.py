"""Turns a text with markup into a script: one thing to say for each block or voice."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import regex

from speechkit.core.options import MAX_SPEED, MIN_SPEED, SpeechOptions
from speechkit.core.threads import checked
from speechkit.formats.blocks import Block, Role
from speechkit.formats.ssml import Break, Phrase, Utterance, read_ssml
from speechkit.speak.script import Pause, Say
from speechkit.text.length import is_speakable
from speechkit.text.spoken.normalizer import Hint
from speechkit.text.spoken.typography import EMOJI

PAUSES: dict[Role, tuple[float, float]] = {
    "line": (0.3, 0.3),
    "item": (0.35, 0.35),
    "paragraph": (0.6, 0.35),
    "section": (1.2, 0.35),
    "heading": (1.0, 0.7),
}
"""The least silence before and after each, in seconds."""


def pause_between(before: Role | None, after: Role | None) -> float:
    if before not in PAUSES or after not in PAUSES:
        return 0.0
    return PAUSES[after][0] if after == "line" else max(PAUSES[before][1], PAUSES[after][0])


def from_blocks(blocks: Iterable[Block], options: SpeechOptions) -> list[Say]:
    """A block with no words is a break between sections, or emoji that go with a neighbour."""
    says: list[Say] = []
    stray, is_after_break = "", False
    for block in checked(blocks):
        if is_speakable(block.text):
            role = "section" if is_after_break and block.role == "paragraph" else block.role
            says.append(Say(stray + block.text, options, role, () if stray else _hints(block)))
            stray, is_after_break = "", False
        elif EMOJI.search(block.text):
            stray += f"{block.text} "
        else:
            is_after_break = True
    if stray and says:
        says[-1] = replace(says[-1], text=f"{says[-1].text} {stray.strip()}")
    elif stray:
        says.append(Say(stray.strip(), options, "paragraph"))
    return says


def _hints(block: Block) -> tuple[Hint, ...]:
    """Only in a heading is a lone "I" or "V" surely a number."""
    numeral = block.role == "heading" and regex.fullmatch(r"([IVXL])\.?", block.text)
    return (Hint(0, 1, kind="cardinal"),) if numeral else ()


def from_ssml(
    text: str, options: SpeechOptions, clean: Callable[[str], str], max_elements: int
) -> tuple[list[Say | Pause], list[str]]:
    """The script's entries, and any warnings."""
    entries, warnings = read_ssml(text, max_elements)
    speeds = [options.speed * each.style.rate for each in entries if isinstance(each, Utterance)]
    if not all(MIN_SPEED <= speed <= MAX_SPEED for speed in speeds):
        warnings.append(f"A rate in the SSML was held to between {MIN_SPEED} and {MAX_SPEED:g}.")
    return [
        Pause(each.seconds) if isinstance(each, Break) else _say(each, options, clean)
        for each in checked(entries)
    ], warnings


def _say(utterance: Utterance, options: SpeechOptions, clean: Callable[[str], str]) -> Say:
    style, pieces, hints, length = utterance.style, [], [], 0
    for text, phrase in _spaced(utterance.phrases, clean):
        if phrase.alias is not None or phrase.kind:
            alias = phrase.alias and clean(phrase.alias)
            hints.append(Hint(length, length + len(text), alias, phrase.kind, phrase.format))
        pieces.append(text)
        length += len(text)
    own = replace(
        options,
        voice=style.voice or options.voice,
        language=style.language or options.language,
        speed=min(max(options.speed * style.rate, MIN_SPEED), MAX_SPEED),
    )
    return Say("".join(pieces), own, "phrase", tuple(hints))


def _spaced(phrases: list[Phrase], clean: Callable[[str], str]) -> Iterator[tuple[str, Phrase]]:
    """Each phrase's words, and one space wherever the markup has any between them."""
    is_due = has_words = False
    for phrase in checked(phrases):
        text = regex.sub(r"\s+", " ", clean(phrase.text))
        if words := text.strip():
            if has_words and (is_due or text[0] == " "):
                yield " ", Phrase(" ")
            yield words, phrase
            has_words = True
        is_due = text.endswith(" ") or (is_due and not text)
