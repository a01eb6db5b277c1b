"""How many rare words are spelled right with keywords, and how many are written unsaid.

    python -m scripts.accuracy.keywords CORPUS [--model ID] [--count 30]

CORPUS holds clips and a manifest.jsonl with `file`, `text`, `language`, `keywords` (its rare words)
and `distractors` (rare words that it lacks). Each clip is given both, in alphabetical order.
"""

import argparse
from pathlib import Path

from scripts.test_data.corpus import read_clips
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.text.scoring import comparable_words, word_error_rate

DISTRACTORS = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--count", type=int, default=30, help="of the clips")
    given = parser.parse_args()
    clips = [clip for clip in read_clips(given.corpus) if clip.keywords][: given.count]
    with SpeechKit(asr_model=given.model) as kit:
        for is_biased in (False, True):
            texts, found, invented = [], 0, 0
            for clip in clips:
                unsaid = clip.distractors[:: len(clip.distractors) // DISTRACTORS][:DISTRACTORS]
                keywords = sorted([*clip.keywords, *unsaid]) if is_biased else []
                audio = encode(clip.samples, RATE, "wav")
                texts.append(kit.transcribe(audio, language=clip.language, keywords=keywords).text)
                words = {*comparable_words(texts[-1], clip.language)}
                found += len(words & {*clip.keywords})
                invented += len(words & {*unsaid})
            print(
                f"{'With' if is_biased else 'Without'} keywords: {found} of "
                f"{sum(len(clip.keywords) for clip in clips)} right, {invented} written unsaid; "
                f"WER {word_error_rate([clip.text for clip in clips], texts):.1%}"
            )


if __name__ == "__main__":
    main()
