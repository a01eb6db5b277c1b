"""How often enrollment refuses a right transcript, and how often it finds a wrong one.

    python -m scripts.accuracy.transcript_check CORPUS... [--model ID]

Each CORPUS holds clips and a manifest.jsonl with `file`, `text` and `language`.
"""

import argparse
import time
import unicodedata
from collections import Counter
from pathlib import Path
from statistics import median

from scripts.test_data.corpus import read_clips
from speechkit import SpeechKit
from speechkit.core.transcript import RECOGNITION_RATE as RATE

GROUPS = {"en": "English", "yo": "Yoruba, Swahili", "sw": "Yoruba, Swahili"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+")
    parser.add_argument("--model", default="openai/whisper-base")
    given = parser.parse_args()
    clips = [clip for clip in read_clips(*given.corpora) if len(clip.samples) <= 30 * RATE]
    tried, refused, seconds = Counter[tuple[str, str]](), Counter[tuple[str, str]](), []
    with SpeechKit(asr_model=given.model, tts_engine="none") as kit:
        kit.warm_up()
        for number, clip in enumerate(clips):
            words, others = clip.text.split(), clips[number + 1 :] + clips[:number]
            texts = {
                "right": clip.text,
                "right, without marks": _unmarked(clip.text),
                "another clip's": next(c.text for c in others if c.language == clip.language),
                "Hello world": "Hello world",
                "its first half": " ".join(words[: len(words) // 2]),
            }
            for kind, text in texts.items():
                started = time.perf_counter()
                check = kit.runtime.enroller.transcript_check.heard_instead(
                    text, clip.samples, RATE
                )
                heard = kit.bridge.call(check)
                if kind == "right":
                    seconds.append(time.perf_counter() - started)
                tried[key := (kind, GROUPS.get(clip.language, "others"))] += 1
                refused[key] += heard is not None
    for key in sorted(tried):
        print(f"{key[0]:22}{key[1]:18}{refused[key]:3} of {tried[key]} refused")
    print(f"A check took {median(seconds):.2f} s in the median.")


def _unmarked(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


if __name__ == "__main__":
    main()
