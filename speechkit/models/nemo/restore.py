"""Restores a model from a .nemo file."""

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from speechkit.core.errors import SetupError, describe

DECODING_LOSSES = ("tdt", "multiblank")
"""These losses' settings also tell the decoder how far to skip, so they must stay."""


def import_models() -> Any:
    """NeMo's speech recognition models, without its logs, some of which go to stdout."""
    logging.getLogger("nemo_logger").disabled = True
    # Its telemetry has no exporter, so sends nothing, and warns about that.
    logging.getLogger("nv_one_logger").setLevel(logging.ERROR)
    from nemo.collections.asr import models
    from nemo.utils import logging as nemo_logging

    nemo_logging.captureWarnings(False)  # It takes over the whole process's warnings.
    return models


def restore(file: Path, kinds: Collection[str], refusal: str) -> Any:
    """Loads the model on the CPU. One whose class is not in `kinds` is refused with `refusal`."""
    models = import_models()
    config = models.ASRModel.restore_from(str(file), return_config=True)
    kind = config.get("target", "model of no stated kind").rpartition(".")[2]
    if kind not in kinds:
        raise SetupError(f"{file} holds a NeMo {kind}. {refusal}")
    # NeMo builds the training loss too, and some need a library that we lack, as SBPN's needs k2.
    loss = (config.get("loss") or {}).get("loss_name")
    if is_replaced := bool(loss and not loss.startswith(DECODING_LOSSES)):
        config.loss = {"loss_name": "default"}
    return getattr(models, kind).restore_from(
        str(file), config if is_replaced else None, map_location=torch.device("cpu")
    )


@contextmanager
def load_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(f"Cannot load {file} as a NeMo model: {describe(error)}") from error
