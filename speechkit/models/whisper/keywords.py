"""Keywords for Whisper, which has only a prompt, and at times writes its prompt for any sound."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from rapidfuzz import fuzz

from speechkit.core.options import TranscribeOptions
from speechkit.core.transcript import Recognition
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.text.keywords import bare_letters, check_keywords, texts_agree

MOST_TOKENS = 100
"""The keywords' budget. From a longer list, a window gets those most like its words."""
TRIES = 2


async def with_keywords(
    decode: Callable[[TranscribeOptions], Awaitable[Recognition]],
    options: TranscribeOptions,
    vocabulary: Vocabulary,
) -> Recognition:
    """The window is decoded without them first, and that text says where they may stand."""
    plain_options = replace(options, keywords=())
    plain = await decode(plain_options)
    keywords = _likeliest(options.keywords, plain.text, vocabulary) if plain.segments else []
    for _ in range(TRIES):
        if not keywords:
            break
        prompt = f"{(options.prompt or '').strip()} {', '.join(keywords)}."
        biased = await decode(replace(plain_options, prompt=prompt))
        said, unsaid = check_keywords(keywords, plain.text, biased.text)
        if not unsaid and not biased.truncated and texts_agree(plain.text, biased.text):
            is_better = any(biased.text.count(each) != plain.text.count(each) for each in keywords)
            return replace(biased, warnings=plain.warnings) if said or is_better else plain
        fewer = [each for each in keywords if each in said or (not said and each not in unsaid)]
        keywords = fewer if fewer != keywords else []
    return plain


def _likeliest(keywords: Sequence[str], text: str, vocabulary: Vocabulary) -> list[str]:
    """Returns as many keywords as fit, with the likeliest last, where the prompt counts most."""
    letters, room = bare_letters(text), MOST_TOKENS
    chosen: list[str] = []
    for keyword in sorted(
        keywords, key=lambda each: -fuzz.partial_ratio(bare_letters(each), letters)
    ):
        if (room := room - len(vocabulary.encode(f" {keyword},"))) < 0 and chosen:
            break
        chosen.append(keyword)
    return chosen[::-1]
