"""What real tools return or raise comes back as the same type, without the credentials that it held."""

import sqlite3
from contextlib import closing
from importlib import import_module

import pydantic
import pytest

from pramana.capture import capture, served_tree
from pramana_proto.errors import UnrecordableError
from pramana_proto.values import from_tree, to_tree
from support.model import Raw

clients = pytest.mark.parametrize("library", ["httpx", "httpx2", "requests"])


def again(value):
    payload = capture(value)
    assert not payload.gap
    return from_tree(served_tree(payload.data)), payload.data


@clients
def test_a_response_and_its_error(model, needs, library):
    needs(library)
    key, token, cookie = (f"{name}-of-{library}-0123456789" for name in ("key", "token", "cookie"))
    headers = {"set-cookie": f"sid={cookie}", "link": f'<{model.url}/2?api_key={key}&page=2>; rel="next"'}
    model.script = lambda seen: Raw(f'{{"é": 1, "you sent": "{token}"}}'.encode(), 404, headers=headers)
    response = import_module(library).get(f"{model.url}/1?q=x&api_key={key}", headers={"x-token": token})
    with pytest.raises(Exception, match="404") as raised:
        response.raise_for_status()

    (served, error), payload = again([response, raised.value])
    assert [secret for secret in (key, token, cookie) if secret.encode() in payload] == []
    assert (type(served), type(error)) == (type(response), raised.type)
    for copy in (served, error.response):
        assert (copy.status_code, copy.json()["é"], copy.elapsed) == (404, 1, response.elapsed)
        assert (str(copy.url), copy.request.method) == (f"{model.url}/1?q=x", "GET")
        assert copy.links["next"]["url"] == f"{model.url}/2?page=2"
    with pytest.raises(raised.type):
        served.raise_for_status()
    assert again(served)[1] == again(response)[1]  # so it matches when it is passed on to another tool


def test_a_response_that_is_not_read_yet_is_left_alone(model):
    model.script = lambda seen: Raw(b"the body")
    with import_module("httpx2").stream("GET", model.url) as response:
        with pytest.raises(UnrecordableError):
            to_tree(response)
        assert response.read() == b"the body"


def test_a_row():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        row = connection.execute("""SELECT 1 AS id, 'x' AS "a""); b", count(*)""").fetchone()
    assert again(row)[0] == row


@pytest.mark.parametrize("hidden", [False, True])
def test_a_validation_error(hidden):
    class Order(pydantic.BaseModel, hide_input_in_errors=hidden):
        amount: int = pydantic.Field(gt=0)
        note: str

        @pydantic.field_validator("note")
        @classmethod
        def refuse(cls, note):
            raise ValueError("no notes")

    with pytest.raises(pydantic.ValidationError) as raised:
        Order(amount=-1, note="given text")
    error, payload = again(raised.value)
    assert (type(error), str(error)) == (pydantic.ValidationError, str(raised.value))
    assert (b"given text" in payload) != hidden
