"""Makes vLLM's engine process send speech a frame at a time.

vLLM's `stream_interval` groups tokens only in our process, which still pays for each one.
"""

from typing import Any

from vllm.v1.core.sched.async_scheduler import AsyncScheduler
from vllm.v1.core.sched.scheduler import Scheduler

from speechkit.models.orpheus.vocabulary import FRAME_TOKENS


class FrameScheduler(Scheduler):  # type: ignore[misc]
    """Schedules as vLLM does. Only what it reports changes."""

    def __new__(cls, vllm_config: Any, *_: Any, **__: Any) -> Any:
        # vLLM settles this after we have named our class.
        is_async = vllm_config.scheduler_config.async_scheduling
        return super().__new__(AsyncFrameScheduler if is_async else cls)

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._unsent: dict[str, list[int]] = {}

    def update_from_output(self, *arguments: Any, **keywords: Any) -> Any:
        messages = super().update_from_output(*arguments, **keywords)
        for message in messages.values():
            message.outputs = [output for output in message.outputs if self._is_due(output)]
        for aborted in self._unsent.keys() - self.requests.keys():
            del self._unsent[aborted]
        return {
            client: message
            for client, message in messages.items()
            if message.outputs or message.finished_requests or message.scheduler_stats
        }

    def _is_due(self, output: Any) -> bool:
        """If so, it gains the tokens that were held back. If not, its own are held too."""
        name = output.request_id
        output.new_token_ids = [*self._unsent.pop(name, ()), *output.new_token_ids]
        if output.finished or output.events or name not in self.requests:
            return True
        count = self.requests[name].num_output_tokens
        if count == 1 or count % FRAME_TOKENS == 0:  # The first tells how the prompt was read.
            return True
        self._unsent[name] = output.new_token_ids
        return False


class AsyncFrameScheduler(FrameScheduler, AsyncScheduler):  # type: ignore[misc]
    pass
