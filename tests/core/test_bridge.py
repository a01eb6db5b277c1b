import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from speechkit.core.bridge import STREAM_BUFFER_ITEMS, Bridge, Stream


@pytest.fixture
def bridge():
    with closing(Bridge()) as bridge:
        yield bridge


async def count(limit, made=None):
    for number in range(limit):
        if made is not None:
            made.append(number)
        if number % 11 == 0:
            await asyncio.sleep(0)
        yield number
    raise KeyError(limit)


def test_every_item_comes_in_order_before_the_error(bridge):
    def read(limit):
        items = []

        async def from_a_loop():
            async for item in Stream(bridge, count(limit)):
                items.append(item)

        with pytest.raises(KeyError):
            asyncio.run(from_a_loop()) if limit % 2 else items.extend(Stream(bridge, count(limit)))
        return items

    limits = [0, 1, 8, 9, 3000, 3001] * 3
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(read, limits)) == [list(range(limit)) for limit in limits]


def test_the_source_runs_a_bounded_way_ahead(bridge):
    made = []
    with Stream(bridge, count(1000, made)) as stream:
        next(stream)
        bridge.call(asyncio.sleep(0.05))
        assert len(made) <= 2 * STREAM_BUFFER_ITEMS
    assert list(stream) == []
