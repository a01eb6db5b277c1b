"""Transcription options as JSON and form callers write them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from speechkit.core.declaration import KINDS
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import Clips, TranscribeOptions, listed
from speechkit.core.transcript import Abilities
from speechkit.transcribe.abilities import DEFAULTS, unusable_options
from speechkit.wire.fields import Fields

PLAIN_OPTIONS = {
    name: option for name, option in TranscribeOptions.declared().items() if option.kind in KINDS
}
LISTS = {"language": ("language", "languages"), "keywords": ("keywords", "hotwords")}
"""The options that take several values, each with its names: ours, then OpenAI's or vLLM's."""
SPEAKER_SPELLING = {"known_speakers": "known_speaker_names"}


def read_options(
    holder: Callable[[str], Fields], aliases: Mapping[str, str], warnings: list[str]
) -> tuple[dict[str, Any], dict[str, str]]:
    """The values, and the caller's names, by ours. `holder` finds the object that has a field."""
    values, spellings = {}, dict(SPEAKER_SPELLING)
    for name, option in PLAIN_OPTIONS.items():
        key = alias if (alias := aliases.get(name)) and alias in holder(alias) else name
        if name not in LISTS:
            values[name], spellings[name] = holder(key).option(key, option, warnings), key
    for name, keys in LISTS.items():
        given = {key: texts for key in keys if (texts := holder(key).texts(key))}
        spellings[name] = next(iter(given), name)
        values[name] = [entry for texts in given.values() for entry in _entries(texts)] or None
    return values, spellings


def _entries(texts: str | list[str]) -> Sequence[str]:
    return listed(texts) if isinstance(texts, str) else texts


def known_speakers(names: Sequence[str], clips: Sequence[bytes]) -> Clips:
    rule = f"a clip for each of known_speaker_names: {len(names)}, not {len(clips)}"
    InvalidRequestError.unless([("known_speaker_references", len(names) == len(clips), rule)])
    return tuple(zip(map(str.strip, names), clips, strict=True))


def without_unusable(
    options: TranscribeOptions,
    abilities: Abilities,
    spellings: Mapping[str, str],
    warnings: list[str],
) -> TranscribeOptions:
    """For clients that send the same options to every model, and cannot be told to stop."""
    names = unusable_options(options, abilities)
    warnings += [f"{spellings[name]} was ignored: {abilities.name} takes none." for name in names]
    return replace(options, **{name: getattr(DEFAULTS, name) for name in names})
