import asyncio
import threading
from contextlib import closing
from itertools import zip_longest

from speechkit.core.batcher import Batcher, jobs_in_process
from speechkit.core.caller import Caller, current_caller


def run_while_busy(jobs, cancel=(), keys=""):
    """Submits (item, priority, kind) jobs to a busy batcher; gives its batches and results."""
    busy, release, batches = threading.Event(), threading.Event(), []

    def run(items):
        busy.set()
        release.wait()
        batches.append(items)
        return [1 / item for item in items]

    async def main(batcher):
        first = asyncio.create_task(batcher.submit(100))
        await asyncio.to_thread(busy.wait)
        tasks = []
        for job, key in zip_longest(jobs, keys):
            current_caller.set(Caller(key))
            tasks.append(asyncio.create_task(batcher.submit(*job)))
        await asyncio.sleep(0)
        for index in cancel:
            tasks[index].cancel()
        await asyncio.sleep(0.01)
        release.set()
        await first
        return await asyncio.gather(*tasks, return_exceptions=True)

    with closing(Batcher("test", run, size=2)) as batcher:
        results = asyncio.run(main(batcher))
    return batches[1:], results


def test_urgent_jobs_go_first_with_their_own_kind():
    batches, results = run_while_busy([(1, 5, "a"), (2, 1, "b"), (4, 0, "a"), (5, 9, "a")])
    assert batches == [[4, 1], [2], [5]]
    assert results == [1, 0.5, 0.25, 0.2]


def test_callers_take_turns_among_jobs_that_are_equally_urgent():
    jobs = [(1, 1), (2, 1), (3, 1), (4, 1), (5, 0), (6, 1), (7, 1), (8, 2)]
    assert run_while_busy(jobs, keys="aaaaabbc")[0] == [[5, 1], [6, 2], [7, 3], [4, 8]]


def test_a_cancelled_job_is_not_run():
    assert run_while_busy([(1,), (2,)], cancel=[0])[0] == [[2]]


def test_a_bad_item_fails_alone():
    _, (bad, good) = run_while_busy([(0,), (2,)])
    assert (type(bad), good) == (ZeroDivisionError, 0.5)


def test_a_stopped_loops_job_does_not_count_as_work():
    release, loop = threading.Event(), asyncio.new_event_loop()
    batcher = Batcher("stuck", lambda items: release.wait() and items)

    async def count():
        await asyncio.sleep(0)
        return jobs_in_process()

    job = loop.create_task(batcher.submit(1))
    try:
        assert loop.run_until_complete(count()) == 1
        assert jobs_in_process() == 0
    finally:
        release.set()
        loop.run_until_complete(job)
        loop.close()
        batcher.close()
