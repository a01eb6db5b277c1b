"""No input makes a parser crash, and none drops a visible word without a warning."""

import json
import re
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scripts.stress.fuzz import PARSERS, SETTINGS, check, epub
from speechkit.formats.documents import read_document, text_book
from speechkit.formats.lexicons import read_lexicon
from speechkit.formats.ssml import Utterance, read_ssml
from speechkit.formats.subtitle_reader import read_subtitles


@pytest.mark.parametrize("parser", PARSERS)
@settings(max_examples=300)
@given(st.data())
def test_any_input_is_refused_or_read_to_its_end(parser, data):
    pieces = st.sampled_from(PARSERS[parser][1])
    runs = st.lists(pieces, max_size=12).map("".join) | st.characters(codec="utf-8")
    check(parser, "".join(data.draw(st.lists(runs, max_size=6))))


def nested(inner, *forms):
    """`@` stands for a visible word, and `{}` in a form for what it holds."""

    def wrapped(parts):
        return st.builds(str.format, st.sampled_from(forms), joined(parts, " "))

    return st.recursive(inner, wrapped, max_leaves=6)


def joined(parts, gap):
    return st.lists(parts, min_size=1, max_size=5).map(gap.join)


def numbered(template):
    """Each word becomes one of its own."""
    numbers = count()
    text = re.sub("@", lambda _: f"W{next(numbers)}x", template)
    return text, words(text)


def words(*texts):
    return re.findall(r"W\d+x", " ".join(texts))


def said(book):
    return words(*(block.text for block in book.blocks()))


INLINE_MARKDOWN = nested(
    st.sampled_from(["@", "`@`", "[@](/to)", "![@](a.png)", "@ <!-- unsaid --> @", "<@>", "@[^1]"]),
    *("*{}*", "**{}**", "~~{}~~", "_{}", "[{}", "{}]", "@ <b>{}</b>", "{} <br> @", "@ < {} > @"),
)
MARKDOWN = st.builds(
    str.format,
    st.sampled_from(
        [
            *("{}", "# {}", "{}\n===", "- {}\n  - @", "3. {}", "> {}", "    {}", "```\n{}\n```"),
            *("| {} | @ |\n|-|-|\n| @ | @ | @ |", "[^1]: {}", "<div>\n@\n</div>\n\n{}", "---\n{}"),
            *("<script> {}", "<style>\n{}", "<pre>{}", "<?php {}", "<![CDATA[ {}", "<textarea>{}"),
            *("<script>unsaid</script>\n\n{}", "<!-- unsaid -->\n{}", "[@]: {}"),
        ]
    ),
    INLINE_MARKDOWN,
)


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@given(joined(MARKDOWN, "\n\n").map(numbered))
def test_markdown_keeps_its_words_in_order(name, document):
    text, visible = document
    assert said(text_book(text, name)) == visible, text


HTML = nested(
    st.sampled_from(
        [
            "@",
            "@<br>@",
            '<img alt="@ @">',
            "<script>a<b</script>@",
            "<!--a-->@",
            "@ & @ < @",
            "<hr>@",
        ]
    ),
    *("<p>{}</p>", "<p>{}", "<h1>{}</h1>", "<b>{}", "{}</i>", "<ol><li>{}<li>@</ol>", "<x-y>{}"),
    *("<table><tr><td>{}<td>@</table>", "<table>{}</table>", "<head>{}", "{}</body></html>"),
    *("<a id='a'/>{}", "<title/>{}", "<i hidden>a</i>{}", "<style>{}", "<noscript>{}", "<body>{}"),
)


@given(joined(HTML, "\n").map(numbered))
def test_html_keeps_its_words_in_order(document):
    text, visible = document
    assert said(read_document(text.encode(), "a.html", None, SETTINGS)) == visible


@given(joined(HTML, "\f").map(numbered), st.data())
def test_an_epub_keeps_its_words_in_order_whatever_its_contents_say(document, data):
    text, visible = document
    pages = {f"p{number}": page for number, page in enumerate(text.split("\f"))}
    targets = st.sampled_from([*pages, *(f"{name}#a" for name in pages), "missing"])
    links = "".join(f'<li><a href="{to}">Part</a>' for to in data.draw(st.lists(targets)))
    items = "".join(f'<item id="{name}" href="{name}"/>' for name in pages)
    spine = "".join(f'<itemref idref="{name}"/>' for name in pages)
    package = f'<package><item href="n" properties="nav"/>{items}<spine>{spine}</spine></package>'
    book = epub(pages | {"n": f"<nav><ol>{links}</ol></nav>"}, package)
    assert said(read_document(book, "a.epub", None, SETTINGS)) == visible


SSML = nested(
    st.sampled_from(["@", "@.", "<break/>", "$", "<laugh/>", "<![CDATA[@]]>", "5"]),
    *("<p>{}</p>", "<s>{}</s>", '<voice name="a">{}</voice>', '<prosody rate="80%">{}</prosody>'),
    *('<sub alias="a">{}</sub>', '<say-as interpret-as="digits">{}</say-as>', "<x>{}</x>"),
    *('<lang xml:lang="fr">{}</lang>', "<emphasis>{}</emphasis>", "<break>{}</break>"),
)


@given(joined(SSML, "").map(numbered))
def test_ssml_keeps_its_words_in_order(document):
    text, visible = document
    entries, _ = read_ssml(f"<speak>{text}</speak>")
    phrases = (phrase for each in entries if isinstance(each, Utterance) for phrase in each.phrases)
    assert words(*(phrase.text for phrase in phrases)) == visible


ROW = nested(
    st.sampled_from(["@", "@ < @", "@ &amp; @", "<@>", "@<br>@", "♪ @"]),
    *(
        "<i>{}</i>",
        "<b>{}",
        "{{\\an8}}{}",
        "- {}",
        "<v Ada>{}",
        "<lang fr>{}</lang>",
        "[ {}",
        "{{{}",
    ),
)


@given(st.sampled_from(["", "WEBVTT\n\n"]), joined(joined(ROW, "\n"), "\f").map(numbered))
def test_subtitles_keep_their_words_in_order(header, document):
    text, visible = document
    cues = (f"00:0{n}.000 --> 00:0{n}.900\n{rows}" for n, rows in enumerate(text.split("\f")))
    read = read_subtitles(header + "\n\n".join(cues), "a")
    assert words(*(cue.text for cue in read.cues)) == visible


ENTRY = st.text("aỌ中5 '.-", min_size=1, max_size=8).map(str.strip).filter(bool)


@given(st.dictionaries(ENTRY, ENTRY), st.sampled_from(["\t", " = ", ";", ",", None]), st.data())
def test_a_lexicon_keeps_its_entries(tmp_path, entries, separator, data):
    ends = st.sampled_from(["\n", "\r\n", "\n\n", "\n# A note\n"])
    lines = (f"{word}{separator}{to}{data.draw(ends)}" for word, to in entries.items())
    (path := tmp_path / "a.txt").write_bytes(
        ("".join(lines) if separator else json.dumps(entries)).encode()
    )
    assert read_lexicon(path).pairs == tuple(entries.items())
