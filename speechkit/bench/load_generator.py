"""The load generator."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from time import perf_counter

import aiohttp

from speechkit.bench.client import open_session, record_reply
from speechkit.bench.load_plan import LoadPlan
from speechkit.bench.report import Report
from speechkit.bench.statistics import Criterion, Step, StreamRecord, percentile, summarize
from speechkit.bench.target import Target
from speechkit.core.errors import LimitError, SetupError

HEARTBEAT_SECONDS = 0.01


async def run_bench(
    target: Target, plan: LoadPlan, criterion: Criterion, on_step: Callable[[Step], None]
) -> Report:
    deadline = perf_counter() + plan.max_time
    requests_left = plan.max_requests - plan.warm_up
    steps: list[Step] = []
    stopped_by = None
    async with open_session(target) as session:
        await _warm_up(session, target, plan)
        while (rate := plan.next_rate(steps)) is not None:
            # A step runs whole or not at all: part of one would pass too easily.
            arrivals = list(islice(plan.arrivals(rate), requests_left + 1))
            if len(arrivals) > requests_left:
                stopped_by = "--max-requests"
                break
            if steps and perf_counter() + plan.longest_step > deadline:
                stopped_by = "--max-time"
                break
            requests_left -= len(arrivals)
            streams, lag = await _run_step(session, target, plan, arrivals)
            steps.append(summarize(streams, rate, plan.duration, criterion, lag))
            on_step(steps[-1])
    if not steps:
        raise LimitError(f"The first step needs more than --max-requests, {plan.max_requests}.")
    return Report(target, plan, criterion, steps, stopped_by)


async def _warm_up(session: aiohttp.ClientSession, target: Target, plan: LoadPlan) -> None:
    for text in islice(cycle(plan.texts), plan.warm_up):
        stream = await record_reply(session, target, text, origin=0, due=0, limit=plan.timeout)
        if stream.error:
            raise SetupError(
                f"The warm-up at {target.speech_url} failed: {stream.error}. {stream.detail}"
            )


async def _run_step(
    session: aiohttp.ClientSession,
    target: Target,
    plan: LoadPlan,
    arrivals: Sequence[tuple[float, str]],
) -> tuple[list[StreamRecord], float]:
    """Send each request when due, whatever became of the others. Also gives our own lag."""
    lags: list[float] = []
    heartbeat = asyncio.create_task(_record_lag(lags))
    origin = perf_counter()
    send = partial(record_reply, session, target, origin=origin, limit=plan.timeout)
    requests = []
    try:
        async with asyncio.TaskGroup() as group:
            for due, text in arrivals:
                await asyncio.sleep(origin + due - perf_counter())
                lags.append(perf_counter() - origin - due)
                requests.append(group.create_task(send(text, due=due)))
    finally:
        heartbeat.cancel()
    return [request.result() for request in requests], max(0, percentile(lags, 99) or 0)


async def _record_lag(lags: list[float]) -> None:
    """A busy event loop stamps chunks late, which would look like a slow server."""
    due = perf_counter()
    while True:
        due += HEARTBEAT_SECONDS  # On a fixed grid, so that a long pause weighs by its length.
        await asyncio.sleep(due - perf_counter())
        lags.append(perf_counter() - due)
