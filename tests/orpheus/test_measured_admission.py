"""The whole runtime under `speechkit bench`'s load and criterion, on a simulated clock."""

import asyncio
import selectors
from contextlib import aclosing
from itertools import cycle
from types import SimpleNamespace

import httpx
import numpy as np
import pytest

from scripts.benchmarks.capacity import SECONDS_A_TEXT
from scripts.benchmarks.simulated import SimulatedEngine
from scripts.test_models.stand_ins import standing_in
from speechkit.bench.load_plan import SENTENCES, LoadPlan
from speechkit.bench.statistics import Criterion, StreamRecord, summarize
from speechkit.core.caller import Caller, current_caller
from speechkit.core.errors import SpeechKitError
from speechkit.core.options import SpeechOptions
from speechkit.core.settings import Settings
from speechkit.core.tasks import cancel_and_wait
from speechkit.models.orpheus.capacity import guess_step_time, plan_admission
from speechkit.models.orpheus.identify import ModelProfile
from speechkit.models.orpheus.profile import shipped
from speechkit.models.orpheus.step_timer import PACE, StepTime, StepTimer
from speechkit.models.orpheus.synthesizer import Orpheus
from speechkit.runtime.runtime import Runtime
from speechkit.server.run import in_background
from speechkit.speak.mode import BY_PARTS, CONVERSATION, STREAMED
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import Pause, Say, from_text
from tests.helpers import eventually
from tests.scripted import speech

H100 = guess_step_time(3.35e12)
TIMED_MODULES = (
    "scripts.benchmarks.simulated",
    "speechkit.models.orpheus.generation",
    "speechkit.models.orpheus.step_timer",
    "speechkit.speak.scheduler",
)


class SkippingLoop(asyncio.SelectorEventLoop):
    """Its clock jumps over every wait, and work takes no time."""

    now = 0.0

    def __init__(self):
        super().__init__(selector := selectors.DefaultSelector())
        selector.select = lambda timeout: setattr(self, "now", self.now + timeout) or []

    def time(self):
        return self.now

    def run_in_executor(self, _, work, *arguments):
        (done := self.create_future()).set_result(work(*arguments))
        return done


class LateSilence:
    """A codec's stream that gives as many samples as the real one, as late."""

    def __init__(self, *_):
        self.owed = -4757

    async def push(self, frames):
        self.owed += 2048 * len(frames)
        count, self.owed = max(0, self.owed), min(0, self.owed)
        return np.zeros(count, np.float32)

    async def finish(self):
        return np.zeros(4757 + self.owed, np.float32)

    def close(self):
        pass


class Server:
    def __init__(self, loop, text_encoder, step_seconds, guess):
        self.loop, settings = loop, Settings(asr_engine="none")
        self.admission = plan_admission(settings, guess)
        profiles = {None: ModelProfile(shipped("hypa"), shipped("hypa").abilities)}
        codec = SimpleNamespace(stream=LateSilence)
        parts = (SimulatedEngine(step_seconds), codec, text_encoder, profiles, settings)
        self.runtime = Runtime(settings)
        with standing_in(settings, "tts", Orpheus(*parts, self.admission)):
            asyncio.run(self.runtime.catalog.default_engine("tts").get())

    def metric(self, name):
        return self.runtime.metrics.registry.get_sample_value(f"speechkit_{name}")

    async def listen(self, *texts, due=0, pause=0, mode=STREAMED):
        async def script():
            for number, text in enumerate(texts):
                await asyncio.sleep(pause * bool(number))
                yield Say(text) if isinstance(text, str) else text

        origin, stream = self.loop.time(), StreamRecord(due)
        await asyncio.sleep(due)
        try:
            async for item in self.runtime.speech.stream(script(), SpeechReport(), mode):
                if isinstance(item, np.ndarray):
                    stream.chunks.append((self.loop.time() - origin, len(item) / 24000))
        except SpeechKitError as error:
            stream.error = error.code
            assert not stream.chunks, "A stream was refused after it had begun."
        return stream

    async def read_book(self):
        async def chapters():
            for text in cycle(SENTENCES):
                yield Say(text)

        async with aclosing(
            self.runtime.speech.stream(chapters(), SpeechReport(), BY_PARTS)
        ) as book:
            async for _ in book:
                self.book_items += 1

    async def load(self, arrivals, seconds, with_book=True):
        self.book_items = 0
        book = [asyncio.create_task(self.read_book())] if with_book else []
        for text in SENTENCES[:3]:
            await self.listen(text)
        streams = await asyncio.gather(*(self.listen(text, due=due) for due, text in arrivals))
        await cancel_and_wait(book)
        return summarize(streams, len(streams) / seconds, seconds, Criterion())

    def bench(self, streams, seconds=20, seed=0):
        arrivals = LoadPlan(duration=seconds, seed=seed).arrivals(streams / SECONDS_A_TEXT)
        return self.loop.run_until_complete(self.load(arrivals, seconds))


@pytest.fixture
def server(text_encoder, monkeypatch):
    loop = SkippingLoop()
    for module in TIMED_MODULES:
        clock = SimpleNamespace(monotonic=loop.time, perf_counter=loop.time)
        monkeypatch.setattr(f"{module}.time", clock)
    yield lambda step_seconds, guess=H100: Server(loop, text_encoder, step_seconds, guess)
    loop.run_until_complete(asyncio.sleep(1))
    loop.close()


@pytest.mark.slow
@pytest.mark.parametrize(("bandwidth", "speed"), [(3.35e12, 0.5), (1.2e12, 2)])
def test_it_holds_what_the_engine_truly_carries_and_refuses_the_rest(bandwidth, speed, server):
    guess = guess_step_time(bandwidth)
    capacity, served = guess.streams(speed), server(lambda n: guess.seconds(n) / speed, guess)
    near = served.bench(0.92 * capacity)
    assert not near.failed_on and near.playing_mean > 0.9 * capacity
    beyond = served.bench(2 * capacity)
    assert beyond.underrun_share == 0 and beyond.playing_mean > 0.9 * capacity
    assert [*beyond.errors] == ["overloaded"] and beyond.first_audio_p99 < 2.5
    assert served.book_items > 100
    assert served.metric("stream_capacity") == pytest.approx(capacity, rel=0.1)
    assert served.metric("underruns_total") == 0 < served.metric("streams_total")


@pytest.mark.parametrize(
    "step_seconds",
    [lambda n: 0.0025 + n * 1e-4, lambda n: max(0.006, n * 1.3e-4), lambda n: 0.003 + n**2 * 1e-6],
    ids=["steeper", "flat-at-first", "bent"],
)
def test_a_burst_at_a_new_server_does_not_stutter(step_seconds, server):
    served = server(step_seconds)
    burst = [(0, SENTENCES[8])] * 300
    step = served.loop.run_until_complete(served.load(burst, 6, with_book=False))
    assert step.underrun_share == 0 and step.playing_peak > 80


def test_long_streams_keep_their_places_from_part_to_part(server):
    served = server(lambda n: 0.004 + n * 4e-4, StepTime(0.004, 4e-4))
    long = [(0, " ".join([SENTENCES[8]] * 6))] * 18
    newcomers = [(1 + number / 10, SENTENCES[8]) for number in range(300)]
    step = served.loop.run_until_complete(served.load(long + newcomers, 30))
    assert step.underrun_share == 0 and step.errors["overloaded"] > 200


@pytest.mark.parametrize(
    ("opening", "arguments"),
    [([], {}), ([Pause(0.001)], {}), ([], {"mode": CONVERSATION})],
    ids=["plain", "after-a-pause", "answers"],
)
def test_one_key_s_long_streams_leave_the_engine_room_for_another_s(opening, arguments, server):
    served = server(lambda n: 0.004 + n * 4e-4, StepTime(0.004, 4e-4))

    async def listen(key, *first, **arguments):
        current_caller.set(Caller(key, has_other_keys=True))
        return await served.listen(*first, " ".join([SENTENCES[8]] * 5), **arguments)

    async def two_keys():
        greedy = (listen("acme", *opening, **arguments) for _ in range(24))
        return await asyncio.gather(listen("bola", due=3), *greedy)

    other, *greedy = served.loop.run_until_complete(two_keys())
    assert other.error is None and other.chunks[0][0] < 4
    share = 24 if opening or arguments else int(0.75 * served.admission.capacity)
    assert sum(not each.error for each in greedy) == share


def test_a_whole_reply_does_not_wait_for_another_key_s_long_list(server):
    served = server(lambda n: 0.004 + n * 4e-4, StepTime(0.004, 4e-4))
    ended = []

    async def speak(key):
        current_caller.set(Caller(key, has_other_keys=True))
        await served.runtime.speech.speak(from_text("Hello there.", SpeechOptions()))
        ended.append(key)

    async def two_keys():
        await asyncio.gather(*map(speak, ["acme"] * 4 * served.admission.total + ["bola"]))

    served.loop.run_until_complete(two_keys())
    assert ended.index("bola") < len(ended) / 2


def test_a_conversation_s_answer_waits_where_a_request_is_refused(server):
    served = server(lambda n: 0.006 + n * 0.004, StepTime(0.006, 0.004))

    async def three_callers():
        listen, text = served.listen, SENTENCES[8]
        return await asyncio.gather(listen(text), listen(text), listen(text, mode=CONVERSATION))

    first, request, answer = served.loop.run_until_complete(three_callers())
    assert (first.error, request.error, answer.error) == (None, "overloaded", None)
    assert answer.chunks[0][0] >= first.chunks[-1][0]


def test_a_stream_that_opens_with_a_pause_waits_for_a_place(server):
    served = server(lambda n: 0.006 + n * 0.004, StepTime(0.006, 0.004))

    async def two_callers():
        listen, text = served.listen, SENTENCES[8]
        return await asyncio.gather(listen(text), listen(Pause(5), text, due=0.5))

    first, second = served.loop.run_until_complete(two_callers())
    assert second.error is None and served.metric("underruns_total") == 0
    assert second.chunks[5][0] >= first.chunks[-1][0]  # Its pause came a second at a time.


def test_a_slow_device_refuses_nobody_and_counts_its_underruns(server):
    served = server(lambda n: 0.02 + n * 0.001, None)
    step = served.loop.run_until_complete(served.load([(0, SENTENCES[8])] * 20, 5, False))
    assert not step.errors and step.underrun_share == 1
    assert served.metric("stream_capacity") == 0
    assert served.metric("underruns_total") == served.metric("streams_total") == 23


def test_waiting_for_the_caller_s_text_is_no_underrun(server):
    served = server(H100.seconds)
    stream = served.loop.run_until_complete(served.listen(*SENTENCES[:2], pause=5))
    assert summarize([stream], 1, 1, Criterion()).underrun_share == 1
    assert served.metric("underruns_total") == 0


def settled(timer, truth, batches):
    for batch in batches:
        timer.observe(truth.seconds(batch), batch)
    return timer.capacity


def test_the_timer_follows_a_card_that_is_shared_for_a_while():
    timer, shared = StepTimer(H100), StepTime(2 * H100.fixed_seconds, 2 * H100.stream_seconds)
    for truth in (H100, shared, H100):
        for _ in range(12):
            timer.observe(truth.seconds(timer.capacity), timer.capacity)
        assert timer.capacity == pytest.approx(truth.streams(PACE), rel=0.05)


def test_a_quiet_hour_does_not_undo_what_a_busy_minute_taught():
    timer, truth = StepTimer(H100), StepTime(H100.fixed_seconds, 3 * H100.stream_seconds)
    settled(timer, truth, [1, 20, 40, 70] * 60)
    assert settled(timer, truth, [1] * 14400) == pytest.approx(truth.streams(PACE), rel=0.05)


def test_a_long_stall_never_opens_the_doors_to_everyone():
    timer = StepTimer(H100)
    settled(timer, H100, [200] * 10)
    assert settled(timer, StepTime(0.5, 0.001), [1] * 400) == 1


def test_a_stream_past_capacity_gets_429(scripted):
    three_frames_and_a_stall = [*speech(3)[:-1], 600.0]
    handler, _ = scripted(
        lambda text: three_frames_and_a_stall if "Zac" in text else speech(2),
        asr_engine="none",
    )
    settings = Settings(max_stream_wait_seconds=0.01)
    request = {"input": "Hello, Zac.", "response_format": "pcm"}
    with in_background(handler.kit) as url, httpx.Client(base_url=url, timeout=60) as client:
        eventually(lambda: client.get("/health").is_success)
        handler.kit.runtime.catalog.loaded_synthesizer.admission = plan_admission(
            settings, H100, permits=1
        )
        with client.stream("POST", "/v1/audio/speech", json=request) as playing:
            refused = client.post("/v1/audio/speech", json=request)
            metrics = client.get("/metrics").text
    assert (playing.status_code, refused.status_code) == (200, 429)
    assert refused.headers["retry-after"] == "1"
    assert "SPEECHKIT_MAX_STREAM_WAIT_SECONDS" in refused.json()["error"]["message"]
    assert "speechkit_stream_capacity 1.0" in metrics
