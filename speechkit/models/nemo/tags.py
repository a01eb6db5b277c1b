"""The language tags, such as <|yo|>, that SBPN and its like write before their words."""

import tarfile
from contextlib import suppress
from pathlib import Path, PurePath

import regex

from speechkit.text.languages import language_code

TAG = regex.compile(r"<\|([a-z]{2,3})\|>")
OWN_CODES = {"pd": "pcm"}
"""SBPN has a code of its own for Nigerian Pidgin."""
CANARY_TOKEN = "<|startoftranscript|>"
"""Parakeet v3 has Canary's tokenizer, with a tag for every language, and writes none."""


def tag_language(code: str) -> str | None:
    return language_code(OWN_CODES.get(code, code))


def tagged_languages(file: Path) -> tuple[str, ...]:
    """The languages that have a tag among the tokens that a .nemo file's config lists."""
    # Loading the file says what is wrong with it.
    with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(file) as archive:
        configs = (each for each in archive if PurePath(each.name).name == "model_config.yaml")
        if (member := next(configs, None)) and (content := archive.extractfile(member)):
            config = content.read().decode(errors="replace")
            codes = [] if CANARY_TOKEN in config else TAG.findall(config)
            return tuple(dict.fromkeys(filter(None, map(tag_language, codes))))
    return ()
