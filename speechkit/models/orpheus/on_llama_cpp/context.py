"""A model and its cache in llama.cpp. No other module calls that library."""

import ctypes
import logging
import os
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from speechkit.core.errors import EngineError, SetupError
from speechkit.models.device import brief_spinning
from speechkit.models.orpheus.on_llama_cpp.speech_copy import MODEL_FILE, SpeechCopy
from speechkit.models.orpheus.vocabulary import SPEECH_IDS

with brief_spinning():
    import llama_cpp as llama

logger = logging.getLogger(__name__)

CPU_PROMPT_TOKENS, GPU_PROMPT_TOKENS = 64, 256
"""The prompt tokens in one step. More would be read no faster, and would stall running streams."""
ALL_LAYERS = -1
LOG_LEVEL_ERROR = 4
CACHE_IS_FULL = 1
MEMORY_ADVICE = (
    "If memory is short, choose a smaller quantization, or lower SPEECHKIT_LLAMA_CACHE_TOKENS or "
    "SPEECHKIT_LLAMA_GPU_LAYERS."
)

_errors: deque[str] = deque(maxlen=8)


class CacheFullError(Exception):
    """Nothing of the step was done."""


class TokenChunk(NamedTuple):
    """Ids that go on from position `start` of one of the cache's sequences."""

    sequence: int
    start: int
    ids: Sequence[int]
    wants_logits: bool


def runs_on_gpu(gpu_layers: int | None) -> bool:
    """Whether llama.cpp uses a GPU: it needs a Metal, CUDA or Vulkan build, and such a device."""
    return gpu_layers != 0 and bool(llama.llama_supports_gpu_offload())


class LlamaContext:
    """A loaded model, whose sequences share one cache in which a common prefix is held once."""

    def __init__(
        self,
        copy: SpeechCopy,
        sequences: int,
        cache_tokens: int,
        gpu_layers: int | None = None,
        threads: int | None = None,
        has_whole_head: bool = False,
    ) -> None:
        """With the whole head it runs the original file, on ids, as llama.cpp's own tools do."""
        self.sequences = sequences
        self.is_on_gpu = runs_on_gpu(gpu_layers)
        self.prompt_tokens = GPU_PROMPT_TOKENS if self.is_on_gpu else CPU_PROMPT_TOKENS
        self._copy, self._has_whole_head = copy, has_whole_head
        self._width = copy.vocabulary_size if has_whole_head else len(SPEECH_IDS)
        path = copy.source if has_whole_head else copy.folder / MODEL_FILE
        _errors.clear()
        with ExitStack() as stack:
            model = llama.llama_model_load_from_file(
                os.fsencode(path), self._model_parameters(gpu_layers)
            )
            stack.callback(llama.llama_model_free, self._made(model))
            parameters = self._context_parameters(cache_tokens, threads)
            self._context = self._made(llama.llama_init_from_model(model, parameters))
            stack.callback(llama.llama_free, self._context)
            self._batch = llama.llama_batch_ext_init(self._context)
            stack.callback(llama.llama_batch_ext_free, self._batch)
            self._memory = llama.llama_get_memory(self._context)
            self._resources = stack.pop_all()

    def decode(self, chunks: Sequence[TokenChunk]) -> NDArray[np.float32]:
        """A row of logits for each chunk that wants them: of SPEECH_IDS, or of the whole head."""
        llama.llama_batch_ext_clear(self._batch)
        ids = [token for chunk in chunks for token in chunk.ids]
        inputs = iter(ids if self._has_whole_head else self._copy.embed(ids))
        outputs = []
        for chunk in chunks:
            for position in range(chunk.start, chunk.start + len(chunk.ids)):
                index = self._add(chunk.sequence, position, next(inputs))
            if chunk.wants_logits:
                llama.llama_batch_ext_set_output_logits(self._batch, index, True)
                outputs.append(index)
        _errors.clear()
        status = llama.llama_process(self._context, llama.LLAMA_PROCESS_TYPE_DECODE, self._batch)
        if status == CACHE_IS_FULL:
            raise CacheFullError
        if status:
            raise EngineError(f"llama.cpp failed with status {status}: {_first_error()}.")
        logits = np.empty((len(outputs), self._width), np.float32)
        for row, index in zip(logits, outputs, strict=True):
            ctypes.memmove(
                row.ctypes.data, llama.llama_get_logits_ith(self._context, index), row.nbytes
            )
        return logits

    def share(self, source: int, target: int, length: int) -> None:
        """Makes `target` the first `length` tokens of `source`. Nothing is copied."""
        self.truncate(target, 0)
        llama.llama_memory_seq_cp(self._memory, source, target, 0, length)

    def truncate(self, sequence: int, length: int) -> None:
        llama.llama_memory_seq_rm(self._memory, sequence, length, -1)

    def close(self) -> None:
        self._resources.close()

    def _add(self, sequence: int, position: int, token: Any) -> int:
        if self._has_whole_head:
            index = llama.llama_batch_ext_add_token(self._batch, sequence, token)
        else:
            row = llama.llama_embd(np.ctypeslib.as_ctypes(token), 1, len(token))
            index = llama.llama_batch_ext_add_embd(self._batch, sequence, row)
        if index < 0:
            raise EngineError(f"llama.cpp refused a token, with status {index}.")
        llama.llama_batch_ext_set_pos(self._batch, index, ctypes.byref(llama.llama_pos(position)))
        return int(index)

    def _model_parameters(self, gpu_layers: int | None) -> Any:
        parameters = llama.llama_model_default_params()
        parameters.n_gpu_layers = ALL_LAYERS if gpu_layers is None else gpu_layers
        parameters.use_extra_bufts = self._copy.repacks
        if not self.is_on_gpu:  # A CPU repacks the weights, so a mapped file would be held twice.
            parameters.load_mode = llama.LLAMA_LOAD_MODE_NONE
        # The original's tokenizer has had no trial, and is not needed.
        self._overrides = (llama.llama_model_kv_override * 3)()  # An empty one ends the list.
        tokenizer, size, _ = self._overrides
        tokenizer.key, tokenizer.value.val_str = b"tokenizer.ggml.model", b"none"
        size.key, size.value.val_i64 = b"llama.vocab_size", self._width
        tokenizer.tag, size.tag = llama.LLAMA_KV_OVERRIDE_TYPE_STR, llama.LLAMA_KV_OVERRIDE_TYPE_INT
        parameters.kv_overrides = self._overrides
        return parameters

    def _context_parameters(self, cache_tokens: int, threads: int | None) -> Any:
        parameters = llama.llama_context_default_params()
        parameters.n_seq_max = parameters.n_outputs_max = self.sequences
        parameters.n_batch = parameters.n_ubatch = self.prompt_tokens + self.sequences
        parameters.n_ctx, parameters.kv_unified = max(cache_tokens, parameters.n_batch), True
        if threads:
            parameters.n_threads = parameters.n_threads_batch = threads
        parameters.op_offload = self.is_on_gpu
        if self._copy.is_float32:  # Flash attention would round the cache to 16 bits.
            parameters.type_k = parameters.type_v = llama.GGML_TYPE_F32
            parameters.flash_attn_type = llama.LLAMA_FLASH_ATTN_TYPE_DISABLED
        return parameters

    def _made(self, pointer: Any) -> Any:
        if not pointer:
            fault = f"llama.cpp cannot load {self._copy.source}: {_first_error()}."
            raise SetupError(f"{fault} {MEMORY_ADVICE}" if "alloc" in str(_errors) else fault)
        return pointer


def _first_error() -> str:
    return _errors[0] if _errors else "it gave no reason"


def _log(level: int, text: bytes, _: object) -> None:
    line = text.decode(errors="replace").strip()
    logger.debug("%s", line)
    if level == LOG_LEVEL_ERROR:
        _errors.append(line)


_log_callback = llama.llama_log_callback(_log)
llama.llama_log_set(_log_callback, None)
llama.llama_backend_init()
