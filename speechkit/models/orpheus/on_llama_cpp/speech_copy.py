"""The copy of a GGUF that llama.cpp runs. Its head has only the rows that speech needs.

It has no embedding, so each token is given to llama.cpp as its row of the original's.
"""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from importlib import metadata
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from speechkit.core.errors import SetupError
from speechkit.models.checkpoints.cache import cached_folder
from speechkit.models.checkpoints.files import read_config

logger = logging.getLogger(__name__)

FORMAT = 3
MODEL_FILE, EMBEDDING_FILE, FACTS_FILE = "speech.gguf", "embedding.npy", "facts.json"
TOKENIZER_FILE = "tokenizer.json"
FILES = (MODEL_FILE, EMBEDDING_FILE, FACTS_FILE, TOKENIZER_FILE)
CONVERTER = f"{__package__}.convert"
REFUSED = 3
"""The converter's exit status when it has printed the reason."""
NO_REPACKING = "--no-repacking"
CRASHES = (-signal.SIGSEGV, -signal.SIGILL)
"""GCC 12.2 drops the set-up of AMX's tiles, and llama.cpp then dies at its first batch."""


class SpeechCopy:
    def __init__(self, source: Path, folder: Path) -> None:
        self.source = source
        self.folder = folder
        facts = read_config(folder, FACTS_FILE)
        self.is_float32: bool = facts["is_float32"]
        self.repacks: bool = facts["repacks"]
        """Whether llama.cpp may lay the weights out anew, for this CPU's fastest kernels."""
        self._type = gguf.GGMLQuantizationType[facts["embedding_type"]]
        self._embedding = np.load(folder / EMBEDDING_FILE, mmap_mode="r")
        self.vocabulary_size = len(self._embedding)

    def embed(self, ids: Sequence[int]) -> NDArray[np.float32]:
        rows = gguf.dequantize(np.asarray(self._embedding[list(ids)]), self._type)
        return np.ascontiguousarray(rows, np.float32)


def speech_copy(source: Path) -> SpeechCopy:
    """Made once for each file, and again if the file or llama.cpp changes."""
    stat, real = source.stat(), source.resolve()
    version = metadata.version("llama-cpp-python")
    identity = [FORMAT, str(real), stat.st_size, stat.st_mtime_ns, version]
    find = partial(cached_folder, "gguf", identity, partial(_convert, source))
    folder = find()
    if not all((folder / name).is_file() for name in FILES):  # A cleaner of caches took some.
        shutil.rmtree(folder)
        find()
    for other in folder.parent.iterdir():  # Each is gigabytes.
        made_from = None if other.suffix else read_config(other, FACTS_FILE).get("source")
        if (
            made_from
            and other != folder
            and (Path(made_from) == real or not Path(made_from).exists())
        ):
            shutil.rmtree(other, ignore_errors=True)
    if not (copy := SpeechCopy(source, folder)).repacks:
        logger.warning(
            "llama.cpp crashed in its fastest kernels for this CPU, so its plain ones are used. "
            "To try again, build llama-cpp-python with a newer compiler, and delete %s.",
            folder,
        )
    return copy


def _convert(source: Path, folder: Path) -> None:
    logger.warning("Preparing %s for speech. This happens once.", source.name)
    done = _run_converter(source.absolute(), folder)
    if done.returncode in CRASHES:
        done = _run_converter(source.absolute(), folder, NO_REPACKING)
    if done.returncode == REFUSED:
        raise SetupError(json.loads(done.stdout.splitlines()[-1]))
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SetupError(
            f"llama.cpp cannot run {source}: a trial ended with status {done.returncode}. "
            f"The file may be damaged, or memory may be short. {said}".strip()
        )


def _run_converter(*arguments: Path | str) -> subprocess.CompletedProcess[bytes]:
    """Converts in a process of its own, because llama.cpp aborts on many faults of a file."""
    return subprocess.run(
        [sys.executable, "-P", "-m", CONVERTER, *arguments],
        # Where the package is not installed, it is only on our path. llama.cpp would start gdb.
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GGML_NO_BACKTRACE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
