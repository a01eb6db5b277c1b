"""Timed speech as JSON or as subtitles."""

import json
from collections.abc import Sequence
from typing import Any

from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import CAPTION_FORMATS
from speechkit.core.transcript import Segment
from speechkit.formats.subtitles import make_cues, to_srt, to_vtt
from speechkit.formats.transcripts import times_json, word_json


def captions_json(sentences: Sequence[Segment]) -> dict[str, Any]:
    return {
        "granularity": "word" if all(sentence.words for sentence in sentences) else "sentence",
        "sentences": [{"text": each.text.strip(), **times_json(each)} for each in sentences],
        "words": [word_json(word) for sentence in sentences for word in sentence.words],
    }


def render_captions(sentences: Sequence[Segment], format: str) -> str:
    if format not in CAPTION_FORMATS:
        raise InvalidRequestError(f"Captions can be {', '.join(CAPTION_FORMATS)}.", param="format")
    if format == "json":
        return json.dumps(captions_json(sentences), ensure_ascii=False) + "\n"
    return (to_srt if format == "srt" else to_vtt)(make_cues(sentences))
