"""What real tools return or raise comes back as the same type, without the credentials that it held."""

import sqlite3
import zlib
from contextlib import closing
from datetime import datetime
from importlib import import_module

import msgspec
import pydantic
import pytest
from google.protobuf import descriptor_pb2, message_factory, struct_pb2

from pramana.capture import Snapshot, capture, served_tree
from pramana_proto.errors import UnrecordableError
from pramana_proto.values import Encoder, from_tree, to_tree
from support.model import Raw

PAUSE = {"Retry-After": "3", "retry-after": "3"}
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


def served_as_it_was(value):
    """It must also match the original when it is passed on to another tool."""
    copy, payload = again(value)
    assert (type(copy), again(copy)[1]) == (type(value), payload)
    return copy


@pytest.mark.parametrize(
    ("library", "code"),
    [
        ("dateutil.tz", "datetime(2020, 1, 1, tzinfo=it.tzutc())"),
        ("dateutil.tz", "datetime(2020, 1, 1, tzinfo=it.tzlocal())"),
        ("dateutil.tz", "datetime(2020, 1, 1, tzinfo=it.tzoffset('IST', 19800))"),
        ("dateutil.tz", "datetime(2020, 10, 25, 2, 30, tzinfo=it.gettz('Europe/Paris'), fold=1)"),
        ("pytz", "datetime(2020, 1, 1, tzinfo=it.utc)"),
        ("pytz", "datetime(2020, 1, 1, tzinfo=it.FixedOffset(-90))"),
        ("pytz", "datetime(2020, 1, 1, tzinfo=it.timezone('Europe/Paris'))"),
        ("pytz", "it.timezone('Europe/Paris').localize(datetime(2020, 10, 25, 2, 30), is_dst=True)"),
        ("pendulum", "[it.datetime(2020, 1, 1, tz=zone) for zone in ('Europe/Paris', 'UTC', 2)]"),
        ("pendulum", "[it.naive(2020, 1, 1), it.date(2020, 1, 1)]"),
        ("arrow", "[it.get('2020-01-01'), it.get('2020-01-01').to('Asia/Tokyo')]"),
        ("bs4", "[(tag := it.BeautifulSoup('<p class=\"a b\">é</p>', 'html.parser').p).string, tag.attrs]"),
        ("lxml.html", "it.fromstring('<p>é</p>').xpath('//p/text()')"),
        (
            "google.protobuf.struct_pb2",
            "it.Value(list_value={'values': [{'number_value': 0.1}, {'string_value': 'é'}]})",
        ),
        ("urllib.parse", "it.urlparse('https://shop.example/a')"),
    ],
)
def test_a_library_s_value_prints_as_it_did(needs, library, code):
    needs(library.partition(".")[0])
    value = eval(code, {"it": import_module(library), "datetime": datetime})
    copy = served_as_it_was(value)
    assert (copy, repr(copy)) == (value, repr(value))


def test_a_message_that_is_named_like_a_secret_is_not_recorded():
    file = descriptor_pb2.FileDescriptorProto(name="vault.proto", message_type=[{"name": "SecretPayload"}])
    file.message_type[0].field.add(name="data", number=1, type="TYPE_STRING", label="LABEL_OPTIONAL")
    message = message_factory.GetMessages([file])["SecretPayload"](data="in the vault")
    assert b"vault" not in capture(message).data


def sqlite_row(key):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute("SELECT 'the shop' AS name, ? AS api_key", [key]).fetchone()


def nested_message(key):
    file = descriptor_pb2.FileDescriptorProto(name="tenant.proto", message_type=[{"name": "Tenant"}])
    fields = file.message_type[0].field
    for number, name in enumerate(("name", "api_key"), 1):
        fields.add(name=name, number=number, type="TYPE_STRING", label="LABEL_OPTIONAL")
    fields.add(name="branches", number=3, type_name="Tenant", type="TYPE_MESSAGE", label="LABEL_REPEATED")
    return message_factory.GetMessages([file])["Tenant"](name="the shop", branches=[{"api_key": key}])


@pytest.mark.parametrize(
    ("library", "code"),
    [
        ("sqlite3", "sqlite_row(key)"),
        ("collections", "it.namedtuple('Tenant', row)(**row)"),
        ("sqlalchemy.engine", "it.result_tuple(list(row))(list(row.values()))"),
        ("asyncpg.protocol.protocol", "it._create_record({'name': 0, 'api_key': 1}, tuple(row.values()))"),
        ("pandas", "it.DataFrame([row])"),
        ("pandas", "it.DataFrame([row]).iloc[0]"),
        ("pandas", "it.DataFrame([row]).set_index('name')['api_key']"),
        ("pandas", "it.DataFrame([row]).set_index('api_key')"),
        ("pandas", "it.DataFrame([row]).groupby(['name', 'api_key']).size()"),
        ("numpy", "it.array([tuple(row.values())], [(name, 'U64') for name in row])"),
        ("google.protobuf", "nested_message(key)"),
        ("google.protobuf.json_format", "it.ParseDict({'all': [row]}, struct_pb2.Struct())"),
    ],
)
def test_a_column_that_is_named_like_a_key_is_masked(needs, library, code):
    needs(library.partition(".")[0])
    key = f"key-{zlib.crc32(code.encode()):020}"  # its own, since the process remembers those that it has seen
    row = {"name": "the shop", "api_key": key}
    value = eval(code, globals() | {"struct_pb2": struct_pb2, "it": import_module(library), "key": key, "row": row})
    (older := Snapshot()).revision = 2
    older.take(value)
    assert key.encode() in capture(key).data  # an older trace has it in clear, and must still match
    payload = capture(value)
    assert (payload.gap, key.encode() in payload.data, b"the shop" in payload.data) == ("", False, True)


def test_categories_that_masking_made_equal_are_served(needs):
    needs("pandas")
    keys = [f"category-{number}-8d7f6a5c4b3e2d1f" for number in range(2)]
    frame = import_module("pandas").DataFrame({"api_key": keys}, dtype="category")
    column = from_tree(served_tree(capture(frame).data))["api_key"]
    assert (column.tolist(), column.dtype) == (["[[credential]]"] * 2, "category")


def test_an_older_trace_s_zone_is_described_as_it_was(needs):
    needs("pytz")
    (older := Encoder()).revision = 2
    tree = older.encode(datetime(2020, 1, 1, tzinfo=import_module("pytz").utc))
    assert tree == {"$": "datetime", "v": ["2020-01-01T00:00:00+00:00", None, "UTC", 0]}


class Basket(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    all_items: list
    note: str | msgspec.UnsetType = msgspec.UNSET


def test_a_struct_unless_its_own_code_would_run_again():
    class Doubling(msgspec.Struct):
        amount: int

        def __post_init__(self):
            self.amount *= 2

    assert served_as_it_was(basket := Basket(all_items=[1])) == basket
    with pytest.raises(UnrecordableError, match="Doubling"):
        to_tree(Doubling(1))


def test_stripe_s_objects_and_errors(model, needs):
    needs("stripe")
    stripe, key = import_module("stripe"), "sk_test_0123456789abcdef"
    stripe.enable_telemetry = False
    refunds = stripe.StripeClient(key, base_addresses={"api": model.url}).v1.refunds
    made = b'{"id": "re_1", "object": "refund", "charge": {"id": "ch_1", "object": "charge"}, "metadata": {"a": "b"}}'
    hook = stripe.WebhookEndpoint.construct_from({"secret": "whsec_0123456789"}, key)
    assert b"whsec" not in again(hook)[1]
    model.replies(Raw(made), Raw(b'{"error": {"type": "card_error", "code": "expired_card", "message": "No"}}', 402))
    refund = refunds.create({"amount": 20})
    with pytest.raises(stripe.CardError) as raised:
        refunds.create({"amount": 20})

    copy = served_as_it_was(refund)
    assert (str(copy), type(copy.charge), copy.metadata["a"]) == (str(refund), stripe.Charge, "b")
    error, payload = again([raised.value, refund])
    assert (type(error[0]), error[0].error.code, key.encode() in payload) == (stripe.CardError, "expired_card", False)


def test_slack_s_responses_and_errors(model, needs):
    needs("slack_sdk")
    slack, token = import_module("slack_sdk"), "xoxb-0123456789-abcdef"
    client = slack.WebClient(token, base_url=f"{model.url}/")
    model.replies(Raw(b'{"ok": true, "ts": "1.5"}'), Raw(b'{"ok": false, "error": "ratelimited"}', 429, headers=PAUSE))
    sent = client.chat_postMessage(channel="c", text="t")
    with pytest.raises(slack.errors.SlackApiError) as raised:
        client.chat_postMessage(channel="c", text="t")

    assert served_as_it_was(sent)["ts"] == "1.5"
    error, payload = again(raised.value)
    assert (error.response["error"], error.response.headers, token.encode() in payload) == ("ratelimited", PAUSE, False)


def test_elasticsearch_s_responses(needs):
    needs("elastic_transport")
    transport = import_module("elastic_transport")
    meta = transport.ApiResponseMeta(404, "1.1", transport.HttpHeaders(), 0.5, None)
    assert served_as_it_was(transport.ObjectApiResponse({"hits": []}, meta))["hits"] == []
    assert not served_as_it_was(transport.HeadApiResponse(meta))


LAZY = """
    import os, pramana
    from effects import ran

    def fetch():
        import requests
        requests.get(os.environ["OPENAI_BASE_URL"]).raise_for_status()

    @pramana.tool
    def indirect():
        fetch()

    @pramana.tool
    def title():
        from bs4 import BeautifulSoup
        import connects
        return BeautifulSoup(ran("title") + "<br>", "html.parser").contents[0]

    @pramana.tool
    def direct():
        import requests
        requests.get(os.environ["OPENAI_BASE_URL"]).raise_for_status()

    for tool in (indirect, title, direct):
        try:
            print(type(found := tool()), found)
        except Exception as error:
            print(type(error).__name__, error, tool is direct and error.response.status_code)
"""


def test_a_library_that_only_the_tool_imports(project, model, agent, needs):
    needs("requests", "bs4")
    model.script = lambda seen: Raw(b"", 404)
    project.write("connects.py", "import effects\neffects.ran('connects')")
    agent.replays_exactly(agent.record(LAZY))

    project.edit("agent.py", "from bs4 import BeautifulSoup", "pass")
    [found] = agent.replay(expect=1)["divergences"]
    assert "bs4.element is not imported: import it at the top" in found["reason"]
