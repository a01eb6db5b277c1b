import asyncio
import threading
from types import SimpleNamespace

from speechkit.runtime.lazy import Lazy


def test_an_engine_is_dead_until_its_replacement_has_loaded():
    may_load, closed = threading.Semaphore(1), []

    def load():
        may_load.acquire()
        return SimpleNamespace(is_dead=False, close=lambda: closed.append(1))

    async def run(lazy):
        (first := await lazy.get()).is_dead = True
        replacing = asyncio.create_task(lazy.get())
        await asyncio.sleep(0)
        was_dead = lazy.is_dead
        may_load.release()
        assert await replacing is not first
        assert (was_dead, lazy.is_dead, closed) == (True, False, [1])

    asyncio.run(run(Lazy(load)))
