"""How well `semantic_vad` tells a pause from the end of a turn, on people's speech.

    python -m scripts.accuracy.turn_endings CORPUS [--turn-model FILE]

Each clip is heard whole, and with 0.9 s of its own room tone put between two words of a sentence:
at places drawn at random, and where the speaker drew breath. The places come from Whisper's word
times. A clip that the corpus ends with a comma or in mid-sentence does not count as whole.
"""

import argparse
import random
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from scripts.accuracy.thresholds import add_set_flag, changed
from scripts.harness.realtime_call import STOPPED, call, reconfigure
from scripts.test_data.corpus import Clip, read_clips
from speechkit import SpeechKit
from speechkit.audio.vad import FRAME, VoiceDetector
from speechkit.core.options import TranscribeOptions
from speechkit.core.speech import Samples
from speechkit.core.thresholds import TurnEndThresholds
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.core.transcript import Word
from speechkit.server.run import in_background
from speechkit.transcribe.live.turn_detector import MAX_GAIN

PAUSE_SECONDS = 0.9
BREATH_SECONDS = 0.15
FADE = RATE // 100
KINDS = ("server_vad", "semantic_vad")


def room_tone(samples: Samples, seconds: float) -> Samples:
    tenths = samples[: len(samples) // (RATE // 10) * (RATE // 10)].reshape(-1, RATE // 10)
    quietest = tenths[tenths.std(axis=1).argmin()]
    return np.resize(np.concatenate([quietest, quietest[::-1]]), round(seconds * RATE))


def has_room_tone(samples: Samples) -> bool:
    """In a tightly cut clip even the quietest moment is speech."""
    audio = np.concatenate([samples, room_tone(samples, 2)])
    return not VoiceDetector(max_gain=MAX_GAIN).push(audio)[-RATE // FRAME :].any()


def stops(url: str, kind: str, audio: Samples) -> list[float]:
    session = {"type": "transcription", "turn_detection": {"type": kind}}
    events = (event for _, event in call(url, audio, RATE, session, until=None))
    return [event["audio_end_ms"] / 1000 for event in events if event["type"] == STOPPED]


def cut_points(
    words: list[Word], count: int, draw: random.Random
) -> Iterator[tuple[str, Word, Word]]:
    inner = [(a, b) for a, b in pairwise(words[2:-1]) if a.text[-1] not in ".?!؟"]
    for a, b in draw.sample(inner, min(count, len(inner))):
        yield "anywhere", a, b
    if breaths := [(a, b) for a, b in inner if b.start - a.end > BREATH_SECONDS]:
        yield "at a breath", *draw.choice(breaths)


def is_held(url: str, kind: str, samples: Samples, before: Word, after: Word) -> bool:
    opening = samples[: round(before.end * RATE)].copy()
    opening[-FADE:] *= np.linspace(1, 0, FADE, dtype=np.float32)
    rest = samples[round(after.start * RATE) :][: RATE // 2]
    audio = np.concatenate([opening, room_tone(samples, PAUSE_SECONDS), rest])
    return not any(at > before.end for at in stops(url, kind, audio))


def silence_needed(url: str, kind: str, samples: Samples) -> float:
    audio = np.concatenate([samples, room_tone(samples, 4)])
    end = (np.flatnonzero(VoiceDetector(max_gain=MAX_GAIN).push(audio))[-1] + 1) * FRAME / RATE
    return float(stops(url, kind, audio)[-1] - end)


def is_finished(clip: Clip) -> bool:
    """A corpus with no punctuation is taken at its word."""
    return clip.text.rstrip()[-1] in ".?!" or "," not in clip.text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--turn-model")
    parser.add_argument("--cuts", type=int, default=2, help="for each clip")
    parser.add_argument("--languages", help="with commas")
    add_set_flag(parser, TurnEndThresholds)
    given, draw = parser.parse_args(), random.Random(0)
    held, needed = defaultdict(list), defaultdict(list)
    with (
        SpeechKit(tts_engine="none", turn_model=given.turn_model) as kit,
        in_background(kit) as url,
    ):
        kit.warm_up()
        model = kit.bridge.call(kit.runtime.catalog.turn_model())
        model.thresholds = changed(model.thresholds, given)
        reconfigure(kit, partial_transcripts=False)
        for clip in read_clips(*given.corpora):
            if given.languages and clip.language not in given.languages.split(","):
                continue
            if not has_room_tone(clip.samples):
                print(f"Left out, for it has no silence to copy: {clip.text}")
                continue
            timed = kit.runtime.transcription.transcribe(
                clip.samples, TranscribeOptions(word_times=True)
            )
            for where, before, after in cut_points(kit.bridge.call(timed).words, given.cuts, draw):
                for kind in KINDS:
                    held[where, kind].append(is_held(url, kind, clip.samples, before, after))
            for kind in KINDS if is_finished(clip) else ():
                needed[kind].append(silence_needed(url, kind, clip.samples))
    for (where, kind), outcomes in held.items():
        print(f"{kind} outlasts {np.mean(outcomes):.0%} of {len(outcomes)} pauses {where}.")
    for kind, seconds in needed.items():
        in_time = np.mean(np.array(seconds) <= np.array(needed[KINDS[0]]) + 0.001)
        print(
            f"{kind} ends {len(seconds)} whole clips after a median of {np.median(seconds):.2f} s "
            f"and a mean of {np.mean(seconds):.2f} s; {in_time:.0%} no later than {KINDS[0]}."
        )


if __name__ == "__main__":
    main()
