"""Gives vLLM's CPU build the modes that it has on a GPU, in an engine that has this on its path.

What the engine then does is logged to the file in GPU_MODES_LOG, so that tests can see that it did.
"""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace


class Nothing:
    """A CUDA stream or event, on a device where all work is done at once."""

    def __init__(self, *_, **__):
        pass

    def __getattr__(self, _):
        return lambda *_, **__: None


def interpret_triton():
    """The V2 runner's kernels are Triton's. vLLM looks for a CPU back end when it is imported."""
    import triton.backends

    idle = SimpleNamespace(driver=SimpleNamespace(is_active=lambda: False), compiler=None)
    triton.backends.backends["cpu"] = idle
    import vllm.triton_utils  # noqa: F401

    del triton.backends.backends["cpu"]

    # The interpreter makes a mask of integers from a broadcast comparison, and then refuses it.
    from triton.runtime.interpreter import _interpreter

    store = _interpreter.store
    _interpreter.store = lambda pointers, values, mask: store(pointers, values, mask.astype(bool))


def keep_async_scheduling(set_attribute):
    from vllm.platforms.cpu import CpuPlatform

    check = CpuPlatform.check_and_update_config

    def check_and_restore(_, config):
        check(config)
        config.scheduler_config.async_scheduling = True

    set_attribute(CpuPlatform, "check_and_update_config", classmethod(check_and_restore))


def do_without_streams():
    import torch
    from vllm.v1.worker import cpu_model_runner

    torch.Event = torch.cuda.Stream = torch.cuda.current_stream = Nothing
    torch.cuda.stream = nullcontext
    cpu_model_runner._torch_cuda_wrapper = nullcontext


def warm_up_as_on_a_gpu():
    """There the V2 runner first takes requests of its own, with every sampling option."""
    from vllm.v1.sample.ops import topk_topp_sampler
    from vllm.v1.worker.cpu_worker import CPUWorker
    from vllm.v1.worker.gpu.warmup import warmup_kernels

    topk_topp_sampler.HAS_TRITON = False  # The interpreter cannot run that one kernel.
    prepare = CPUWorker.compile_or_warm_up_model

    def prepare_and_warm_up(worker):
        result = prepare(worker)
        warmup_kernels(worker.model_runner, worker.execute_model, worker.sample_tokens)
        return result

    CPUWorker.compile_or_warm_up_model = prepare_and_warm_up


def log_preemptions():
    from vllm.v1.core.sched.scheduler import Scheduler

    preempt = Scheduler._preempt_request

    def logged(scheduler, request, *arguments, **keywords):
        with Path(os.environ["GPU_MODES_LOG"]).open("a") as log:
            print(type(scheduler).__name__, "preempted after", request.num_output_tokens, file=log)
        return preempt(scheduler, request, *arguments, **keywords)

    Scheduler._preempt_request = logged


if __name__ == "sitecustomize" and "--multiprocessing-fork" in sys.orig_argv:
    if os.environ.get("GPU_MODES_EMULATED"):
        if os.environ.get("TRITON_INTERPRET"):
            interpret_triton()
            warm_up_as_on_a_gpu()
        else:
            do_without_streams()
        keep_async_scheduling(setattr)
    log_preemptions()
