import json
import tracemalloc

from hypothesis import given, settings
from hypothesis import strategies as st

from speechkit import Settings, SpeechKitError
from speechkit.wire.handler.request import PARAMETERS, TOP_FIELDS, parse_request

WORDS = st.sampled_from(["vc", "tts", "asr", "translate", "m1", "true", "1e999", "²", "9" * 5000])
LEAVES = st.one_of(
    st.none(), st.booleans(), st.integers(), st.just(10**4000), st.floats(), st.text(), WORDS
)
VALUES = st.recursive(
    LEAVES | st.binary(),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["text", "audio", "x"]), inner)
    ),
    max_leaves=6,
)
PARAMETER_OBJECTS = st.dictionaries(
    st.sampled_from([*PARAMETERS, *TOP_FIELDS]) | st.text(), VALUES, max_size=4
)
REQUESTS = VALUES | st.fixed_dictionaries(
    {"inputs": st.just("Hi") | VALUES, "parameters": PARAMETER_OBJECTS | VALUES},
    optional=dict.fromkeys(TOP_FIELDS, VALUES),
)
SETTINGS = Settings()


@settings(max_examples=600)
@given(REQUESTS)
def test_any_request_parses_or_raises_our_error(data):
    try:
        request = parse_request(data, SETTINGS)
    except SpeechKitError as error:
        assert 0 < len(str(error).encode()) < 500
    else:
        warnings = getattr(request, "speech", request).warnings
        assert len(json.dumps(warnings, ensure_ascii=False).encode()) < 5000


def test_a_flood_of_fields_costs_little():
    data = {"inputs": "Hi", "parameters": {f"field{i}" * 20: 1 for i in range(50_000)}}
    tracemalloc.start()
    warnings = parse_request(data, SETTINGS).speech.warnings
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert warnings[-1] == "49980 more fields were ignored."
    assert peak < 10 * 2**20
