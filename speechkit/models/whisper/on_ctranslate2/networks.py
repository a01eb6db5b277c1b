"""Whisper's encoder and decoder, with as many threads as the other worker leaves cores for."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import ctranslate2
import numpy as np
from numpy.typing import NDArray

from speechkit.models.whisper.on_ctranslate2.encoder import Encoder

WORKERS = 2
MOST_THREADS = 8
MOST_COPIED_BYTES = 128 * 2**20
"""Whisper base's weights fit in this."""


class Networks:
    """A lone job gets every core. Two that each take them all lose a tenth in waiting.

    Both libraries fix their threads on loading, so a small model is loaded again with fewer.
    """

    def __init__(self, folder: Path, cores: int) -> None:
        self._folder, self._cores = folder, cores
        threads = min(cores, MOST_THREADS)
        self._alone = self._load(threads, threads)
        is_small = (folder / "model.bin").stat().st_size <= MOST_COPIED_BYTES
        self._may_share = is_small and WORKERS <= cores <= MOST_THREADS
        self._working: set[int] = set()

    @contextmanager
    def working(self) -> Iterator[None]:
        self._working.add(worker := threading.get_ident())
        try:
            yield
        finally:
            self._working.remove(worker)

    def encode(self, mel: NDArray[np.float32]) -> NDArray[np.float32]:
        return self._fitting()[0].encode(mel)

    @property
    def decoder(self) -> Any:
        return self._fitting()[1]

    def _fitting(self) -> tuple[Encoder, Any]:
        return self._sharing if self._may_share and len(self._working) > 1 else self._alone

    @cached_property
    def _sharing(self) -> tuple[Encoder, Any]:
        if not self._folder.is_dir():  # The user has emptied the cache.
            return self._alone
        # The workers share the encoder's pool, and each adds its own thread to it.
        return self._load(self._cores - WORKERS + 1, self._cores // WORKERS)

    def _load(self, encoder_threads: int, decoder_threads: int) -> tuple[Encoder, Any]:
        return Encoder(self._folder, encoder_threads), ctranslate2.models.Whisper(
            str(self._folder),
            compute_type="int8",
            inter_threads=WORKERS,
            intra_threads=decoder_threads,
        )
