"""A recognizer's error rates in several languages, each given, and what it warns of.

    python -m scripts.accuracy.model CORPUS... --model ID [--engine NAME] [--languages en,yo,sw]

Each CORPUS holds clips and a manifest.jsonl with `file`, `text` and `language`. A language's clips
are joined with 0.5 s between them, which spares a large model on a CPU most of its windows.
"""

import argparse
import unicodedata
from pathlib import Path

import jiwer
import regex

from scripts.test_data.corpus import joined, read_clips
from speechkit import SpeechKit
from speechkit.audio.write.encode import encode
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.text.scoring import comparable_words, word_error_rate


def bare_letters(text: str, language: str) -> str:
    words = " ".join(comparable_words(text, language))
    return regex.sub(r"\p{M}", "", unicodedata.normalize("NFD", words))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, nargs="+")
    parser.add_argument("--model", required=True)
    parser.add_argument("--engine", default="ctranslate2")
    parser.add_argument("--languages", default="en,yo,sw")
    given = parser.parse_args()
    clips = read_clips(*given.corpus)
    with SpeechKit(asr_model=given.model, asr_engine=given.engine) as kit:
        for language in given.languages.split(","):
            own = [clip for clip in clips if clip.language == language]
            audio = encode(joined([clip.samples for clip in own], 0.5), RATE, "wav")
            heard = kit.transcribe(audio, language=language)
            said = " ".join(clip.text for clip in own)
            words = word_error_rate([said], [heard.text], language)
            letters = jiwer.cer(bare_letters(said, language), bare_letters(heard.text, language))
            print(
                f"{language}, {len(said.split())} words: WER {words:.1%}, and {letters:.1%} of "
                f"letters without their marks. Warnings: {heard.warnings}\n  {heard.text}",
                flush=True,
            )


if __name__ == "__main__":
    main()
