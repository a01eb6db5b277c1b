"""Looks architectures up in vLLM's registry."""

from collections.abc import Sequence
from typing import Any

from speechkit.core.errors import SetupError, describe
from speechkit.models.vllm.engine import prepare_environment
from speechkit.models.vllm_asr.architectures import RENAMED


def transcribing_class(architectures: Sequence[str]) -> Any:
    """The first one's class that transcribes, or None."""
    prepare_environment()
    try:
        from vllm.model_executor.models import ModelRegistry, supports_transcription
        from vllm.plugins import load_general_plugins

        load_general_plugins()
        known = ModelRegistry.models
        rows = (known.get(name) or known.get(RENAMED.get(name)) for name in architectures)
        classes = (row.load_model_cls() for row in rows if row is not None)
        # A forced aligner inherits the interface, and writes nothing.
        writers = (each for each in classes if not getattr(each, "is_pooling_model", False))
        return next(filter(supports_transcription, writers), None)
    except Exception as error:  # Some import a library that vLLM does not install.
        names = ", ".join(architectures)
        raise SetupError(f"vLLM could not load its code for {names}: {describe(error)}") from error
