"""Tells when a recording plainly does not say the text that came with it."""

import hashlib
from collections import OrderedDict
from itertools import product

from rapidfuzz.distance import Levenshtein

from speechkit.audio.resample import resample
from speechkit.core.errors import SpeechKitError
from speechkit.core.lease import Lease
from speechkit.core.options import TranscribeOptions
from speechkit.core.settings import Settings
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE, Transcript
from speechkit.text.languages import language_name, written_language
from speechkit.text.recommended import recognizer_advice
from speechkit.text.scoring import comparable_words
from speechkit.text.spoken.normalizer import Normalizer
from speechkit.transcribe.transcriber import Transcriber, load_transcriber

LEAST_CERTAINTY = 0.5
MOST_WRONG_LETTERS = 0.4
"""This is a share of the longer text. docs/speaking.md has the measurement."""
LONGEST_COMPARED = 2000
"""Nobody says more characters in a recording to clone."""
CACHED_VERDICTS = 256


def doubt_about(heard: Transcript, transcriber: Transcriber) -> str | None:
    """Why these words cannot be relied on, if they cannot."""
    if not heard.text:
        return " ".join(["No words could be made out in it.", *heard.warnings])
    if not transcriber.trusts(heard.language):
        language = language_name(heard.language) if heard.language else "an unknown language"
        advice = recognizer_advice(heard.language, is_guess=True)
        return f"It sounds like {language}, which the recognizer is not trusted with. {advice}"
    if any(segment.is_unreliable for segment in heard.segments):
        return f"Some of it is in a language that was not understood. {recognizer_advice()}"
    certainties = [heard.language_probability, heard.confidence]
    if heard.warnings or any(c is not None and c < LEAST_CERTAINTY for c in certainties):
        return "The recognizer is not sure enough of its words."
    return None


def wrong_share(text: str, heard: str, language: str | None) -> float:
    """The share of letters that differ, with figures as written or as read, whichever fits."""

    def readings(written: str) -> set[str]:
        written = written[:LONGEST_COMPARED]
        forms = (written, Normalizer()(written, language).spoken)
        return {"".join(comparable_words(form, language)) for form in forms}

    pairs = product(readings(text), readings(heard))
    return min(Levenshtein.normalized_distance(*pair) for pair in pairs)


class TranscriptCheck:
    """Keeps its verdicts, since callers send one recording with every request."""

    def __init__(self, settings: Settings, lease: Lease) -> None:
        self._settings = settings
        self._lease = lease
        self._verdicts: OrderedDict[tuple[bytes, str, str | None], str | None] = OrderedDict()

    async def heard_instead(
        self, text: str, samples: Samples, rate: int, language: str | None = None
    ) -> str | None:
        """What the recording says. None if the text fits, or no recognizer can be trusted.

        Without a `language`, it is told from the text's letters or from the sound.
        """
        key = (hashlib.sha256(samples.tobytes()).digest(), text, language)
        if key not in self._verdicts:
            try:
                self._verdicts[key] = await self._judge(text, samples, rate, language)
            except SpeechKitError:  # Cloning with a transcript needs no recognizer.
                return None
        self._verdicts.move_to_end(key)
        if len(self._verdicts) > CACHED_VERDICTS:
            self._verdicts.popitem(last=False)
        return self._verdicts[key]

    async def _judge(self, text: str, samples: Samples, rate: int, given: str | None) -> str | None:
        language = given or written_language(text[:LONGEST_COMPARED])
        with self._lease() as models:
            transcriber = await load_transcriber(
                models, self._settings, TranscribeOptions(language)
            )
            if language is not None and not transcriber.trusts(language):
                return None
            audio = resample(samples, rate, RECOGNITION_RATE)
            # An accent can mislead detection, so the text's own language is tried first.
            for assumed in dict.fromkeys((language, given)):
                heard = await transcriber.transcribe(audio, TranscribeOptions(assumed))
                if not doubt_about(heard, transcriber):
                    break
            else:
                return None
        is_other = wrong_share(text, heard.text, heard.language) > MOST_WRONG_LETTERS
        return heard.text.strip() if is_other else None
