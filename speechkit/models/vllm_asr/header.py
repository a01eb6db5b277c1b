"""The language that a model names before its words, as in `language English<asr_text>`."""

import re
from collections.abc import Mapping, Sequence

from speechkit.core.transcript import LanguageProbs, TokenLogprob
from speechkit.models.vllm.logprobs import language_shares

HEADER = re.compile(r"\s*language +([^<,\n]+)")
HEADER_TOKENS = 6
"""This many tokens hold the header with the longest name."""


def header_probs(
    written: Sequence[TokenLogprob],
    choices: Sequence[Sequence[TokenLogprob]],
    names: Mapping[str, str],
) -> LanguageProbs:
    """Returns the languages' probabilities, from the `choices` of token where the name begins.

    There are none if it named no language, as it does for audio with no speech.
    """
    whole = _name(b"".join(token.data for token in written))
    if (chosen := _code(whole, names)) is None:
        return {}
    before = b""
    for token, others in zip(written, choices, strict=True):
        if _name(before + token.data):
            codes = (chosen if t == token else _code(_name(before + t.data), names) for t in others)
            return language_shares((c, t.logprob) for c, t in zip(codes, others, strict=True) if c)
        before += token.data
    return {}


def likeliest(probs: LanguageProbs) -> str | None:
    return max(probs, key=probs.__getitem__, default=None)


def _name(data: bytes) -> str:
    header = HEADER.match(data.decode(errors="replace"))
    return header[1].strip().lower() if header else ""


def _code(name: str, names: Mapping[str, str]) -> str | None:
    """Returns the code of the language with this name, or of the only one that begins so."""
    codes = [code for code in names if names[code].lower() == name]
    codes = codes or [code for code in names if name and names[code].lower().startswith(name)]
    return codes[0] if len(codes) == 1 else None
