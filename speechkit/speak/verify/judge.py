"""Judges one part of generated speech, by its sound and, where there is one, by its transcript."""

import regex

from speechkit.audio.mel import HOP_SECONDS
from speechkit.core.speech import Check, PartResult, Samples
from speechkit.core.thresholds import VerifyThresholds
from speechkit.core.transcript import Transcript
from speechkit.speak.verify.flaws import find_dropout, find_loop, is_sounding, pauses
from speechkit.speak.verify.mismatch import Misreading, as_spoken, compare
from speechkit.text import length
from speechkit.text.length import EMOTION_TAG, is_speakable, spoken_length

SOUND_CHECKS = 3

# How recognizers write what an emotion tag asks for: spelled out, or as a bracketed caption.
_NOISE = regex.compile(
    r"a*(?:h+a+)+h*|(?:h+[eiou]+){2,}h*|h(?:e+h+|ee+|oo+)|(?:ja){2,}|(?:ха)+|[哈呵嘿唉咳]"
    r"|[aeou]+h+|aw+|oo+f?|ow+|u+h*m+|m*h+m+|mm+|huh|(?:u+|a+r+)g+h+|[pw]hew|ahem"
)
_LAUGH_IF_REPEATED = ("he", "hi", "ho")
_CAPTION = regex.compile(
    r"(?i)[(\[*] ?(?:\w+ )?(?:laugh|chuckl|giggl|sigh|cough|sniffl?|groan|yawn|gasp)"
    r"(?:e?s?|ing|ter) ?[)\]*]"
)


def check_speech(
    text: str,
    audio: Samples,
    result: PartResult,
    heard: Transcript | None,
    is_translated: bool,
    limits: VerifyThresholds = VerifyThresholds(),
) -> Check:
    """The verdict on one part's speech, whose `audio` is at RECOGNITION_RATE."""
    faults = _sound_faults(text, audio, result, is_translated, limits) if is_speakable(text) else []
    if heard is None:
        return Check("sound", None, tuple(faults))
    score, misreadings = compare_words(text, heard, limits)
    score *= 1 - len(faults) / SOUND_CHECKS
    return Check("words", score, (*misreadings, *faults), heard.text)


def compare_words(
    text: str, heard: Transcript, limits: VerifyThresholds
) -> tuple[float, list[str]]:
    """The share that was heard right, and the misreadings."""
    has_tag, words = EMOTION_TAG.search(text), heard.text
    if has_tag:
        text, words = _CAPTION.sub(" ", text), _CAPTION.sub(" ", words)
    readings = dict.fromkeys((words, as_spoken(words, heard.language, text).spoken))
    mismatches = (compare(text, reading, heard.language, limits) for reading in readings)
    mismatch = min(mismatches, key=lambda each: (len(each.misreadings), -each.score))
    faults = [str(each) for each in mismatch.misreadings if not (has_tag and _is_a_noise(each))]
    return mismatch.score, faults


def _is_a_noise(misreading: Misreading) -> bool:
    words = misreading.heard.split()
    return not misreading.written and all(
        _NOISE.fullmatch(word) or (word in _LAUGH_IF_REPEATED and words.count(word) > 1)
        for word in words
    )


def _sound_faults(
    text: str, audio: Samples, result: PartResult, is_translated: bool, limits: VerifyThresholds
) -> list[str]:
    sounding = is_sounding(audio)
    seconds, size = float(sounding.sum()) * HOP_SECONDS, spoken_length(text)
    leeway = limits.translation_length_ratio if is_translated else 1
    faults = []
    if result.ending != "stop":
        faults.append("did not end by itself")
    elif seconds < size / length.MAX_CHARACTERS_PER_SECOND / leeway:
        faults.append("is too short for its text")
    elif seconds > size / length.MIN_CHARACTERS_PER_SECOND * leeway + limits.length_margin_seconds:
        faults.append("is too long for its text")
    if (at := find_loop(audio, limits)) is not None:
        faults.append(f"repeats itself at {at:.1f} s")
    silences = [start for start, end in pauses(sounding) if end - start > limits.max_pause_seconds]
    silences += filter(None, [find_dropout(audio, limits)])
    if silences or not seconds:
        faults.append(f"falls silent at {next(iter(silences), 0):.1f} s")
    return faults
