"""Starts a vLLM engine inside the caller's process, without disturbing it."""

import atexit
import os
import sys
import threading
import types
import uuid
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from importlib import metadata
from typing import Any

from speechkit.core.environment import changed_environment
from speechkit.core.errors import EngineError, SetupError, describe
from speechkit.core.trace_export import HTTP, otlp_setting
from speechkit.core.tracing import current_span, is_tracing
from speechkit.models.vllm import parent_watch

CPU_CACHE_GIB = 2
MOST_LOGPROBS = 20
"""vLLM's limit on logprobs. The languages that it leaves out are too unlikely to matter."""

ENVIRONMENT_DEFAULTS = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",  # Standard output may be carrying audio.
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # Forking would copy our threads' locks and CUDA.
    "VLLM_HOST_IP": "127.0.0.1",  # Else it looks for a public address, and its workers use that.
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",  # The codec shares the cores.
    "VLLM_MEMORY_PROFILER_ESTIMATE_CUDAGRAPHS": "1",  # Else 0.19's graphs exceed its share.
}
SET_BY_VLLM = ("LD_PRELOAD", "OMP_NUM_THREADS")
"""The variables that vLLM sets in our process, for its own processes to inherit."""

_starting = threading.Lock()


class VllmStartError(SetupError):
    pass


def prepare_environment() -> None:
    """Call before vllm is first imported, which is when it sets up its logging."""
    for name, value in ENVIRONMENT_DEFAULTS.items():
        os.environ.setdefault(name, value)
    if "VLLM_PLUGINS" not in os.environ:
        # NeMo's plugin imports all of NeMo into every process, which breaks vLLM's CPU workers.
        installed = metadata.entry_points()
        groups = [group for group in installed.groups if group.startswith("vllm.")]
        plugins = [plugin for group in groups for plugin in installed.select(group=group)]
        wanted = [plugin.name for plugin in plugins if not plugin.module.startswith("nemo.")]
        os.environ["VLLM_PLUGINS"] = ",".join(wanted)


def device_arguments(gpu_share: float | None) -> dict[str, Any]:
    """Engine arguments for this share of a GPU's memory, or for a CPU."""
    if gpu_share is not None:
        return {"gpu_memory_utilization": gpu_share}
    # On a CPU the share is only checked against free memory; the cache's size is given in bytes.
    return {
        "enforce_eager": True,
        "gpu_memory_utilization": 0.1,
        "kv_cache_memory_bytes": CPU_CACHE_GIB * 2**30,
    }


class EmbeddedEngine:
    """vLLM's async engine, with our errors. Its processes end when ours does."""

    def __init__(self, arguments: Mapping[str, Any], environment: Mapping[str, str]) -> None:
        prepare_environment()
        from vllm import AsyncEngineArgs
        from vllm.platforms import current_platform
        from vllm.v1.engine.async_llm import AsyncLLM

        arguments = {
            "worker_extension_cls": f"{parent_watch.__name__}.WorkerExtension",
            "scheduling_policy": "priority",
            "disable_log_stats": not is_tracing(),  # Its spans are made of them.
            "use_tqdm_on_load": False,
            **arguments,
        }
        environment = {parent_watch.OWNER_VARIABLE: str(os.getpid()), **environment}
        if size := arguments.get("kv_cache_memory_bytes"):  # vLLM 0.19 on a CPU reads only this.
            environment["VLLM_CPU_KVCACHE_SPACE"] = str(max(1, size // 2**30))
        if current_platform.is_cpu():  # Spares a second process between the core and the model.
            environment["VLLM_ENABLE_V1_MULTIPROCESSING"] = "0"
        # Its workers trace their own start if they find an endpoint, and would take it for gRPC.
        environment["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = otlp_setting("PROTOCOL") or HTTP
        self._has_priorities = arguments["scheduling_policy"] == "priority"
        try:
            with _starting, changed_environment(environment, *SET_BY_VLLM), _without_main_script():
                self.llm: Any = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
        except Exception as error:
            raise VllmStartError(f"vLLM could not start: {describe(error)}") from error
        self._is_traced = is_tracing() and not arguments["disable_log_stats"]
        if self._is_traced:
            _trace_requests(self.llm)
        # Registered last, so run first: vLLM's own exit hooks would report a crash.
        atexit.register(self.close)

    @property
    def is_dead(self) -> bool:
        return self.llm is None or bool(self.llm.errored)

    async def add_lora(self, lora: Any) -> None:
        """Loads an adapter now. A failure then spares the engine, which one within a step would
        not."""
        if self.llm is None:
            raise EngineError("The engine has been closed.")
        try:
            await self.llm.add_lora(lora)
        except Exception as error:
            raise EngineError(f"vLLM could not load the adapter: {describe(error)}") from error

    async def render(self, prompt: Any) -> Any:
        """A prompt as `generate` will run it, with its audio's features and tokens."""
        with self._running():
            return (await self.llm.renderer.render_cmpl_async([self._parsed(prompt)]))[0]

    def render_now(self, prompt: Any) -> Any:
        """Renders a prompt in the caller's thread, for use off the event loop."""
        with self._running():
            return self.llm.renderer.render_cmpl([self._parsed(prompt)])[0]

    def _parsed(self, prompt: Any) -> Any:
        from vllm.renderers.inputs.preprocess import parse_model_prompt

        return parse_model_prompt(self.llm.model_config, prompt)

    async def generate(
        self, prompt: Any, params: Any, priority: int, lora: Any = None
    ) -> AsyncGenerator[Any, None]:
        """Each output's first completion, with `prompt_logprobs`. Closing the stream aborts it."""
        with self._running():
            rank = priority if self._has_priorities else 0
            trace = current_span().headers() if self._is_traced else None
            outputs = self.llm.generate(
                prompt,
                params,
                uuid.uuid4().hex,
                lora_request=lora,
                priority=rank,
                trace_headers=trace,
            )
            async with aclosing(outputs):
                async for output in outputs:
                    completion = output.outputs[0]
                    if completion.finish_reason in ("abort", "error"):
                        raise RuntimeError(f"the request ended with {completion.finish_reason}")
                    completion.prompt_logprobs = output.prompt_logprobs
                    yield completion

    async def complete(self, prompt: Any, priority: int, lora: Any, **sampling: Any) -> Any:
        """The whole completion with its logprobs. It is greedy unless `sampling` says otherwise."""
        from vllm.sampling_params import RequestOutputKind, SamplingParams

        sampling = {"temperature": 0.0, "logprobs": 0, **sampling}
        params = SamplingParams(**sampling, output_kind=RequestOutputKind.FINAL_ONLY)
        return [output async for output in self.generate(prompt, params, priority, lora)][-1]

    @contextmanager
    def _running(self) -> Iterator[None]:
        if self.llm is None:
            raise EngineError("The engine has been closed.")
        try:
            yield
        except Exception as error:
            cause = error.__cause__ or error
            summary = f"vLLM failed with {type(cause).__name__}"
            raise EngineError(summary, quoting=describe(cause)) from error

    def close(self) -> None:
        atexit.unregister(self.close)
        llm, self.llm = self.llm, None
        if llm is not None:
            # Its reader of outputs stops first, or it would log the shutdown as a crash.
            if (reader := llm.output_handler) is not None and not reader.get_loop().is_closed():
                reader.get_loop().call_soon_threadsafe(reader.cancel)
            llm.shutdown()
            llm.shutdown = lambda *_: None  # Its finalizer would try again, as Python unloads.


class EngineOwner:
    """A model that lives and dies with its engine."""

    engine: EmbeddedEngine

    @property
    def is_dead(self) -> bool:
        return self.engine.is_dead

    def close(self) -> None:
        self.engine.close()


def _trace_requests(llm: Any) -> None:
    """Traces into the process's provider. Given an endpoint at the start, vLLM would make its
    own."""
    llm.output_processor.tracing_enabled = True
    config = llm.observability_config
    config.otlp_traces_endpoint = config.otlp_traces_endpoint or "speechkit"  # Or it drops headers.


@contextmanager
def _without_main_script() -> Iterator[None]:
    """A spawned process would run the user's script again, unless it has a `__main__` guard."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main
