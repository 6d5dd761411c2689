"""Credentials, tokens and redacted text reach no file, and the run still replays."""

import json
import secrets as real_secrets
import sys
from types import ModuleType

import pytest

from pramana import capture
from pramana.privacy.placeholders import Placeholders
from pramana.privacy.redaction import Redactor
from pramana.privacy.remembered import MOST_SECRETS
from pramana_proto.credential_names import is_credential_variable
from pramana_proto.http import Reply
from support.model import Raw, Say
from support.project import KEYS

TOKENS = """
import base64, json, os, secrets, string, sys
import httpx2, openai, pramana

os.environ["LATE_API_TOKEN"] = os.environ.get("LATE_API_TOKEN") or "loaded-from-a-dotenv-file"

@pramana.tool
def mail(*links, **more): return {"sent": links}

@pramana.tool
def issue(): return secrets.token_hex(12)

drawn = [
    secrets.token_urlsafe(), secrets.token_hex(16), os.urandom(16).hex(), base64.b64encode(os.urandom(18)).decode(),
    "".join(secrets.choice(string.ascii_letters + string.punctuation) for _ in range(14)),
    "".join(secrets.choice(string.ascii_letters) for _ in range(14)),
    f"{secrets.randbelow(10**12):012d}", issue(),
]
links = [f"https://shop.example/reset?t={token}" for token in drawn]
print(mail(*links, key=os.environ["LATE_API_TOKEN"])["sent"][0] == links[0])
client = openai.OpenAI(
    default_headers={"X-Tenant-Secret": "header-value-7c1f0e", "Cookie": "sid=cookie-value-55aa01"},
    default_query={"api-key": "query-value-91be77", "api-version": "1"}, max_retries=0,
)
chunks = client.chat.completions.create(model="m", messages=[{"role": "user", "content": drawn[0]}], stream=True)
print("".join(chunk.choices[0].delta.content or "" for chunk in chunks) == f"Your link: {drawn[0]}.")
try:
    client.chat.completions.create(model="m", messages=[])
except openai.AuthenticationError as error:
    print(error.status_code, os.environ["DATABASE_URL"])
json.dump(drawn, open("drawn.json", "w"))
"""
REDACTED = """
import json, anthropic, openai, pramana

@pramana.tool
def customer(email): return {"email": email, "ssn": "078-05-1120", "tier": 1}

found = customer(input())
messages = [{"role": "user", "content": json.dumps(found)}]
with anthropic.Anthropic().messages.stream(model="m", max_tokens=9, messages=messages) as stream:
    print(stream.get_final_message().content[0].text)
for chunk in openai.OpenAI().chat.completions.create(model="m", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="")
"""
REDACTOR = """
import re
def text_only(text): return re.sub(r"[\\w.]+@[\\w.]+\\w|\\d{3}-\\d\\d-\\d{4}", "<private>", text)
def by_key(value):
    if isinstance(value, dict):
        return {key: "<private>" if key == "ssn" else item for key, item in value.items()}
    return re.sub(r"[\\w.]+@[\\w.]+\\w", "<private>", value)
def broken(value): raise ValueError(value)
"""


def texts_of(project):
    """Stored bytes, with each stream's deltas joined as well."""
    stored = project.stored_bytes()
    for step in project.trace().steps:
        lines = step.output.bytes().splitlines() if step.output else []
        events = [json.loads(line[6:]) for line in lines if line.startswith(b"data: {")]
        deltas = [(event.get("choices") or [event])[0].get("delta", {}) for event in events]
        stored += "".join(delta.get("content") or delta.get("text") or "" for delta in deltas).encode()
    return stored


def test_credentials_and_tokens_are_nowhere(project, model):
    def script(seen):
        if messages := seen.json["messages"]:
            return f"Your link: {messages[0]['content']}."
        echo = {"error": {"message": f"bad: {seen.headers['authorization']} {seen.headers['cookie']} {seen.path}"}}
        return Raw(json.dumps(echo).encode(), 401, headers={"set-cookie": "sid=new-cookie-3d9f"})

    model.script = script
    project.write("agent.py", TOKENS)
    project.env["DATABASE_URL"] = "postgresql://shop:url-password-1c2d@db/shop"
    assert project.record().stdout.startswith("True\nTrue\n401")
    drawn = json.loads((project.path / "drawn.json").read_text())
    done = project.replay()
    assert (done.verdicts, done.stdout[:13]) == (["exact"], "True\nTrue\n401")
    everything = texts_of(project) + (project.path / "replay-report.json").read_bytes()
    fixed = ["header-value", "cookie-value", "query-value", "new-cookie", "url-password", "dotenv-file"]
    for secret in [*drawn, *fixed, KEYS["OPENAI_API_KEY"]]:
        assert secret.encode() not in everything and json.dumps(secret)[1:-1].encode() not in everything


@pytest.mark.parametrize("function", ["text_only", "by_key"])
def test_the_redactor_sees_decoded_and_reassembled_values(project, model, function):
    model.script = lambda seen: Say("I wrote to someone.else@example.com today.")
    project.write("agent.py", REDACTED)
    project.write("privacy.py", REDACTOR)
    project.env["PRAMANA_REDACT"] = f"privacy:{function}"
    assert project.record(stdin="a.customer@example.org\n").stdout.count("someone.else@example.com") == 2
    assert "078-05-1120" in model.requests[0].body.decode()
    stored = texts_of(project)
    assert [text for text in (b"someone.else", b"a.customer", b"078-05") if text in stored] == []
    done = project.replay()
    assert (done.verdicts, done.traces[0]["redacted_matches"]) == (["exact"], 3)


def test_a_redactor_that_raises_drops_the_payload(project):
    project.write("agent.py", "import pramana\n@pramana.tool\ndef f(x): return x\nprint(f('private' + ' words'))")
    project.write("privacy.py", REDACTOR)
    done = project.record(env={"PRAMANA_REDACT": "privacy:broken"})
    assert (done.stdout, project.traces()[0]["status"]) == ("private words\n", "incomplete")
    assert b"private words" not in project.stored_bytes() + done.stderr.encode()
    assert "the redactor privacy:broken raised ValueError" in done.stderr


@pytest.mark.parametrize("offset", range(9))
def test_one_of_thousands_of_tokens_is_found_wherever_it_lies(offset):
    placeholders, tokens = Placeholders(), [real_secrets.token_urlsafe(12) for _ in range(2000)]
    for label, token in enumerate(tokens):
        placeholders.add_token(label, token)
    text = b"x" * offset + tokens[77].encode()
    assert placeholders.mask(text) == b"x" * offset + b"[[secret-77]]"
    assert placeholders.unmask(placeholders.mask(text)) == text


def test_which_variables_are_credentials():
    credentials = ["OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID", "HF_TOKEN", "PGPASSWORD", "db_pass"]
    others = [
        "PWD",
        "OLDPWD",
        "MAX_TOKENS",
        "TOKENIZERS_PARALLELISM",
        "SSH_AUTH_SOCK",
        "GIT_AUTHOR_NAME",
        "KEY_FILE",
        "PATH",
    ]
    assert [name for name in credentials + others if is_credential_variable(name)] == credentials


def test_keys_that_a_run_is_given_by_name(project):
    project.write(
        "agent.py",
        """
        import dataclasses, sys, pramana
        @dataclasses.dataclass
        class Tenant:
            openai_api_key: str
        @pramana.tool
        def sign_in(api_key): return {200: "OK", "access_token": "issued-by-" + "the-server"}
        @pramana.run
        def handle(tenant): return sign_in(tenant.openai_api_key)
        sign_in(sys.argv[1].partition("=")[2])
        handle(Tenant("from-a" + "-vault-1234"))
        """,
    )
    project.record("--api-key=typed-on-the-line")
    assert [key for key in (b"issued-by", b"vault-1234", b"typed-on") if key in project.stored_bytes()] == []
    assert project.replay("--all", "--", "python", "agent.py", "--api-key=any-other-key").verdicts == ["exact", "exact"]


@pytest.mark.parametrize(
    ("value", "text", "masked"),
    [
        ("hunter2", "log in with hunter2.", "log in with *."),
        ("hunter2", r'"first\nhunter2"', r'"first\n*"'),
        ("hunter2", "hunter22 xhunter2", "hunter22 xhunter2"),
        ("admin", '{"user":"admin","password":"admin"}', '{"user":"admin","password":"*"}'),
        ("admin", r'"{\"db_pass\": \"admin\"}"', r'"{\"db_pass\": \"*\"}"'),
        ("admin", "postgresql://admin:admin@db/admin", "postgresql://admin:*@db/admin"),
        ("admin", '["--password","admin"] PWD=admin', '["--password","*"] PWD=*'),
        ("admin", "Ask the admin. The password is admin.", "Ask the admin. The password is *."),
        ("1234", '{"password":1234,"token":"1234"}', '{"password":1234,"token":"*"}'),
        ("true", '{"secret":"true"}', '{"secret":"true"}'),
    ],
)
def test_a_short_password_is_masked_wherever_it_can_be_told_from_prose(monkeypatch, value, text, masked):
    monkeypatch.setenv("DB_PASSWORD", value)
    placeholders = Placeholders()
    assert placeholders.mask(text.encode()) == masked.replace("*", "[[env:DB_PASSWORD]]").encode()
    assert placeholders.unmask(placeholders.mask(text.encode())) == text.encode()


def test_short_passwords_reach_no_file_and_the_run_replays_without_them(project):
    project.write(
        "agent.py",
        """
        import os, pramana
        @pramana.tool
        def query(url, login, password): return f"refused {login}"
        print(query(os.environ.get("DATABASE_URL"), os.environ["SMTP_PASS"], password=os.environ["DB_PASSWORD"]))
        """,
    )
    url = {"DATABASE_URL": "postgresql://shop:lamp@db/shop"}
    project.record(env=url | {"SMTP_PASS": "hunter2", "DB_PASSWORD": "tiger"})
    assert [word for word in (b"lamp", b"hunter2", b"tiger") if word in project.stored_bytes()] == []
    assert project.replay(env=url).verdicts == ["exact"]


def test_a_token_outlasts_newer_ones_while_its_run_is_going_or_it_is_in_use(project):
    project.write(
        "agent.py",
        """
        import secrets, pramana
        from pramana.privacy.remembered import MOST_SECRETS
        use = pramana.tool(lambda token: None)
        issue = pramana.run(pramana.tool(lambda count: [secrets.token_hex(8) for _ in range(count)]))
        signing_key, [session] = secrets.token_hex(16), issue(1)
        for _ in range(6):
            issue(MOST_SECRETS // 4)
            use(session)
        use(signing_key)
        open("drawn", "w").write(f"{signing_key} {session}")
        """,
    )
    project.record()
    stored = project.stored_bytes()
    assert [token in stored for token in (project.path / "drawn").read_bytes().split()] == [False, False]


def test_memory_for_secrets_is_bounded():
    placeholders = Placeholders()
    for label in range(2 * MOST_SECRETS):
        placeholders.add_token(label, f"token-number-{label}-end")
    assert placeholders.mask(b"token-number-0-end token-number-8000-end") == b"token-number-0-end [[secret-8000]]"


def events(template, *pieces):
    return b"".join(template % piece for piece in pieces)


HALVES = (b"write to someone.el", b"se@example.com")
GEMINI = b'data: {"candidates":[{"content":{"parts":[{"text":"%s"}]}}]}\r\n\r\n'
SPLIT = (b"\\ud83d", b"\\ude00 " + HALVES[0], HALVES[1])
STREAMS = {
    "gemini": ("text/event-stream", events(GEMINI, *HALVES)),
    "ollama chat": ("application/x-ndjson", events(b'{"message":{"content":"%s"}}\n', *HALVES)),
    "ollama generate": ("application/x-ndjson", events(b'{"response":"%s"}\n', *HALVES)),
    "half an emoji": ("text/event-stream", events(b'data: {"delta":"%s"}\n\n', *SPLIT)),
    "plain text": ("text/event-stream", b"event: note\ndata: someone.else@example.com\n\ndata: [DONE]\n\n"),
    "odd numbers": ("application/json", b'{"ssn":"someone.el","score":NaN,"cut":"\\ud83d","id":%d}' % (2**70 + 1)),
}


@pytest.mark.parametrize("name", STREAMS)
def test_the_redactor_reaches_into_every_kind_of_reply(monkeypatch, name):
    redactors, (kind, body) = ModuleType("redactors"), STREAMS[name]
    exec(REDACTOR, vars(redactors))
    monkeypatch.setitem(sys.modules, "redactors", redactors)
    monkeypatch.setattr(capture, "redactor", Redactor("redactors:by_key"))
    kept = capture.capture_reply(Reply(200, {"content-type": kind}, body).pack(), saw_secret=False)
    assert kept.redacted and b"<private>" in kept.data and b"someone.el" not in kept.data
    assert [mark in kept.data for mark in (b"[DONE]", b"1180591620717411303425")] == [b"DONE" in body, b"NaN" in body]


def test_a_secret_in_a_tool_s_headers_url_or_json(project):
    project.write(
        "agent.py",
        """
        import base64, json, os, urllib.parse, pramana
        post, key = pramana.tool(lambda *given, **named: given), os.environ["SHOP_API_KEY"]
        post(urllib.parse.quote(key), urllib.parse.urlencode({"k": key}), json.dumps([key]))
        post(headers={"Authorization": "Basic " + base64.b64encode(b"ann:" + key.encode()).decode()})
        post(headers={"authorization": "Bearer Zq3vXk8m-1", "X-Api-Key": "Zq3vXk8m-2", "Cookie": "sid=Zq3vXk8m-3"})
        post(payment={"authorization": "auth-77012345"})
        """,
    )
    project.record(env={"SHOP_API_KEY": "a/b+c d\u00e9=Zq3vXk8m"})
    inputs = [step.input.bytes() for step in project.trace().steps]
    assert b"Zq3vXk8m" not in project.stored_bytes()
    assert b"Basic [[credential]]" in inputs[1] and b"auth-77012345" in inputs[3]
    assert project.replay().verdicts == ["exact"]


def test_a_variable_is_masked_however_it_comes_into_the_environment(project):
    project.write(
        "agent.py",
        """
        import os, pramana
        from unittest import mock
        ways = [
            lambda value: os.environ.__setitem__("SHOP_TOKEN", value),
            lambda value: os.environ.update(SHOP_TOKEN=value),
            lambda value: os.environ.setdefault("MAIL_TOKEN", value),
            lambda value: os.environb.update({b"SHOP_TOKEN": value.encode()}),
            lambda value: mock.patch.dict(os.environ, BANK_TOKEN=value).start(),
            lambda value: setattr(os, "environ", {**os.environ, "SHOP_TOKEN": value}),
            lambda value: os.environ.update(SHOP_TOKEN=value),
        ]
        if hasattr(os, "reload_environ"):
            ways.insert(0, lambda value: (os.putenv("SHOP_TOKEN", value), os.reload_environ()))

        @pramana.tool
        def load(number):
            ways[number](value := f"fetched-from-the-vault-{number}")
            return value

        print(all(load(number).startswith("fetched") for number in range(len(ways))))
        """,
    )
    assert project.record().stdout == "True\n"
    assert b"from-the-vault" not in project.stored_bytes()
    assert len(project.trace().steps) >= 7


@pytest.mark.parametrize("ask", ["getpass.getpass()", "click.prompt('Key', hide_input=True, err=True)"])
def test_a_password_that_is_asked_for(project, ask):
    project.write(
        "agent.py",
        f"""
        import getpass, os, warnings, click, pramana
        warnings.simplefilter("ignore")
        os.getsid(0) == os.getpid() or os.getpgid(0) == os.getpid() or os.setsid()  # no terminal to ask at
        log_in = pramana.tool(lambda user, word: word == "correct horse")
        print(log_in(input(), {ask}), input())
        """,
    )
    assert project.record(stdin="ada\ncorrect horse\nnext\n").stdout == "True next\n"
    assert b"horse" not in project.stored_bytes()
    done = project.replay()
    assert (done.verdicts, done.stdout) == (["exact"], "True next\n")
