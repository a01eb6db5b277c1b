"""Admission control, with work that runs until the test ends it."""

import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.priority import LIVE, NEXT, Priority
from speechkit.core.tasks import cancel_and_wait
from speechkit.models.orpheus import admission
from speechkit.models.orpheus.admission import AdmissionControl


@pytest.fixture(autouse=True)
def _no_lingering(monkeypatch):
    monkeypatch.setattr(admission, "LINGER_SECONDS", 0)


class Workload:
    def __init__(self, total, paced):
        self.admission = AdmissionControl(total, paced)
        self.running, self.starts, self.most_running = set(), Counter(), 0
        self.priorities, self.tasks, self.ends = {}, {}, {}

    def start(self, name, value):
        self.priorities[name], self.ends[name] = Priority(value), asyncio.Event()
        work = self.run(self.priorities[name], lambda: self._work(name))
        self.tasks[name] = asyncio.create_task(work)

    async def run(self, priority, work):
        with self.admission.job(priority) as job:
            await self.admission.run(job, work)

    async def enter(self, **priorities):
        for name, value in priorities.items():
            self.start(name, value)
        return await self.settled()

    async def finish(self, name):
        self.ends[name].set()
        return await self.settled()

    async def settled(self):
        for _ in range(100):
            await asyncio.sleep(0)
        return "".join(sorted(self.running))

    async def _work(self, name):
        self.running.add(name)
        self.starts[name] += 1
        self.most_running = max(self.most_running, len(self.running))
        try:
            await self.ends[name].wait()
        finally:
            try:
                await asyncio.sleep(0)  # Telling the engine to abort takes a turn of the loop.
            finally:
                self.running.remove(name)


def scenario(test):
    return lambda: asyncio.run(test())


@scenario
async def test_books_give_way_to_a_live_caller_and_come_back():
    load = Workload(total=5, paced=3)
    assert await load.enter(a=1, b=2, c=3, d=4, e=5, f=6) == "abcde"
    assert await load.enter(L=LIVE) == "Lab"
    assert await load.enter(M=LIVE) == "LMa"
    assert await load.enter(N=LIVE, O=LIVE) == "LMNOa"
    for name in "MNO":
        await load.finish(name)
    assert await load.finish("L") == "abcde"
    assert (load.most_running, load.starts["a"], load.starts["e"]) == (5, 1, 2)


@scenario
async def test_a_book_keeps_a_permit_when_live_callers_hold_them_all():
    load = Workload(total=2, paced=0)
    assert await load.enter(L=LIVE, M=LIVE, N=LIVE, a=7, b=8) == "LMa"
    assert await load.finish("a") == "LMb"
    assert await load.finish("L") == "MNb"


@scenario
async def test_a_waiting_part_enters_as_soon_as_it_is_listened_to():
    load = Workload(total=2, paced=2)
    assert await load.enter(a=1, b=1, z=9) == "ab"
    load.priorities["z"].set(LIVE)
    assert await load.settled() == "az"


@scenario
async def test_a_short_whole_reply_passes_look_ahead_but_look_ahead_waits_its_turn():
    load = Workload(total=3, paced=3)
    assert await load.enter(a=1, b=5, c=6) == "abc"
    assert await load.enter(d=2) == "abc"
    assert await load.enter(s=NEXT) == "abs"
    assert await load.finish("s") == "abd"


def test_the_limit_stays_low_between_two_parts_of_a_live_stream(monkeypatch):
    monkeypatch.setattr(admission, "LINGER_SECONDS", 600)

    async def test():
        load = Workload(total=4, paced=2)
        assert await load.enter(L=LIVE, a=1, b=2, c=3, d=4) == "La"
        assert await load.finish("L") == "ab"

    asyncio.run(test())


@scenario
async def test_work_that_fails_frees_its_permit_and_is_not_tried_again():
    async def fail():
        raise TimeoutError("its own")

    load = Workload(total=1, paced=1)
    with pytest.raises(TimeoutError, match="its own"):
        await load.run(Priority(NEXT), fail)
    assert await load.enter(a=2) == "a"


ACTIONS = st.tuples(
    st.sampled_from(["enter", "enter", "finish", "cancel", "move"]),
    st.integers(0, 11),
    st.integers(0, 3),
    st.integers(0, 4),
)


@given(st.integers(1, 5), st.integers(0, 5), st.lists(ACTIONS, max_size=40))
def test_the_rules_hold_whatever_comes_and_goes(total, paced, actions):
    async def test():
        load = Workload(total, paced)
        for number, (action, pick, priority, turns) in enumerate(actions):
            names = [name for name, task in load.tasks.items() if not task.done()]
            name = names[pick % len(names)] if names else None
            if action == "enter" or name is None:
                load.start(str(number), priority)
            elif action == "finish":
                load.ends[name].set()
            elif action == "cancel":
                load.tasks[name].cancel()
            else:
                load.priorities[name].set(priority)
            for _ in range(turns):
                await asyncio.sleep(0)
        await load.settled()

        present = [name for name, task in load.tasks.items() if not task.done()]
        live = {name for name in present if load.priorities[name].value == LIVE}
        assert len(load.running & live) == min(len(live), total)
        room = max(1, min(paced, total) - len(live)) if live else total
        assert len(load.running - live) == min(len(present) - len(live), room)
        assert load.most_running <= total + 1
        await cancel_and_wait(load.tasks.values())
        assert all(task.cancelled() or not task.exception() for task in load.tasks.values())

    asyncio.run(test())
