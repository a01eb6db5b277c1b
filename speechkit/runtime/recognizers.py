"""Loads the recognizer and the speaker encoder that the settings ask for."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

from speechkit.core.errors import SetupError, UnsupportedError
from speechkit.core.protocols import Recognizer, SpeakerEncoder
from speechkit.core.settings import Settings
from speechkit.models import files as models
from speechkit.models.device import brief_spinning, find_device, has_gpu, require, share_cores
from speechkit.models.whisper.checkpoint import Checkpoint
from speechkit.models.whisper.vocabulary import Vocabulary
from speechkit.runtime.choice import choose_recognizer, gpu_plan

CPU_WINDOWS = 2
"""In one step of vLLM's encoder. On a CPU more would only keep the first waiting."""
TOKENIZER_FILES = ("*.json", "merges.txt")
SHORT_WINDOW_LANGUAGES = {"openai/whisper-base": ("en",)}
"""Only where scripts/measure_wer.py has shown that a shorter window costs no accuracy."""
STOCK_TOKENIZERS = {
    51_864: "openai/whisper-base.en",
    51_865: "openai/whisper-base",
    51_866: "openai/whisper-large-v3",
}


def load_recognizer(settings: Settings) -> Recognizer:
    share_cores()
    choice = choose_recognizer(settings)
    if choice.engine == "ctranslate2":
        with brief_spinning():
            from speechkit.models.whisper.on_ctranslate2.recognizer import CTranslate2Whisper

        return CTranslate2Whisper(
            whisper_checkpoint(choice.model), SHORT_WINDOW_LANGUAGES.get(choice.model, ())
        )

    require(choice.engine, choice.engine)
    plan = gpu_plan(settings, find_device()) if has_gpu() else None
    if plan and plan.recognizer_refusal:
        raise SetupError(plan.recognizer_refusal)
    if choice.engine == "nemo":
        from speechkit.models.nemo.recognizer import NemoRecognizer

        file = models.find_nemo_file(choice.model)
        is_bare_file = Path(choice.model).expanduser().is_file()
        languages = () if is_bare_file else models.card_languages(file.parent)
        return NemoRecognizer(file, "cuda" if plan else "cpu", languages or None)

    from speechkit.models.checkpoints import whisper_view
    from speechkit.models.whisper.on_vllm import VllmWhisper

    checkpoint = whisper_checkpoint(choice.model)
    view = whisper_view(checkpoint.folder)
    tokenizer = view if checkpoint.tokenizer_folder == checkpoint.folder else None
    checkpoint = replace(
        checkpoint, folder=view, tokenizer_folder=tokenizer or checkpoint.tokenizer_folder
    )
    share, windows = (plan.whisper_share, plan.whisper_windows) if plan else (None, CPU_WINDOWS)
    return VllmWhisper(checkpoint, share, settings.asr_vllm_args, windows)


def load_speaker_encoder(settings: Settings) -> SpeakerEncoder:
    share_cores()
    try:
        for module in ("torch", "scipy") if settings.speaker_model else ("resemblyzer",):
            require(module, "diarize")
    except SetupError as error:
        raise UnsupportedError(f"Telling speakers apart needs an extra. {error}") from None
    import_module("scipy.cluster.hierarchy")  # On the loop, it would hold up other requests.
    from speechkit.models.resemblyzer import Resemblyzer

    return Resemblyzer(
        Path(settings.speaker_model).expanduser() if settings.speaker_model else None
    )


def whisper_checkpoint(model: str) -> Checkpoint:
    folder = tokenizer = models.find_checkpoint(model)
    config = models.read_config(folder)
    if not any((folder / name).is_file() for name in ("tokenizer.json", "merges.txt")):
        # Trainers often save none. The size says which it was, unless tokens were added.
        if (stock := STOCK_TOKENIZERS.get(config["vocab_size"])) is None:
            raise SetupError(f"{model} has its own vocabulary, but no tokenizer files.")
        tokenizer = models.find_folder(stock, TOKENIZER_FILES)
    return Checkpoint(
        folder=folder,
        tokenizer_folder=tokenizer,
        config=config,
        generation=models.read_config(folder, "generation_config.json"),
        card_languages=models.card_languages(folder),
        vocabulary=Vocabulary(tokenizer, config["vocab_size"]),
    )
