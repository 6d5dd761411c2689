"""What API clients and parsers return. Each comes back with its data, and without its client, key or document."""

from collections.abc import Iterable, Mapping, MutableSequence
from importlib import import_module
from typing import Any

from pramana_proto.credential_names import is_credential
from pramana_proto.values.recipes import Columns, Known, exactly, library, made_from


def _stripe_object(fields: Any) -> Any:
    """As a member of another, since those get the class that their `object` field names."""
    return library("stripe").StripeObject.construct_from({"it": exactly(dict, fields)}, None)["it"]


def _stripe_secrets(given: Any) -> list[str]:
    """Of a new webhook endpoint or ephemeral key."""
    return [secret] if type(secret := given.to_dict(recursive=False).get("secret")) is str else []


def _slack(tag: str, module: str, name: str) -> Known:
    def describe(response: Any) -> Any:
        pause = {name: value for name, value in response.headers.items() if name.lower() == "retry-after"}
        return [response.data, response.status_code, response.http_verb, response.api_url, pause]

    def rebuild(described: Any) -> Any:
        fields = dict(zip(("data", "status_code", "http_verb", "api_url", "headers"), described, strict=True))
        return getattr(library(f"slack_sdk.web.{module}"), name)(client=None, req_args={}, **fields)

    return Known(tag, describe, rebuild)


def _elastic(kind: str) -> Known:
    def rebuild(described: Any) -> Any:
        transport, (body, status) = library("elastic_transport"), described
        meta = transport.ApiResponseMeta(status, "1.1", transport.HttpHeaders(), 0.0, None)
        return getattr(transport, f"{kind}ApiResponse")(**{"meta": meta} | ({} if kind == "Head" else {"body": body}))

    return Known(f"elastic_{kind.lower()}", lambda response: [response.body, response.meta.status], rebuild)


def _describe_message(message: Any) -> Any:
    """As text, in which secrets and the redactor's patterns are found. Other Google libraries have a `Message` too."""
    if not hasattr(message, "DESCRIPTOR") or is_credential(type(message).__name__):  # as Secret Manager's payload is
        return NotImplemented
    return [message.DESCRIPTOR.full_name, str(message)]


def _message_columns(value: Any, name: Any = "") -> Columns:
    inner: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, Mapping):
        inner = value.items()
    elif isinstance(value, MutableSequence):
        inner = ((name, item) for item in value if not isinstance(item, int | float))
    elif hasattr(value, "ListFields"):
        inner = ((field.name, item) for field, item in value.ListFields())
    yield name, [value]
    for key, item in inner:
        yield from _message_columns(item, key)


def _message(described: Any) -> Any:
    name, text = described
    descriptor = _protobuf("descriptor_pool").Default().FindMessageTypeByName(name)
    return _protobuf("text_format").Parse(text, _protobuf("message_factory").GetMessageClass(descriptor)())


def _protobuf(module: str) -> Any:
    return import_module(f"google.protobuf.{module}")


_KNOWN = {
    "stripe:StripeObject": Known("stripe", lambda given: given.to_dict(), _stripe_object, _stripe_secrets),
    "slack_sdk:SlackResponse": _slack("slack", "slack_response", "SlackResponse"),
    "slack_sdk:AsyncSlackResponse": _slack("async_slack", "async_slack_response", "AsyncSlackResponse"),
    **{f"elastic_transport:{kind}ApiResponse": _elastic(kind) for kind in ("Object", "List", "Text", "Binary", "Head")},
    "google:Message": Known("protobuf", _describe_message, _message, columns=_message_columns),
    "bs4:NavigableString": made_from(str, "NavigableString", "bs4.element", "NavigableString", str.__str__),
    "bs4:AttributeValueList": made_from(list, "AttributeValueList", "bs4.element", "AttributeValueList"),
    "bs4:AttributeDict": made_from(dict, "AttributeDict", "bs4.element", "AttributeDict"),
    "lxml:_ElementUnicodeResult": made_from(
        str, "ElementUnicodeResult", "lxml.etree", "_ElementUnicodeResult", str.__str__
    ),
    "msgspec:UnsetType": Known("unset", lambda _: None, lambda _: library("msgspec").UNSET),
}
KNOWN = {name: known._replace(revision=3) for name, known in _KNOWN.items()}
WITH_SUBCLASSES = ("stripe:StripeObject", "google:Message")
