"""vLLM's scheduler, fitted to speech: hundreds of streams that each gain one token a step.

- Speech leaves a frame at a time. vLLM's `stream_interval` groups tokens only in our process,
  which still pays for each one.
- A token in the middle of a frame and of a block skips most of vLLM's bookkeeping.
- Under load, new prompts enter together, since a step that reads one has no full CUDA graph.
- Under load, Python's full collections wait, since each walks every stream's tokens.
"""

import copy
import gc
from time import monotonic
from typing import Any

import vllm
from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.interface import PauseState
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.request import RequestStatus

from speechkit.core.collector import NEVER
from speechkit.models.orpheus.on_vllm.tuning import logger
from speechkit.models.orpheus.vocabulary import FRAME_TOKENS

BUSY_STREAMS = 64
"""The running streams from which work is put off. With fewer, a step has time left over."""
ENTRY_INTERVAL_SECONDS = 0.04
KNOWN_VERSIONS = ("0.19.1", "0.32.0")
"""The releases on which the shortcuts run. They write vLLM's own counters, which change."""


class FrameScheduler(Scheduler):  # type: ignore[misc]
    def __new__(cls, vllm_config: Any, *_: Any, **__: Any) -> Any:
        # vLLM decides this after we have named our class.
        is_async = vllm_config.scheduler_config.async_scheduling
        return super().__new__(AsyncFrameScheduler if is_async else cls)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._unsent: dict[str, list[int]] = {}
        self._next_entry = 0.0
        self._thresholds = gc.get_threshold()
        reason = self._reason_for_no_shortcuts()
        self._has_shortcuts = reason is None
        if reason:
            logger.warning("Each token takes vLLM's whole bookkeeping: %s.", reason)
        else:
            _allocate_only_at_block_ends(self.kv_cache_manager, self.block_size)

    def schedule(self, *arguments: Any, **keywords: Any) -> Any:
        now, waiting, is_busy = monotonic(), len(self.waiting), len(self.running) >= BUSY_STREAMS
        young, middle, full = self._thresholds
        gc.set_threshold(young, middle, NEVER if is_busy else full)
        is_early = is_busy and now < self._next_entry
        if is_held := is_early and self.pause_state == PauseState.UNPAUSED:
            self._pause_state = PauseState.PAUSED_NEW  # Its setter would log each time.
        step = super().schedule(*arguments, **keywords)
        if is_held:
            self._pause_state = PauseState.UNPAUSED
        if len(self.waiting) > waiting:  # A stream was preempted, and someone may be hearing it.
            self._next_entry = 0.0
        elif step.scheduled_new_reqs and not self.waiting:
            self._next_entry = now + ENTRY_INTERVAL_SECONDS
        return step

    def update_from_output(self, step: Any, result: Any) -> Any:
        for name in step.finished_req_ids:  # Those that were aborted still have tokens here.
            self._unsent.pop(name, None)
        if self._has_shortcuts and result.sampled_token_ids:
            step = copy.copy(step)
            step.num_scheduled_tokens = self._take_plain_tokens(step.num_scheduled_tokens, result)
        messages = super().update_from_output(step, result)
        for message in messages.values():
            message.outputs = [output for output in message.outputs if self._is_due(output)]
        return {
            client: message
            for client, message in messages.items()
            if message.outputs or message.finished_requests or message.scheduler_stats
        }

    def _take_plain_tokens(self, scheduled: dict[str, int], result: Any) -> dict[str, int]:
        """Records the tokens that end nothing, and gives back the rest of the step for vLLM."""
        rest, sampled, rows = {}, result.sampled_token_ids, result.req_id_to_index
        requests, unsent, running = self.requests, self._unsent, RequestStatus.RUNNING
        block_size, longest = self.block_size, self.max_model_len
        placeholders = 1 if isinstance(self, AsyncScheduler) else 0
        for name, read in scheduled.items():
            request = requests.get(name)
            # After a preemption, vLLM may have to discard a token that was on its way.
            if request is None or request.status is not running or request.num_preemptions:
                rest[name] = read
                continue
            output, whole = request._output_token_ids, request._all_token_ids
            count, length = len(output) + 1, len(whole) + 1
            if not (
                1 < count < request.max_tokens
                and count % FRAME_TOKENS
                and length % block_size  # vLLM hashes each full block.
                and length < longest
                and (token := sampled[rows[name]][0])
                not in request.sampling_params.all_stop_token_ids
            ):
                rest[name] = read
                continue
            output.append(token)
            whole.append(token)
            unsent.setdefault(name, []).append(token)
            request.num_output_placeholders -= placeholders
            if hasattr(request, "num_in_flight_tokens"):  # 0.19 has none.
                request.num_in_flight_tokens -= read
        return rest

    def _is_due(self, output: Any) -> bool:
        """Whether the output is to be sent now, with the tokens that were held back. Else it is
        held."""
        name = output.request_id
        output.new_token_ids = [*self._unsent.pop(name, ()), *output.new_token_ids]
        if output.finished or output.events or name not in self.requests:
            return True
        count = self.requests[name].num_output_tokens
        if count == 1 or count % FRAME_TOKENS == 0:  # The first tells how the prompt was read.
            return True
        self._unsent[name] = output.new_token_ids
        return False

    def _reason_for_no_shortcuts(self) -> str | None:
        if vllm.__version__.partition("+")[0] not in KNOWN_VERSIONS:
            return f"the shortcuts were not tested on vLLM {vllm.__version__}"
        if self.connector is not None or self.vllm_config.observability_config.enable_mfu_metrics:
            return "a cache connector or the utilization metrics must see every token"
        if self.parallel_config.world_size > 1:
            return "the model is spread over several workers"
        return None


class AsyncFrameScheduler(FrameScheduler, AsyncScheduler):  # type: ignore[misc]
    pass


def _allocate_only_at_block_ends(manager: Any, block_size: int) -> None:
    """A token in the middle of a block has its room. A full block is cached as the next begins."""
    allocate, nothing = manager.allocate_slots, manager.empty_kv_cache_blocks

    def allocate_slots(request: Any, tokens: int, *arguments: Any, **keywords: Any) -> Any:
        if tokens == 1 and request.num_computed_tokens % block_size:
            return nothing
        return allocate(request, tokens, *arguments, **keywords)

    manager.allocate_slots = allocate_slots
