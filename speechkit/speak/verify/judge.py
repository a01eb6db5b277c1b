"""Judges one part of generated speech, by its sound and, where there is one, by its transcript."""

from speechkit.audio.mel import HOP_SECONDS
from speechkit.core.speech import Check, PartResult, Samples
from speechkit.core.transcript import Transcript
from speechkit.speak.verify.flaws import find_dropout, find_loop, is_sounding, pauses
from speechkit.speak.verify.mismatch import compare
from speechkit.text.length import EMOTION_TAG, is_speakable, spoken_length

FASTEST_CHARACTERS_PER_SECOND = 35
SLOWEST_CHARACTERS_PER_SECOND = 7
"""Both count only the time in which there is sound."""
SLACK_SECONDS = 1.0
TRANSLATION_FACTOR = 2
LONGEST_PAUSE_SECONDS = 1.5
SOUND_CHECKS = 3


def check_speech(
    text: str, audio: Samples, result: PartResult, heard: Transcript | None, is_translated: bool
) -> Check:
    """`audio` is at RECOGNITION_RATE."""
    faults = _sound_faults(text, audio, result, is_translated) if is_speakable(text) else []
    sound_score = 1 - len(faults) / SOUND_CHECKS
    if heard is None:
        return Check("sound", sound_score, tuple(faults))
    mismatch = compare(text, heard.text, heard.language)
    slips = mismatch.slips
    if EMOTION_TAG.search(text):  # A laugh may be written down as "ha ha".
        slips = tuple(slip for slip in slips if not _is_a_noise(slip))
    return Check("words", mismatch.score * sound_score, (*slips, *faults), heard.text)


def _is_a_noise(slip: str) -> bool:
    verb, _, words = slip.partition(" ")
    return verb == "added" and set(words) <= set("aehmouw' ")


def _sound_faults(text: str, audio: Samples, result: PartResult, is_translated: bool) -> list[str]:
    sounding = is_sounding(audio)
    seconds, length = float(sounding.sum()) * HOP_SECONDS, spoken_length(text)
    leeway = TRANSLATION_FACTOR if is_translated else 1
    faults = []
    if result.ending != "stop":
        faults.append("did not end by itself")
    elif seconds < length / FASTEST_CHARACTERS_PER_SECOND / leeway:
        faults.append("is too short for its text")
    elif seconds > length / SLOWEST_CHARACTERS_PER_SECOND * leeway + SLACK_SECONDS:
        faults.append("is too long for its text")
    if (at := find_loop(audio)) is not None:
        faults.append(f"repeats itself at {at:.1f} s")
    silences = [start for start, end in pauses(sounding) if end - start > LONGEST_PAUSE_SECONDS]
    silences += filter(None, [find_dropout(audio)])
    if silences or not seconds:
        faults.append(f"falls silent at {next(iter(silences), 0):.1f} s")
    return faults
