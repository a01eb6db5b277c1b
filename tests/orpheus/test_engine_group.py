import asyncio
from contextlib import aclosing

import pytest

from speechkit.core.options import Sampling
from speechkit.models.orpheus.on_vllm.engine_group import EngineGroup


class Member:
    parallel_parts, batch, is_dead, adapter = 32, 16, False, None

    async def generate(self, *_):
        yield [id(self)]
        await asyncio.Future()

    def adapted(self, _):
        return self

    def close(self):
        self.is_dead = True


def test_a_generation_goes_to_the_engine_with_the_fewest_whatever_its_adapter():
    group = EngineGroup(Member, 2)
    first, second = ([id(engine)] for engine in group.engines)

    async def run():
        views = (group, group.adapted("ada"), group, group)
        a, b, c, d = (view.generate([], Sampling(), 0) for view in views)
        async with aclosing(a), aclosing(c), aclosing(d):
            assert [await anext(a), await anext(b), await anext(c)] == [first, second, first]
            await b.aclose()
            assert await anext(d) == second

    asyncio.run(run())
    assert not group.is_dead
    group.engines[1].close()
    assert group.is_dead


def test_a_start_that_fails_ends_the_engines_before_it():
    starts = iter([started := Member()])
    with pytest.raises(StopIteration):
        EngineGroup(lambda: next(starts), 2)
    assert started.is_dead
