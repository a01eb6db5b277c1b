"""A transcript, or the captions of speech, as JSON, as subtitles, or as plain text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, Protocol

from speechkit.core.errors import InvalidRequestError
from speechkit.core.options import CAPTION_FORMATS
from speechkit.core.transcript import FinishReason, Segment, Transcript, Word, joined_text
from speechkit.formats.cues import make_cues
from speechkit.formats.subtitles import to_srt, to_vtt

TRANSCRIPT_FORMATS = ("text", "json", "verbose_json", "diarized_json", "srt", "vtt")
SUBTITLE_FORMATS = ("srt", "vtt")
STRUCTURE_PAUSE_SECONDS = 0.3
SEEK_STEPS_PER_SECOND = 100


class Outcome(Protocol):
    """How a task ended."""

    finish_reason: FinishReason

    @property
    def warnings(self) -> list[str]: ...


def check_transcript_format(format: str) -> None:
    if format not in TRANSCRIPT_FORMATS:
        raise InvalidRequestError(
            f"The format must be one of {', '.join(TRANSCRIPT_FORMATS)}.", param="response_format"
        )


def render(transcript: Transcript, format: str) -> str:
    check_transcript_format(format)
    if format in SUBTITLE_FORMATS:
        return (to_srt if format == "srt" else to_vtt)(make_cues(transcript.segments))
    if format == "text":
        return plain_text(transcript) + "\n"
    return _json_file(transcript_json(transcript, format), transcript)


def render_captions(
    sentences: Sequence[Segment], format: str, outcome: Outcome | None = None
) -> str:
    if format not in CAPTION_FORMATS:
        raise InvalidRequestError(f"Captions can be {', '.join(CAPTION_FORMATS)}.", param="format")
    if format == "json":
        return _json_file(captions_json(sentences), outcome)
    cues = [cue for run in _between_pauses(sentences) for cue in make_cues(run)]
    return (to_srt if format == "srt" else to_vtt)(cues)


def _json_file(body: dict[str, Any], outcome: Outcome | None) -> str:
    if outcome is not None:
        body |= {"finish_reason": outcome.finish_reason, "warnings": outcome.warnings}
    return json.dumps(body, ensure_ascii=False) + "\n"


def _between_pauses(sentences: Sequence[Segment]) -> Iterator[Sequence[Segment]]:
    """A heading or an item has no full stop, so only its pause shows where it ends."""
    first = 0
    for end, (before, after) in enumerate(pairwise(sentences), 1):
        if after.start - before.end >= STRUCTURE_PAUSE_SECONDS:
            yield sentences[first:end]
            first = end
    yield sentences[first:]


def plain_text(transcript: Transcript) -> str:
    """With speakers, a line for each turn."""
    turns = groupby(transcript.segments, key=lambda segment: segment.speaker)
    return "\n".join((f"{name}: " if name else "") + joined_text(turn) for name, turn in turns)


def transcript_json(transcript: Transcript, format: str) -> dict[str, Any]:
    """In OpenAI's shapes."""
    body: dict[str, Any] = {"text": transcript.text}
    if format == "diarized_json":
        body = {
            "task": "transcribe",
            "duration": round(transcript.duration, 3),
            "text": transcript.text,
            "languages": languages_json(transcript),
            "segments": [
                diarized_segment(*numbered) for numbered in enumerate(transcript.segments)
            ],
        }
    elif format == "verbose_json":
        body = verbose_json(transcript)
    if logprobs := logprobs_json(transcript.segments):
        body["logprobs"] = logprobs
    return body


def diarized_segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "type": "transcript.text.segment",
        "id": f"seg_{number}",
        **_times_json(segment),
        "speaker": segment.speaker,
        "text": segment.text.strip(),
        **_origin_json(segment),
    }


def languages_json(transcript: Transcript) -> list[dict[str, str]]:
    return [{"code": code} for code in transcript.languages]


def logprobs_json(segments: Iterable[Segment]) -> list[dict[str, Any]]:
    """A token that is only a part of a letter has that in `bytes` alone."""
    return [
        {"token": each.data.decode(errors="ignore"), "bytes": [*each.data], "logprob": each.logprob}
        for segment in segments
        for each in segment.logprobs
    ]


def verbose_json(transcript: Transcript) -> dict[str, Any]:
    body = {
        "text": transcript.text,
        "language": transcript.language,
        "languages": languages_json(transcript),
        "duration": round(transcript.duration, 3),
        "segments": [_segment(*numbered) for numbered in enumerate(transcript.segments)],
    }
    if words := transcript.words:
        body["words"] = list(map(_word_json, words))
    return body


def segment_with_words(number: int, segment: Segment) -> dict[str, Any]:
    return _segment(number, segment) | {"words": list(map(_word_json, segment.words))}


def captions_json(sentences: Sequence[Segment]) -> dict[str, Any]:
    return {
        "granularity": "word" if all(sentence.words for sentence in sentences) else "sentence",
        "sentences": [{"text": each.text.strip(), **_times_json(each)} for each in sentences],
        "words": [_word_json(word) for sentence in sentences for word in sentence.words],
    }


def _word_json(word: Word) -> dict[str, Any]:
    return {"word": word.text.strip(), **_times_json(word)}


def _times_json(piece: Segment | Word) -> dict[str, float]:
    return {"start": round(piece.start, 3), "end": round(piece.end, 3)}


def _segment(number: int, segment: Segment) -> dict[str, Any]:
    return {
        "id": number,
        "seek": round(segment.window_start * SEEK_STEPS_PER_SECOND),
        **_times_json(segment),
        "text": segment.text,
        "tokens": list(segment.tokens),
        "temperature": segment.temperature,
        "avg_logprob": segment.avg_logprob,
        "compression_ratio": segment.compression_ratio,
        "no_speech_prob": segment.no_speech_prob,
        **({"speaker": segment.speaker} if segment.speaker else {}),
        **_origin_json(segment),
    }


def _origin_json(segment: Segment) -> dict[str, Any]:
    channel = {} if segment.channel is None else {"channel": segment.channel}
    return {"language": segment.language, **channel}
