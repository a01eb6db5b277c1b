"""Prompts, laid out exactly as in the model's training data."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from tokenizers import Tokenizer

from speechkit.core.errors import SetupError
from speechkit.core.option_values import ClonedVoice
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.profile import PLAIN, PromptLayout, shipped


class TextEncoder:
    """The model's tokenizer. Its added tokens count only where they are allowed by name, so that
    typed control tokens stay text."""

    def __init__(self, model_folder: Path, vocabulary_size: int = ids.SPEECH_IDS.stop) -> None:
        path = model_folder / "tokenizer.json"
        if not path.is_file():
            raise SetupError(f"The Orpheus model in {model_folder} has no tokenizer.json.")
        spec = json.loads(path.read_bytes())
        self.vocabulary_size = vocabulary_size
        self.added_tokens: dict[str, int] = {
            token["content"]: token["id"]
            for token in spec.get("added_tokens") or ()
            if token["id"] < vocabulary_size and not ids.is_control_token(token["content"])
        }
        spec.update(added_tokens=[], post_processor=None, truncation=None, padding=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(spec))

    def __call__(
        self, text: str, label: str = "", allowed: Collection[str] = ()
    ) -> tuple[int, ...]:
        """The label, which may itself be an added token, and then the text."""
        # As in the tokenizer, the pieces between added tokens are encoded each by itself.
        tokens = sorted(self.added_tokens.keys() & allowed, key=len, reverse=True)
        pieces = re.split(f"({'|'.join(map(re.escape, tokens))})", text) if tokens else [text]
        if (token := label.rstrip()) in self.added_tokens:
            pieces[:1] = "", token, label[len(token) :] + pieces[0]
        else:
            pieces[0] = label + pieces[0]
        encoded: list[int] = []
        for index, piece in enumerate(pieces):
            if index % 2:
                encoded.append(self.added_tokens[piece])
            else:
                encoded += self._tokenizer.encode(piece, add_special_tokens=False).ids
        return tuple(encoded)


def label(layout: PromptLayout, voice: str | None, language: str | None) -> str:
    """What stands before the text."""
    if voice and language:
        return layout.translation_label.format(voice=voice, language=language)
    if language:
        return layout.language_label.format(language=language)
    return layout.voice_label.format(voice=voice) if voice else ""


def build_prompt(
    text_ids: Sequence[int], voice: ClonedVoice | None, layout: PromptLayout | None = None
) -> list[int]:
    """The ids of a prompt, by default in Orpheus's own layout."""
    layout = layout or shipped(PLAIN).prompt

    def turn(text: Sequence[int], speech: Sequence[int] = ()) -> list[int]:
        return [*layout.before_text, *text, *layout.after_text, *layout.before_speech, *speech]

    prompt = [*layout.start]
    if voice is not None and voice.method == "m2":
        (pair,) = voice.pairs
        return prompt + turn([*pair.text_ids, *text_ids], pair.audio_codes)
    for pair in voice.pairs if voice else ():
        prompt += [*turn(pair.text_ids, pair.audio_codes), *layout.after_speech]
    return prompt + turn(text_ids)


def voice_length(prompt: Sequence[int]) -> int:
    """How many of its first ids are a cloned voice's whole turns, which its other prompts share."""
    return _end_of_last(ids.END_OF_AI, prompt)


def speech_start(prompt: Sequence[int]) -> int:
    """Where the audio tokens of its last turn begin."""
    return _end_of_last(ids.START_OF_SPEECH, prompt)


def _end_of_last(token: int, prompt: Sequence[int]) -> int:
    return len(prompt) - prompt[::-1].index(token) if token in prompt else 0
