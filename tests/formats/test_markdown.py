import pytest

from speechkit.core.errors import LimitError
from speechkit.formats.markdown import markdown_blocks


def read(text, **options):
    return [(block.role, block.text) for block in markdown_blocks(text, **options)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_marks_go_and_structure_stays(newline):
    text = """---
title: Orders
tags: [a, b]
---
## Order

It is **ready**, _now_: see [the `docs`](https://example.com/a).[^1] ![A door](d.png)

- Bread
  1. Fish
• [x] Rice

***

> Quoted &amp; done

| Item | Price |
|---|---|
| Tea | $5 |

[ref]: https://example.com
"""
    assert read(text.replace("\n", newline)) == [
        ("heading", "Order"),
        ("paragraph", "It is ready, now: see the docs. A door"),
        ("item", "Bread"),
        ("item", "1. Fish"),
        ("item", "Rice"),
        ("section", "Quoted & done"),
        ("item", "Item, Price"),
        ("item", "Tea, $5"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "2*3*4 and x*y*z and 2**3",
        "Dial *737*1# or *901#",
        "snake_case_name and C# and #1",
        "[Ada]: Hello",
        "> 12 years: 2 tablets",
        "A <b>tag</b>, <laugh> and List<String>",
        "<div>\nnot html",
        "It was wrapped at the margin by Mr.\nGreen, who\nwrote it.",
        r"C:\Users\ada",
    ],
)
def test_what_only_looks_like_markdown_stays(text):
    assert [words for _, words in read(text)] == [text]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("---\nIt was late.\n---\nThen dawn.", ["It was late.", "Then dawn."]),
        ("---\nWarning: no alcohol\n---\nThanks.", ["Warning: no alcohol", "Thanks."]),
        (
            "Dose | mg\n---|---\n>40 kg | 75 | with food\nNext",
            ["Dose, mg", ">40 kg, 75, with food", "Next"],
        ),
        ("    An indented *paragraph*.", ["An indented paragraph."]),
        ("~~~ The End ~~~\nGo.\n~~~\n```Python\na\n```", ["The End", "Go.", "a"]),
        ("``` js\na\n```\n```py title=b\nc\n```\n```rust ignore\nd\n```", ["a", "c", "d"]),
        ("```Dear Ada,\nGo.\n```\n~~~ 第二章\n~~~", ["Dear Ada,\nGo.", "第二章"]),
        ("1984.\n\n2) Two", ["1984.", "2) Two"]),
        ("```\n2*3\n```\n\n[Ada](laughing) `4*5`", ["2*3", "[Ada](laughing) 4*5"]),
        (
            "Shopping list\nBread\nIt is urgent.\nGo now.",
            ["Shopping list", "Bread", "It is urgent.", "Go now."],
        ),
    ],
)
def test_no_word_is_taken_for_markup(text, words):
    assert [each for _, each in read(text)] == words


def test_a_file_may_hold_html():
    text = "<!-- note -->\n\nA <b>b</b><br>c <laugh> List<String>\n\n<div>d</div>\n\n<sigh>\nOh."
    words = " ".join(each for _, each in read(text, has_html=True))
    assert words.split() == ["A", "b", "c", "<laugh>", "List<String>", "d", "<sigh>", "Oh."]


def test_a_comparison_in_a_file_is_no_tag():
    assert read("If a<b and c>d.", has_html=True) == [("paragraph", "If a<b and c>d.")]


def test_a_nul_does_not_become_a_replacement_character():
    assert read("**Thank** you.\0") == read("**Thank** you.")


def test_nesting_that_the_parser_would_drop_is_refused():
    with pytest.raises(LimitError, match="nested deeper"):
        read("> " * 60 + "deep")
