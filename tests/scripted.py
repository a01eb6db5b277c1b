"""A stand-in language model for injecting faults, and a recorder for any engine."""

import asyncio
import random
from contextlib import aclosing
from dataclasses import dataclass, field

from tokenizers.pre_tokenizers import ByteLevel

from speechkit.core.protocols import TokenEngine
from speechkit.models.orpheus import vocabulary as ids
from speechkit.models.orpheus.frames import frame_tokens


def _byte_of_id():
    """The tiny tokenizer numbers bytes in the order of their printable stand-ins."""
    printable = [b for b in range(256) if chr(b) in ByteLevel.alphabet()]
    return printable + [b for b in range(256) if b not in printable]


BYTE_OF_ID = _byte_of_id()


def prompt_text(prompt):
    """The text of a tiny prompt's last turn."""
    start = len(prompt) - prompt[::-1].index(ids.START_OF_HUMAN) + 1
    return bytes(
        BYTE_OF_ID[i] for i in prompt[start : prompt.index(ids.END_OF_TEXT, start)]
    ).decode()


def speech(frames, seed=0):
    draw = random.Random(seed)
    codes = [[draw.randrange(4096) for _ in range(7)] for _ in range(frames)]
    return [*frame_tokens(codes), ids.END_OF_SPEECH]


def quick_speech(text):
    return speech(1 + len(text) // 10, seed=text)


class ScriptedEngine(TokenEngine):
    """`script(text)` gives the tokens; an exception among them is raised, a float is a pause."""

    parallel_parts = 4

    def __init__(self, script=None):
        self.script = script or quick_speech

    async def generate(self, prompt, sampling, priority):
        left = sampling.max_new_tokens
        for token in self.script(prompt_text(prompt)):
            if isinstance(token, Exception):
                raise token
            await asyncio.sleep(token if isinstance(token, float) else 0)
            if isinstance(token, int):
                yield [token]
                if not (left := left - 1):
                    return

    def close(self):
        pass


@dataclass
class Call:
    prompt: list
    sampling: object
    priority: int
    tokens: list = field(default_factory=list)

    @property
    def text(self):
        return prompt_text(self.prompt)


class Spy:
    def __init__(self, engine):
        self.inner = engine
        self.calls = []
        self.running = self.most_running = 0

    def __getattr__(self, name):
        return getattr(self.inner, name)

    async def generate(self, prompt, sampling, priority):
        self.calls.append(call := Call(list(prompt), sampling, int(priority)))
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        try:
            async with aclosing(self.inner.generate(prompt, sampling, priority)) as source:
                async for tokens in source:
                    call.tokens += tokens
                    yield tokens
        finally:
            self.running -= 1
