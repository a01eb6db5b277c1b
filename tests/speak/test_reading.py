"""Wording, structure and SSML, from each way in to what the voice is given."""

from itertools import pairwise

import numpy as np
import pytest

from speechkit import SpeechKit
from speechkit.core.errors import InvalidRequestError, LimitError
from speechkit.core.transcript import Segment, Word
from speechkit.speak.timing import typed_sentences
from speechkit.speak.verify.mismatch import as_spoken
from speechkit.text.spoken.normalizer import Normalizer
from tests.helpers import REFERENCE, prose
from tests.models import handler_of
from tests.serving import in_thread
from tests.tones import PITCHES, SETTINGS, pitch, tone_backends

RATE = 24_000
MARKED = "## Order\n\nIt is **$5M**."


@pytest.fixture(scope="module")
def kit():
    with tone_backends(), SpeechKit(**SETTINGS, models="second=tones") as kit:
        yield kit


def said(speech):
    return [part.spoken for part in speech.parts]


def gaps(speech):
    return [round(b.start - a.end, 2) for a, b in pairwise(speech.parts)]


def ssml(kit, body, **options):
    return kit.speak(f'<speak xml:lang="en-GB">{body}</speak>', **options)


def test_pauses_follow_the_structure_and_the_speed(kit):
    text = "# Title\nOne here.\n\nTwo here:\n- Bread\n- Fish\n\n* * *\n\n🎉\n\nThe end."
    speech = kit.speak(text)
    assert said(speech) == ["Title.", "One here.", "Two here:", "Bread.", "Fish.", "The end."]
    assert gaps(speech) == [0.7, 0.6, 0.35, 0.35, 0.6]
    assert gaps(kit.speak("One.\n\n* * *\n\nTwo.", speed=2)) == [0.6]
    assert speech.parts[0].start == 0 and speech.parts[-1].end == speech.duration


def test_it_can_be_turned_off(kit):
    assert said(kit.speak(MARKED, normalize=False)) == [MARKED]
    assert said(ssml(kit, "It is $5", normalize=False)) == ["It is $5"]
    assert said(kit.speak("<speak>Hi</speak>", ssml=False)) == ["<speak>Hi</speak>"]


def test_parts_and_captions_keep_the_text_as_it_was_typed(kit):
    text = "Mr. Ade paid $5M 🎉 for it. They will call 0803 555 0142 at 9:00, or ﬁve."
    speech = kit.speak(text, timestamps=True, lexicon={"Ade": "Ah-day"})
    assert " ".join(part.text for part in speech.parts) == text
    assert "".join(sentence.text for sentence in speech.report.captions) == text
    assert said(speech)[0] == "Mister Ah-day paid five million dollars for it."


def test_a_typed_word_lasts_as_long_as_the_words_that_stand_for_it():
    wording = Normalizer()("Pay $5M <laugh> now.", "en")
    texts = ["Pay", " five", " million", " dollars", " now."]
    words = tuple(Word(text, at, at + 0.9) for at, text in enumerate(texts))
    (sentence,) = typed_sentences(wording, [Segment("".join(texts), 0, 4.9, words)])
    assert sentence.words == (Word("Pay", 0, 0.9), Word(" $5M", 1, 3.9), Word(" now.", 4, 4.9))


def test_a_transcript_s_figures_are_read_as_the_voice_was_given_them():
    text = "It is four five two one, for five million dollars"
    assert as_spoken("It is 4521, for $5M", "en", text).spoken == text


def test_markup_with_no_words_is_a_short_silence_and_a_warning(kit):
    speech = kit.speak("---")
    assert not speech.samples.any() and "only Markdown" in speech.report.warnings[0]


def test_the_settings_lexicon_yields_to_the_request_s(tmp_path):
    (path := tmp_path / "names.txt").write_text("Ade = Ah-day\nObi = Oh-bee")
    with tone_backends(), SpeechKit(**SETTINGS, lexicon=path, max_lexicon_characters=20) as kit:
        assert said(kit.speak("Ade Obi", lexicon=[("Obi", "Aw-bee")])) == ["Ah-day Aw-bee"]
        assert said(kit.speak("Ade Obi", normalize=False)) == ["Ade Obi"]
        with pytest.raises(LimitError, match="SPEECHKIT_MAX_LEXICON_CHARACTERS"):
            kit.speak("Hi", lexicon={"a": "b" * 30})


def test_every_way_in_reads_alike(kit):
    asked = {"lexicon": {"Order": "Awder"}, "language": "en"}
    started = kit.bridge.call(kit.runtime.catalog.default_engine("tts").get()).started
    started.clear()
    with in_thread(kit) as server:
        started.clear()
        kit.speak(MARKED, **asked)
        assert handler_of(kit)({"inputs": MARKED, "parameters": asked})["warnings"] == []
        assert server.post("/v1/audio/speech", json={"input": MARKED, **asked}).ok
    assert started == ["Awder.", "It is five million dollars."] * 3


def test_a_raw_stream_warns_of_its_last_paragraph(kit):
    text = "It is here.\n\n" * 20 + "It is due on 03/04/2025."
    with in_thread(kit) as server:
        reply = server.post("/v1/audio/speech", json={"input": text, "response_format": "pcm"})
    assert "SPEECHKIT_DATE_ORDER" in reply.headers["x-speechkit-warnings"]


def test_ssml_changes_voice_model_and_rate_and_keeps_its_breaks(kit):
    speech = ssml(
        kit,
        """<p><s>Twenty letters here.</s><s><voice name="high">Twenty letters
        here</voice>.</s></p><p><prosody rate="200%">Twenty letters here.</prosody>
        <break time="1.5s"/><break time="250ms"/><voice name="second">Bye.</voice></p>""",
    )
    assert said(speech) == [*["Twenty letters here."] * 3, "Bye."] and not speech.report.warnings
    assert gaps(speech) == [0.2, 0.6, 1.75]
    assert [round(part.end - part.start, 2) for part in speech.parts] == [1, 1, 0.5, 0.2]
    pieces = [speech.samples[round(p.start * RATE) : round(p.end * RATE)] for p in speech.parts]
    expected = [PITCHES[name] for name in ("low", "high", "low", "low")]
    assert [pitch(piece, RATE) for piece in pieces] == pytest.approx(expected, abs=6)


@pytest.mark.parametrize(
    ("body", "typed", "words"),
    [
        ('A <sub alias="Web 3">W3</sub> &amp; *b*', "A W3 & *b*", "A Web three and *b*"),
        ('<say-as interpret-as="characters">Ab1</say-as>', "Ab1", "A, B, one"),
        ('<say-as interpret-as="digits">1990</say-as>.', "1990.", "one nine nine zero."),
        (
            '<say-as interpret-as="cardinal">1990</say-as>',
            "1990",
            "one thousand nine hundred ninety",
        ),
        ('Henry <say-as interpret-as="ordinal">II</say-as>', "Henry II", "Henry second"),
        ('<say-as interpret-as="fraction">1+1/2</say-as>', "1+1/2", "one and a half"),
        ('<say-as interpret-as="date" format="md">3/4</say-as>', "3/4", "March fourth"),
        ('<say-as interpret-as="time">9:00</say-as>', "9:00", "nine o'clock"),
        ('<lang xml:lang="fr">2 <![CDATA[<ans>]]></lang>', "2 <ans>", "deux <ans>"),
        ('<say-as interpret-as="digits">-12.5</say-as>', "-12.5", "minus one two point five"),
        ('<say-as interpret-as="number" format="ordinal">2</say-as>', "2", "second"),
        ('<say-as interpret-as="date">????0922</say-as>', "????0922", "September twenty-second"),
        ('<prosody rate="0%">As it is</prosody>.', "As it is.", "As it is."),
        ("Ha <laugh/> ha<!-- note -->", "Ha <laugh> ha", "Ha <laugh> ha"),
    ],
)
def test_ssml_says_how_to_read_words(kit, body, typed, words):
    speech = ssml(kit, body)
    assert [(part.text, part.spoken) for part in speech.parts] == [(typed, words)]
    assert speech.report.warnings == []


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ('A <emphasis level="strong">big</emphasis> one', "<emphasis> (line 1, column 27)"),
        ('A <amazon:effect name="x">big</amazon:effect> one', "<amazon:effect>"),
        ('A <audio src="a.mp3"><desc>Bang</desc>big</audio> one', "<audio>"),
        ("<x>A</x><x>big</x>one", "<x>"),
        ('<prosody pitch="high">A big one</prosody>', "pitch of <prosody>"),
        ('<prosody rate="900%">A big one</prosody>', "held to"),
        ('A <say-as interpret-as="bleep">big</say-as> one', "'bleep' is not a known kind"),
        ('A <say-as interpret-as="ordinal">big</say-as> one', "does not fit 'big'"),
    ],
)
def test_other_ssml_is_a_warning_and_its_words_are_spoken(kit, body, warning):
    speech = ssml(kit, body)
    assert said(speech) == ["A big one"] and warning in speech.report.warnings[0]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("\n<speak>\n<p>Hi</s></speak>", "line 3, column 8: <p> is not closed"),
        ("<speak>Hi", "<speak> is not closed"),
        ("<speak>A & B</speak>", "line 1, column 11.*&amp;"),
        ("<speak>Ha <laugh></speak>", "Write <laugh/>"),
        ("<speak>Hi</speak> there", "junk after"),
        ('<speak><break time="2"/></speak>', "column 8: a break's time"),
        ('<speak><prosody rate="-100%">Hi</prosody></speak>', "a rate must"),
        ("<speak><sub>Hi</sub></speak>", "needs alias"),
        ('<speak xml:lang="zzzz">Hi</speak>', "not a language"),
        ('<!DOCTYPE speak [<!ENTITY a SYSTEM "a.txt">]><speak>&a;</speak>', "has a DTD"),
        ('<?xml version="1.0"?><!DOCTYPE speak SYSTEM "a.dtd"><speak>Hi</speak>', "has a DTD"),
        ("<speak>A&nbsp;B</speak>", "column 9: undefined entity"),
    ],
)
def test_bad_ssml_is_an_error_with_its_place(kit, text, fault):
    with pytest.raises(InvalidRequestError, match=fault) as caught:
        kit.speak(text)
    assert caught.value.param == "text"


@pytest.mark.parametrize("text", ["<speaker> is a tag", "Say <speak>this</speak>", "a <b> c"])
def test_other_text_with_angle_brackets_stays_text(kit, text):
    assert said(kit.speak(text)) == [text]


def test_an_element_does_not_part_a_number_from_its_sign_or_unit(kit):
    slow = '<prosody rate="slow">5</prosody>'
    speech = ssml(kit, f"Pay ${slow} for {slow} mg, then go.")
    assert said(speech) == ["Pay", "five dollars", "for", "five milligrams,", "then go."]


def test_a_heading_has_the_language_of_the_text_below_it(kit):
    assert said(kit.speak("# Top 5\n\nThey are here."))[0] == "Top five."


def test_breaks_past_the_limit_are_refused_before_any_speech_and_a_list_shares_it():
    text = '<speak>Hi<break time="3s"/></speak>'
    with tone_backends() as asked, SpeechKit(**SETTINGS, max_pause_seconds=5) as kit:
        with pytest.raises(LimitError, match="SPEECHKIT_MAX_PAUSE_SECONDS"):
            kit.speak(text.replace("3s", "6s"))
        assert asked == []
        assert len(np.concatenate(list(kit.stream(text.replace("3s", "6s"))))) > 6 * RATE
        replies = handler_of(kit)({"inputs": [text, text]})
    assert sorted("error" in reply for reply in replies) == [False, True]


def test_a_longer_text_may_have_longer_pauses():
    step = 'Breathe in, and slowly out.<break time="15s"/>'
    with tone_backends(), SpeechKit(**SETTINGS, max_extra_pause_seconds=1) as kit:
        assert kit.speak(f"<speak>{step * 3}</speak>").duration > 45
        with pytest.raises(LimitError, match="SPEECHKIT_MAX_EXTRA_PAUSE_SECONDS"):
            kit.speak('<speak>In.<break time="15s"/></speak>')


def test_the_pauses_between_a_stream_s_paragraphs_have_no_limit():
    with tone_backends(), SpeechKit(**SETTINGS, max_audio_seconds=2) as kit:
        assert len(np.concatenate(list(kit.stream("Go.\n\n" * 10)))) > 5 * RATE


def test_the_texts_of_a_list_share_the_limit_on_their_words():
    parameters = {"lexicon": {"a": "word " * 30}}
    with tone_backends(), SpeechKit(**SETTINGS, max_text_characters=100) as kit:
        replies = handler_of(kit)({"inputs": ["a", "a"], "parameters": parameters})
    errors = [reply["error"] for reply in replies if "error" in reply]
    assert len(errors) == 1 and "SPEECHKIT_MAX_TEXT_CHARACTERS" in errors[0]


def test_the_handler_gives_orpheus_the_text_as_it_is_unless_asked(scripted):
    handler, engine = scripted()

    def prompts(text, **parameters):
        engine.calls.clear()
        reply = handler({"inputs": text, "parameters": parameters})
        return [call.text.removeprefix("Eniola: ") for call in engine.calls], reply["warnings"]

    assert prompts(MARKED) == ([MARKED], [])
    assert prompts(MARKED, normalize=True) == (["Order.", "It is five million dollars."], [])
    assert prompts("Ade has $5", lexicon={"Ade": "Ah-day"}) == (["Ah-day has $5"], [])
    texts, (warning,) = prompts(text := "<speak>It is $5</speak>")
    assert texts == [text] and "parameters.ssml" in warning
    assert prompts(text, ssml=True) == (["It is $5"], [])
    assert prompts(text, normalize=True) == (["It is five dollars"], [])
    assert "ignored" in prompts("Hi", language="Yoruba")[1][0]
    assert "ignored" in prompts("Hi", language="Choose one")[1][0]


def test_ssml_finds_a_stored_voice_whose_transcript_is_not_rewritten(
    scripted, text_encoder, tmp_path
):
    handler, engine = scripted(voice_store=tmp_path, asr_engine="none")
    handler.kit.create_voice("Ada", [("It is $5.", REFERENCE / "hello.wav")])
    body = {"input": '<speak>It is $5. <voice name="Ada">It is $6.</voice></speak>'}
    with in_thread(handler.kit) as server:
        assert server.post("/v1/audio/speech", json=body | {"response_format": "pcm"}).ok
    first, second = engine.calls[-2:]
    assert (first.text, second.text) == ("Eniola: It is five dollars.", "It is six dollars.")
    assert tuple(second.prompt[2:11]) == text_encoder("It is $5.")


def test_a_voice_that_the_model_picks_lasts_through_every_paragraph(scripted):
    handler, engine = scripted()
    handler.kit.speak(f"Hello there.\n\n{prose(150)}\n\nGoodbye.", voice="random")
    first, *others = engine.calls
    opening = [*first.prompt, *first.tokens[:7]]
    assert len(others) > 2 and all(call.prompt[: len(opening)] == opening for call in others)


@pytest.mark.slow
def test_real_speech_is_verified_against_the_words_as_spoken(cpu_kit):
    text = "Mr. Green paid $5M in the 1990s, so call 0803 555 0142."
    speech = cpu_kit.speak(text, verify=True, timestamps=True)
    assert speech.report.passed and speech.report.warnings == []
    assert [word.text.strip() for word in speech.words] == text.split()
    paid, money = speech.words[2:4]
    assert money.end - money.start > 2 * (paid.end - paid.start)
    aliased = ssml(
        cpu_kit, 'Ask the <sub alias="World Health Organization">WHO</sub>.', verify=True
    )
    assert aliased.report.passed and "Health" in aliased.parts[0].check.heard
