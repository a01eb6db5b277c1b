"""English word error rates of our Whisper engines, beside transformers' on the same checkpoint.

    python -m scripts.accuracy.wer CORPUS [--model ID] [--engine NAME]... [--hours 1]

CORPUS holds clips and a manifest.jsonl with `file`, `text` and `language`. The exit status is 1
if an engine is over 1 point behind, or loses over 1.5 points when the clips are one long file.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scripts.test_data.corpus import joined, read_clips
from speechkit import SpeechKit
from speechkit.audio.resample import resample
from speechkit.audio.write.encode import encode
from speechkit.audio.write.file_writer import AudioFileWriter
from speechkit.core.speech import Samples
from speechkit.core.transcript import RECOGNITION_RATE as RATE
from speechkit.text.scoring import word_error_rate

GAPS_SECONDS = (0.0, 0.5)


def read_corpus(folder: Path) -> tuple[list[Samples], list[str]]:
    """The English clips at 16 kHz, and their texts."""
    clips = [clip for clip in read_clips(folder) if clip.language == "en"]
    return [clip.samples for clip in clips], [clip.text for clip in clips]


def percent(references: list[str], hypotheses: list[str]) -> float:
    return 100 * word_error_rate(references, hypotheses, "en")


def transformers_texts(model: str, clips: list[Samples]) -> list[str]:
    from transformers import WhisperForConditionalGeneration, WhisperProcessor

    processor = WhisperProcessor.from_pretrained(model)
    whisper = WhisperForConditionalGeneration.from_pretrained(model, dtype="float32")
    texts = []
    for clip in clips:
        features = processor(clip, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = whisper.generate(features, language="en", task="transcribe")
        texts.append(processor.decode(tokens[0], skip_special_tokens=True))
    return texts


def drift_seconds(kit: SpeechKit, clip: Samples, hours: float) -> float:
    """The worst error in the start of a clip that recurs each minute of a 44.1 kHz file."""
    rate = 44_100
    minute = np.zeros(60 * rate + 1234, np.float32)  # Not a whole number of frames.
    sound = resample(clip, RATE, rate)
    minute[rate : rate + len(sound)] = sound
    count = round(60 * hours)
    with TemporaryDirectory() as folder:
        with AudioFileWriter(path := Path(folder, "long.flac"), rate) as writer:
            for _ in range(count):
                writer.write(minute)
        segments = kit.transcribe(path, language="en").segments
    period = len(minute) / rate
    starts = [min(s.start for s in segments if s.start // period == n) for n in range(count)]
    return max(abs(start - n * period - starts[0]) for n, start in enumerate(starts))


def measure(kit: SpeechKit, clips: list[Samples], texts: list[str]) -> tuple[float, list[float]]:
    """The WER of the clips alone, and joined with each gap."""

    def transcribe(samples: Samples) -> str:
        return kit.transcribe(encode(samples, RATE, "wav"), language="en").text

    with ThreadPoolExecutor(8) as pool:
        alone = percent(texts, list(pool.map(transcribe, clips)))
    return alone, [
        percent([" ".join(texts)], [transcribe(joined(clips, gap))]) for gap in GAPS_SECONDS
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--engine", action="append")
    parser.add_argument("--hours", type=float, default=1, help="of the drift check; 0 skips it")
    arguments = parser.parse_args()
    clips, texts = read_corpus(arguments.corpus)
    baseline = percent(texts, transformers_texts(arguments.model, clips))
    print(f"{len(clips)} clips, {sum(len(text.split()) for text in texts)} words")
    print(f"transformers: {baseline:.1f}")
    holds = True
    for engine in arguments.engine or ["ctranslate2", "vllm"]:
        with SpeechKit(asr_model=arguments.model, asr_engine=engine) as kit:
            alone, long = measure(kit, clips, texts)
            print(f"{engine}: {alone:.1f} alone; joined", *(f"{wer:.1f}" for wer in long))
            if arguments.hours:
                print(f"{engine}: drift {drift_seconds(kit, clips[0], arguments.hours):.3f} s")
        holds &= alone <= baseline + 1 and max(long) <= alone + 1.5
    raise SystemExit(not holds)


if __name__ == "__main__":
    main()
