import re

import pytest
from starlette.testclient import TestClient

from speechkit import SpeechKit
from speechkit.server.app import ROUTERS, create_app
from speechkit.server.policies import POLICIES, UNKNOWN_PATHS, policy_of
from tests.tones import SETTINGS, tone_backends


def test_every_route_has_a_row_and_every_row_a_route():
    with tone_backends(), SpeechKit(**SETTINGS) as kit:
        # Some versions of FastAPI list an included router in place of its routes.
        routes = [route for route in create_app(kit).routes if hasattr(route, "path")]
    routes += [route for router in ROUTERS for route in router.routes]
    names = {id(row): name for name, row in (POLICIES | UNKNOWN_PATHS).items()}
    row_by_route = {
        route.path: names[id(policy_of({"path": re.sub(r"{.*?}", "x", route.path)}))]
        for route in routes
    }
    assert {path for path, row in row_by_route.items() if row in UNKNOWN_PATHS} == set()
    assert set(row_by_route.values()) == set(POLICIES)


@pytest.mark.parametrize("root_path", ["", "/behind/a/proxy"])
def test_an_unknown_path_needs_a_key_and_is_refused_in_its_neighbours_dialect(root_path):
    with tone_backends(), SpeechKit(**SETTINGS, api_key="secret") as kit:
        client = TestClient(create_app(kit), root_path=root_path)

        def get(path):
            assert client.get(root_path + path).status_code == 401
            reply = client.get(root_path + path, headers={"authorization": "Bearer secret"})
            assert reply.status_code == 404
            return reply

        assert get("/nothing").json() == {"error": "Not Found"}
        assert get("/v1/nothing").json()["error"]["code"] == "not_found"
        assert get("/v2/voices/nothing").json()["detail"]["status"] == "not_found"
        assert get("/api/v1/nothing").text == "Not Found"
