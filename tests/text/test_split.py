import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from speechkit.core.errors import InvalidRequestError
from speechkit.text.length import EMOTION_TAG, is_speakable, spoken_length
from speechkit.text.split import MAX_WORD_CHARACTERS, halve, split_sentences, split_text

WORDS = ["a", "Then", "Ọ̀yọ́", "3.14", "1,000", "10:30", "<laugh>", "don't", "http://a.ng/b?c=d,e"]
FRAGMENTS = [*WORDS, *' \n\t\x1c.,!?…"»«()—。，中ก።\u0301\u200d\u0600🇳😀', "Dr.", "\n\n", "x" * 70]
messy = st.lists(st.sampled_from(FRAGMENTS), max_size=60).map("".join) | st.text()
prose = st.lists(
    st.tuples(st.sampled_from(WORDS), st.sampled_from([" ", " ", ", ", ". ", "\n"])).map("".join)
).map("".join)
sizes = st.floats(0.1, 150)


def assert_covers(parts, text):
    rest = text.strip()
    for part in parts:
        assert part
        assert part == part.strip()
        assert rest.startswith(part)
        rest = rest.removeprefix(part).lstrip()
    assert not rest


@settings(max_examples=400)
@given(messy, sizes)
@example("中\u0600 a", 1)
@example("中\u0600 ,中中", 4)
def test_nothing_is_lost_reordered_or_too_long(text, size):
    parts = split_text(text, size)
    assert_covers(parts, text)
    for part in parts:
        assert spoken_length(part) <= (
            size if len(part.split()) > 1 else max(size, MAX_WORD_CHARACTERS)
        )
    assert sum(len(EMOTION_TAG.findall(part)) for part in parts) == len(EMOTION_TAG.findall(text))


@given(messy.filter(str.strip))
def test_sentences_and_halves_lose_nothing(text):
    for parts in (split_sentences(text), halve(text.strip())):
        assert_covers(parts, text)
        assert len(parts) == 1 or all(map(is_speakable, parts))


@given(prose, sizes)
def test_words_numbers_and_tags_stay_whole(text, size):
    assert [word for part in split_text(text, size) for word in part.split()] == text.split()


@pytest.mark.parametrize(
    "marked",
    [
        "Dr. Ada met J. K. Rowling at No. 5 in the U.S. Embassy.| She said no.| Why?",
        "Bring fruit, e.g. Mangoes, etc. and more, etc.| Then go.",
        "It is 3.14 or 1,000 at 10:30.| See https://a.ng/x.y?z=1.| Born in 1999.| Yes.",
        '"Why?" he asked.| "Go home."| (He went.)| Well... maybe.| Wait...| Now!',
        "« Oui ! »| Il part.",
        "« Viens ! » dit-il.",
        "hello there.| how are you?| fine",
        "Steps:|\n1. Mix it|\n2. Bake it.|\n- Eat",
        "A title|\r\n\r\nA line that was\nWrapped by hand.",
        "Mo lọ sí Ọ̀yọ́.| Ó dára.| <laugh> Ẹ ṣé.",
        "你好。|他说：“走吧！”|好吗?|好",
        "كيف حالك؟| بخير.| नमस्ते।| ሰላም።| ደህና",
        "... One. * * *|\n\nTwo. !!!",
    ],
)
def test_sentences(marked):
    assert split_sentences(marked.replace("|", "")) == [each.strip() for each in marked.split("|")]


@pytest.mark.parametrize(
    ("marked", "size"),
    [
        ("One two. Three four.| Five six. Seven.", 25),
        ("When the rain stopped,| we all went out to the farm.", 40),
        ("Well, we all went out to| the farm to see it, too.", 45),
        ("roses are red|\nviolets are blue and so on", 30),
        ("We went to see| Dr. Ada in the town", 30),
        ("今天天气很好，|我们一起去公园吧。", 30),
        ("价格是|1,000.50|元", 10),
        ("One two three.|\n\n* * *\n\nFour.", 15),
        ("One two.| Three.\n\n* * *", 16),
        ("See| https://example.com/" + "path/" * 14 + "| now", 91),
        ("extraordinary| <laugh>| 1,000,000", 3),
    ],
)
def test_parts(marked, size):
    parts = split_text(marked.replace("|", ""), size)
    assert parts == [each.strip() for each in marked.split("|")]


def test_a_sentence_just_too_long_leaves_no_scrap():
    lengths = [len(part) for part in split_text("word " * 82, 200)]
    assert len(lengths) == 3
    assert max(lengths) - min(lengths) <= 5


@pytest.mark.parametrize("grapheme", ["ọ\u0300", "ที่", "🇳🇬", "👩\u200d🔬", "कि"])
def test_endless_words_are_cut_between_graphemes(grapheme):
    parts = split_text(grapheme * 101, 50)
    assert len(parts) > 1
    assert all(regex.fullmatch(f"(?:{grapheme})+", part) for part in parts)


@pytest.mark.parametrize(
    "marked",
    [
        "It rained all day.| We stayed in, and read our books.",
        "Hi. We stayed in all day,| and read our books.",
        "one two| three four",
        "a| extraordinarily",
        "今天天气|非常不错",
        "extraordinary",
        "Hello !",
        "",
    ],
)
def test_halve(marked):
    assert halve(marked.replace("|", "")) == [each.strip() for each in marked.split("|")]


def test_blank_text_has_no_parts():
    assert split_text(" \n", 10) == split_sentences(" \n") == []


@pytest.mark.parametrize("size", [0, -1, float("nan")])
def test_a_size_must_be_positive(size):
    with pytest.raises(InvalidRequestError, match="'size'"):
        split_text("Hello", size)


@pytest.mark.parametrize("unit", [".", " ", "\n", "\u0301", "a", "A. ", '."', "。", "🇳", "1,"])
def test_huge_repetitive_text_is_split(unit):
    text = "a" + unit * (100_000 // len(unit)) + "a"
    parts = split_text(text, 200)
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert max(map(spoken_length, parts)) <= 200
