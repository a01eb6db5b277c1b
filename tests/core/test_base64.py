import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechkit.core.base64 import decode_base64
from speechkit.core.errors import InvalidRequestError, LimitError

PREFIXES = [
    "",
    " \n",
    "data:audio/wav;base64,",
    "DATA:;BASE64,",
    "data:audio/webm;codecs=opus;base64,",
    "data:video/webm; codecs=vp8,opus;base64,",
]


@given(
    st.binary(max_size=200),
    st.sampled_from(PREFIXES),
    st.sampled_from([base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes]),
    st.booleans(),
)
def test_every_dress_decodes_at_exactly_the_limit(data, prefix, dress, padded):
    text = dress(data).decode().replace("\n", "\r\n ")
    assert (
        decode_base64(prefix + (text if padded else text.replace("=", "")), "f", len(data)) == data
    )


@pytest.mark.parametrize("text", ["A", "AA*A", "AA==AA==", "ÀAAA", "AA\ud800A", "data:,hello"])
def test_other_text_is_refused_by_name(text):
    with pytest.raises(InvalidRequestError, match=r"^voice .*base64") as caught:
        decode_base64(text, "voice", 100)
    assert caught.value.param == "voice"
    assert "fetches" not in str(caught.value)


@pytest.mark.parametrize(
    "text", ["https://example.invalid/a", "/tmp/a.wav", "~/a", "C:\\a", "my voice.mp3", "blob:x"]
)
def test_a_url_or_path_is_explained(text):
    with pytest.raises(InvalidRequestError, match="fetches no URL and opens no path"):
        decode_base64(text, "voice", 100)


def test_the_limit_is_checked_before_decoding():
    with pytest.raises(LimitError, match="voice is 12 bytes; max is 11 bytes"):
        decode_base64("*" * 16, "voice", 11)
