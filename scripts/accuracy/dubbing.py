"""How near a dubbed line starts to its original: `python -m scripts.accuracy.dubbing CORPUS`.

Clips of one language are trimmed and joined into one turn, so where each starts is known. No change
of speaker helps to find those places.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from scripts.test_data.corpus import read_clips, trimmed
from scripts.test_data.videos import in_turn
from speechkit import SpeechKit
from speechkit.audio.levels import FRAME_SECONDS, levels_db
from speechkit.audio.resample import resample
from speechkit.core.options import TranscribeOptions, WordTimesUse
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE
from speechkit.dub.result import ON_TIME_SECONDS
from speechkit.transcribe.sentences import sentences

PAUSES = (0.1, 0.3, 0.8)
TIMED = TranscribeOptions(word_times=True, word_times_use=WordTimesUse.SENTENCES)
WAYS = {
    "Transcribed, with word times": TIMED,
    "Transcribed, without": TranscribeOptions(),
    "Translated, with word times": replace(TIMED, translate=True),
    "Translated, without": TranscribeOptions(translate=True),
}


def onset(clip: Samples) -> float:
    """Where it first comes within 20 dB of its loudest, so that our VAD does not mark itself."""
    levels = levels_db(clip, RECOGNITION_RATE)
    return float((levels > levels.max() - 20).argmax()) * FRAME_SECONDS


def corpus_turns(folder: Path, languages: list[str]) -> list[tuple[str, list[Samples]]]:
    clips = read_clips(folder)
    return [(code, [trimmed(c.samples) for c in clips if c.language == code]) for code in languages]


def piper_turns(kit: SpeechKit) -> list[tuple[str, list[Samples]]]:
    """Three short sentences each, which Whisper gives as one segment."""
    # The first 30 served to choose SLACK_SHARE.
    texts = (
        (Path(__file__).parents[1] / "test_data/sentences.txt").read_text("utf-8").splitlines()[30:]
    )
    speech = (kit.speak(text) for text in texts)
    clips = [trimmed(resample(s.samples, s.sample_rate, RECOGNITION_RATE)) for s in speech]
    return [("en", clips[first : first + 3]) for first in range(0, len(clips), 3)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="?", help="With none, Piper speaks.")
    parser.add_argument("--languages", default="es,fr")
    parser.add_argument("--show", action="store_true", help="Print each start that was missed.")
    arguments = parser.parse_args()
    print(
        "| Way | Starts | On time | Within a line | Off by 0.25 to 1.5 s |\n|---|---|---|---|---|"
    )
    with SpeechKit() as kit:
        codes = arguments.languages.split(",")
        turns = corpus_turns(arguments.corpus, codes) if arguments.corpus else piper_turns(kit)
        for way, options in WAYS.items():
            errors = []
            for (language, own), pause in ((turn, p) for turn in turns for p in PAUSES):
                if options.translate and language == "en":
                    continue
                audio, starts = in_turn(own, RECOGNITION_RATE, [pause] * (len(own) + 1))
                asked = replace(options, language=language)
                heard = kit.bridge.call(kit.runtime.transcription.transcribe(audio, asked))
                lines = sentences(heard.segments, heard.speech)
                for start in np.add(starts, list(map(onset, own))):
                    errors.append(min(abs(line.start - start) for line in lines))
                    if arguments.show and errors[-1] > ON_TIME_SECONDS:
                        near = [line for line in lines if line.start - 2 < start < line.end + 2]
                        print(f"{start:.2f}", [(round(n.start, 2), n.text) for n in near])
            if not errors:
                continue
            counts = np.histogram(errors, [0, ON_TIME_SECONDS, 1.5, np.inf])[0]
            print(
                f"| {way} | {len(errors)} | {counts[0]} | {counts[2]} | {counts[1]} |", flush=True
            )


if __name__ == "__main__":
    main()
