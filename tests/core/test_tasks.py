import asyncio
from contextlib import aclosing, suppress

import pytest

from speechkit.core.tasks import cancel_and_wait, in_order


async def numbers(count, error=None):
    for number in range(count):
        yield number
    if error:
        raise error


def test_results_keep_their_order_and_only_so_many_run_at_once():
    running, most = set(), []

    async def work(item, number):
        running.add(item)
        most.append(len(running))
        for _ in range(10 - item):
            await asyncio.sleep(0)
        running.remove(item)
        return item, number

    async def collect():
        return [each async for each in in_order(numbers(7), work, 3)]

    assert asyncio.run(collect()) == [(n, n) for n in range(7)]
    assert max(most) == 3


def test_what_came_before_a_failure_is_given():
    results = []

    async def collect():
        async for each in in_order(numbers(2, OSError()), lambda n, _: asyncio.sleep(0, n), 4):
            results.append(each)

    with pytest.raises(OSError):
        asyncio.run(collect())
    assert results == [0, 1]


def test_closing_leaves_no_task():
    async def work(item, _):
        if item:
            await asyncio.Event().wait()

    async def take_one():
        async with aclosing(in_order(numbers(9), work, 3)) as results:
            await anext(results)
        return len(asyncio.all_tasks())

    assert asyncio.run(take_one()) == 1


def test_a_task_is_cancelled_even_as_a_timeout_of_its_own_expires():
    async def run():
        steps, is_cleaning = [], asyncio.Event()

        async def work():
            with suppress(TimeoutError):
                async with asyncio.timeout(0):
                    try:
                        await asyncio.sleep(60)
                    finally:
                        is_cleaning.set()
                        await asyncio.sleep(0.05)
                        steps.append("cleaned up")
            await asyncio.sleep(5)
            steps.append("went on")

        task = asyncio.create_task(work())
        await is_cleaning.wait()
        await cancel_and_wait([task])
        return steps

    assert asyncio.run(run()) == ["cleaned up"]
