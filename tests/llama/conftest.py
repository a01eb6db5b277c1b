import pytest


@pytest.fixture(scope="module", autouse=True)
def _own_cache(tmp_path_factory):
    """Keeps the tests' speech copies out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(scope="session")
def tiny_gguf(tiny_orpheus, tmp_path_factory):
    from scripts.test_models.gguf import write_float32

    write_float32(tiny_orpheus, path := tmp_path_factory.mktemp("gguf") / "tiny.gguf")
    return path


@pytest.fixture(scope="session")
def quantized_gguf(tiny_orpheus, tmp_path_factory):
    """Random weights in Q4_K_M. As with real ones, any change of rounding changes its tokens."""
    from scripts.test_models.gguf import write_q4_k_m

    path = tmp_path_factory.mktemp("gguf") / "quantized.gguf"
    shape = {"hidden_size": 512, "intermediate_size": 512, "num_hidden_layers": 4, "head_dim": 128}
    write_q4_k_m(tiny_orpheus, path, shape)
    return path
