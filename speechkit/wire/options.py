"""The one reader of declared options, for every dialect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from speechkit.core.declaration import KINDS, NO_ALIASES, Aliases, Options
from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import Clips, TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.transcript import Abilities
from speechkit.transcribe.abilities import DEFAULTS, unusable_options
from speechkit.wire.fields import Fields, first_with
from speechkit.wire.uploads import read_audio

LIST_ALIASES = {"language": ("language", "languages"), "keywords": ("keywords", "hotwords")}
"""Our names for transcription's lists, and then OpenAI's or vLLM's."""


def read_options(
    declaration: type[Options],
    fields: Fields,
    aliases: Aliases = NO_ALIASES,
    nested: Sequence[Fields] = (),
) -> dict[str, Any]:
    """The numbers, flags, texts and lists that were given, ready for `declaration.of`.

    A field in one of the `nested` objects takes precedence. Of an option's several names the
    first that was given counts, but a list takes its entries from all of them.
    """
    values: dict[str, Any] = {}
    for name, option in declaration.declared().items():
        for key in aliases.get(name, (name,)) if option.kind in KINDS else ():
            if (value := first_with(key, nested, fields).of_kind(key, option.kind)) is None:
                continue
            fields.spellings.setdefault(name, key)
            if option.kind is not list:
                values[name] = value
                break
            values.setdefault(name, []).extend(value)
    return values


def read_known_speakers(fields: Fields, settings: Settings) -> Clips:
    """Each name with its recording, which came as bytes or as base64."""
    names = fields.get("known_speaker_names") or []
    clips = fields.get(key := "known_speaker_references") or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise fields.refusal("known_speaker_names", "a list of names")
    if not isinstance(clips, list | tuple):
        raise fields.refusal(key, "a list of base64 audio")
    if len(names) != len(clips):
        fault = f"must be a clip for each of known_speaker_names: {len(names)}, not {len(clips)}."
        raise InvalidRequestError.about(key, fault)
    fields.spellings["known_speakers"] = "known_speaker_names"
    recordings = [read_audio(clip, key, settings) for clip in clips]
    return tuple(zip(map(str.strip, names), recordings, strict=True))


def without_unusable(
    options: TranscribeOptions,
    abilities: Abilities,
    spellings: Mapping[str, str],
    warnings: list[str],
) -> TranscribeOptions:
    """Drop what the recognizer lacks, for clients that send the same options to every model."""
    names = unusable_options(options, abilities)
    for name in names:
        warnings.append(f"{spellings.get(name, name)} was ignored: {abilities.name} takes none.")
    return replace(options, **{name: getattr(DEFAULTS, name) for name in names})
