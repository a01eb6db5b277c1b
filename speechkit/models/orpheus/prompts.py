"""Prompts, laid out exactly as in the model's training data."""

import json
from collections.abc import Sequence
from pathlib import Path

from tokenizers import Tokenizer

from speechkit.core.cloning import ClonedVoice
from speechkit.core.errors import SetupError
from speechkit.models.orpheus import vocabulary as ids

OPEN_SPEECH = (ids.START_OF_AI, ids.START_OF_SPEECH)
CLOSE_SPEECH = (ids.END_OF_SPEECH, ids.END_OF_AI)


class TextEncoder:
    """The model's tokenizer without its added tokens, so that typed control tokens stay text."""

    def __init__(self, model_folder: Path) -> None:
        path = model_folder / "tokenizer.json"
        if not path.is_file():
            raise SetupError(f"The Orpheus model in {model_folder} has no tokenizer.json.")
        spec = json.loads(path.read_bytes())
        spec.update(added_tokens=[], post_processor=None, truncation=None, padding=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(spec))

    def __call__(self, text: str) -> tuple[int, ...]:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False).ids)


def label_text(text: str, speaker: str | None, language: str | None) -> str:
    """`speaker - Language: text`, less what is not given."""
    label = " - ".join(filter(None, (speaker, language)))
    return f"{label}: {text.strip()}" if label else text.strip()


def build_prompt(text_ids: Sequence[int], voice: ClonedVoice | None) -> list[int]:
    if voice is not None and voice.method == "m2":
        (pair,) = voice.pairs
        return [*_human_turn([*pair.text_ids, *text_ids]), *OPEN_SPEECH, *pair.audio_codes]
    prompt: list[int] = []
    for pair in voice.pairs if voice else ():
        prompt += [*_human_turn(pair.text_ids), *OPEN_SPEECH, *pair.audio_codes, *CLOSE_SPEECH]
    return [*prompt, *_human_turn(text_ids), *OPEN_SPEECH]


def voice_length(prompt: Sequence[int]) -> int:
    """How many of its first ids are a cloned voice's whole turns, which its other prompts share."""
    return _end_of_last(ids.END_OF_AI, prompt)


def speech_start(prompt: Sequence[int]) -> int:
    """Where the audio tokens of its last turn begin."""
    return _end_of_last(ids.START_OF_SPEECH, prompt)


def _end_of_last(token: int, prompt: Sequence[int]) -> int:
    return len(prompt) - prompt[::-1].index(token) if token in prompt else 0


def _human_turn(text_ids: Sequence[int]) -> list[int]:
    return [ids.START_OF_HUMAN, ids.BEGIN_OF_TEXT, *text_ids, ids.END_OF_TEXT, ids.END_OF_HUMAN]
