"""Pieces of a text give the voice the words that the whole text does, however it is split."""

import random
from dataclasses import replace
from itertools import pairwise, repeat
from unittest.mock import patch

import pytest
import regex

from speechkit import SpeechKit, SpeechKitError
from speechkit.core.options import SpeechOptions
from speechkit.core.speech_abilities import BuiltInVoice
from speechkit.speak.result import SpeechReport
from speechkit.speak.script import TextSignal, from_deltas, from_text
from tests.realtime.parts import calling, chat_server
from tests.server.text_sockets import text_socket
from tests.serving import with_tones
from tests.tones import SETTINGS, Tones, tone_backends

THINGS = """N500|₦1,250.50|$5 million|$1,250|£3.5bn|USD 20|20 kobo|KSh 1,200/=|-5|3.5|0.25|.5|2|1|12
1,000,000|1 000|3.5%|1/2|2 1/2|3rd|10-20|2 - 3|2*3|5 * 4|5 kg|1.8 m|900 sq. ft.|30 km/h|20 °C|1999
March 5, 2024|5 May 2024|Mon, 5 May|Sept. 3|2024-05-12|12/05/2024|the 1990s|Mon. to Fri.
9:30|9:30 a.m.|5 p.m.|14:05:59|9 a.m. to 5 p.m.|John 3:16|ratio 1:2|rating: 4/5
code 4821|code: 1234|PIN is 0042|call 0803 123 4567|Tel. 555 0100|+234 803 123 4567|v1.2.3
dial *737#|Springfield, IL 62704|N500 - N900|5 May - June 6
192.168.0.1|A1-B2|#5|ada@example.com|www.example.com|https://a.example/b?c=1,2
Dr. Ada|Prof. J. K. Obi|No. 5|St. John's Rd.|Smith, Jr.|e.g.|i.e.|etc.|approx. 20|the U.S.|fig. 3
Henry VIII|Part II|Acme Ltd.|vs.|AT&T|R&amp;D|snake_case|<laugh>|DO NOT GO|US|Adébáyọ̀|👍
your balance is|payments are due|press|we met at|it costs|and then|the children walked home|Yes|No
I am|The rest|million|people|to|is"""
WRAPS = (
    "**{}**", "*{}*", "_{}_", "__{}__", "`{}`", "~~{}~~", "[{}](https://a.example/b_1)", "({})",
    '"{}"', "see ![{}](a.png)", "***{}***", '[{}](https://a.example "The title")', "{}[^1]",
)  # fmt: skip
GAPS = (" ",) * 8 + (", ", ", ", ". ", ". ", ": ", "; ", "? ", "! ", " - ", "—", "... ", "\n")
BLOCKS = (
    *["{}."] * 6, "# {}", "## {}\n{}", "- {}\n- {}", "* {}\n    * {}", "1. {}\n2. {}",
    "> {}\n> {}", "+ {}", "- [x] {}", "• {}", "A {}\n===", "---", "```python\n{}\n\n{}\n```",
    "| {} | {} |\n|---|---|\n| {} | {} |", "[1]: https://a.example", "1) {}\n2) {}",
)  # fmt: skip


def some_text(draw):
    def words(depth=0):
        things = [
            draw.choice(WRAPS).format(words(1).replace("\n", " "))
            if not depth and draw.random() < 0.15
            else draw.choice(regex.split(r"[|\n]", THINGS))
            for _ in range(draw.randint(1, 3 if depth else 6))
        ]
        return "".join(thing + draw.choice(GAPS) for thing in things[:-1]) + things[-1]

    def block():
        shape = draw.choice(BLOCKS)
        lines = (words() for _ in range(4))
        gap = " " if {*shape} & {*"|=#"} else "\n"
        return shape.format(*(line.replace("\n", gap) for line in lines))

    return "\n\n".join([*(block() for _ in range(draw.randint(1, 3))), "Goodbye."])


def some_pieces(text, draw):
    edges = [0, *sorted(draw.sample(range(1, len(text)), len(text) // 4)), len(text)]
    return [text[start:end] for start, end in pairwise(edges)]


def splits(text, draw):
    """Whole, by characters with a pause after each, and at random with some pauses."""
    yield [text]
    yield [delta for character in text for delta in (character, TextSignal.LULL)]
    pieces = some_pieces(text, draw)
    yield [delta for piece in pieces for delta in (piece, TextSignal.LULL)[: draw.randint(1, 2)]]


@pytest.fixture(scope="module")
def live():
    voices = (BuiltInVoice("low", languages=("en",)),)
    english = patch.object(Tones, "abilities", replace(Tones.abilities, voices=voices))
    with english, chat_server() as chat, with_tones(chat_url=chat.url) as live:
        live.chat, live.started = chat, live.kit.runtime.catalog.loaded_synthesizer.started
        yield live


def words_in(lines):
    """Case and punctuation only shape the melody."""
    return regex.findall(r"[\w\p{Sc}%#&@+=/|*~[\]]+", " ".join(lines).lower())


def words_of(kit, text, early=20):
    """Of a whole text, or of a list of deltas."""

    async def deltas():
        for delta in text:
            yield delta

    async def read():
        asked, is_whole = SpeechOptions(language="en"), isinstance(text, str)
        script = from_text(text, asked) if is_whole else from_deltas(deltas(), asked, early)
        return [line async for line in kit.runtime.speech.words(script, SpeechReport())]

    return words_in(kit.bridge.call(read()))


@pytest.mark.parametrize("seed", range(4))
def test_every_split_is_read_as_the_whole_text(live, seed):
    draw = random.Random(seed)
    for text in (some_text(draw) for _ in range(60)):
        whole = words_of(live.kit, text)
        for deltas in splits(text, draw):
            assert words_of(live.kit, deltas, draw.choice([1, 20, None])) == whole, (text, deltas)


@pytest.mark.parametrize(
    "text",
    [
        "A 5* hotel, and *a very, very good* one. Dial *737#, or 2*3.",
        "Go [there](https://a.example/" + "b1-" * 250 + ") now.",
        "Go [there, " + "and on, " * 60 + "and on](https://a.example) now.",
        "a | b\r\n--|--\r\n1 | 200\r\n\r\n~~~js\r\nx\r\n~~~\r\nDone.",
        "Steps:\n\n1.\n2. 5 cups\n\n[Ada]: Hello, there.",
    ],
    ids=lambda text: text[:12],
)
def test_awkward_markup_is_read_as_if_whole(live, text):
    whole = [word for word in words_of(live.kit, text) if word != "|"]
    for deltas in splits(text, random.Random(0)):
        assert [word for word in words_of(live.kit, deltas) if word != "|"] == whole


def from_python(live, pieces):
    list(live.kit.stream(iter(pieces)))


def from_a_socket(live, pieces):
    with text_socket(live) as client:
        client.say(*pieces)


def from_a_context(live, pieces):
    with text_socket(live, multi=True) as client:
        for piece in pieces:
            client.send(piece, context_id="a")
        client.send(context_id="a", flush=True, close_context=True)
        client.until("isFinal", "a")


def from_a_chat_model(live, pieces):
    live.chat.reset()
    live.chat.scripts = [pieces]
    with calling(live) as caller:
        caller.ask()
        assert caller.answer()["status"] == "completed"


WAYS = [from_python, from_a_socket, from_a_context, from_a_chat_model]


@pytest.mark.parametrize("way", WAYS)
def test_the_voice_is_given_the_whole_texts_words_on_every_way_in(live, way):
    draw = random.Random(way.__name__)
    for text in (some_text(draw) for _ in range(8)):
        live.started.clear()
        way(live, pieces := some_pieces(text, draw))
        assert words_in(live.started) == words_of(live.kit, text), pieces


@pytest.mark.parametrize("way", WAYS)
def test_an_early_start_does_not_part_an_entry_of_the_servers_lexicon(tmp_path, way):
    (lexicon := tmp_path / "names.txt").write_text("Newcastle on Tyne = Newcassel")
    with chat_server() as chat, with_tones(chat_url=chat.url, lexicon=str(lexicon)) as live:
        live.chat = chat
        way(live, [*"We happily visited Newcastle on Tyne today."])
        assert "Newcassel" in live.kit.runtime.catalog.loaded_synthesizer.started[-1]


def test_pieces_of_ssml_are_read_as_ssml_in_python(live):
    live.started.clear()
    from_python(live, [*' <speak>It is <say-as interpret-as="digits">48</say-as>.</speak>'])
    from_python(live, [*"<sigh> Yes."])
    assert live.started == ["It is four eight.", "<sigh> Yes."]


def test_ssml_that_never_ends_is_refused_at_the_limit():
    with (
        tone_backends(),
        SpeechKit(**SETTINGS, max_stream_characters=100) as kit,
        pytest.raises(SpeechKitError, match="SPEECHKIT_MAX_STREAM_CHARACTERS"),
    ):
        list(kit.stream(repeat("<speak>")))
