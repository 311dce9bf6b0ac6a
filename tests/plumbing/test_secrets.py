import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.support.secrets import Mask, StreamMask, secrets_in

KEY = "sk/live+Z4KD7=NUE25"
SPELLINGS = [
    KEY,
    KEY.replace("/", "\\/"),
    KEY.replace("/", "\\\\\\/"),
    "".join(f"\\u{ord(each):04X}" for each in KEY),
    KEY.replace("+", "\\u002b"),
    quote(KEY, safe=""),
    KEY.replace("/", "&#x2F;"),
]


@given(st.sampled_from(SPELLINGS), st.sampled_from(["a key ", "x" * 900]), st.integers(1, 40))
def test_a_key_is_hidden_however_it_is_escaped_and_wherever_the_chunks_end(spelling, around, size):
    data, stream = f"{around}{spelling}{around}".encode(), StreamMask(Mask.of([KEY]))
    passed = b"".join(stream.feed(data[at : at + size]) for at in range(0, len(data), size))
    assert passed + stream.finish() == f"{around}[key]{around}".encode()


def test_a_whole_event_is_not_held_back():
    assert StreamMask(Mask.of([KEY])).feed(b'data: {"a":"sk"}\n\n') == b'data: {"a":"sk"}\n\n'


@pytest.mark.parametrize(
    ("secret", "value", "masked"),
    [
        ('pa"ss\\word', {"issue": 'It is pa"ss\\word.'}, {"issue": "It is [secret]."}),
        ("12345678", {"line": 12345678, "issue": "12345678"}, {"line": 0, "issue": "[secret]"}),
        ("severity", {"severity": "severity"}, {"severity": "[secret]"}),
        ("nightly123", ["a\nightly123"], ["a\nightly123"]),
        ('", "line', {"file": "a", "line": 1}, {"file": "a", "line": 1}),
        ("tok/EN1234", {"result": '{"issue": "tok\\/EN1234"}'}, {"result": '{"issue": "[secret]"}'}),
        ("one line\nanother", ["one line\nanother"], ["[secret]"]),
    ],
)
def test_json_stays_valid(secret, value, masked):
    mask = Mask.of([], [secret])
    assert json.loads(mask.text(json.dumps(value, indent=1))) == masked
    assert [json.loads(line) for line in mask.text(f"{json.dumps(value)}\n" * 2).splitlines()] == [masked] * 2


def test_secrets_are_told_by_their_variables_names():
    secret = ["TRACKER_API_TOKEN", "SECRET_KEY_BASE", "PGPASSWORD", "MYSQL_PWD", "APIKEY", "SENTRY_DSN"]
    plain = ["PWD", "OLDPWD", "SSH_AUTH_SOCK", "MAX_OUTPUT_TOKENS", "TOKEN_FILE", "GIT_AUTHOR_EMAIL", "PATH"]
    variables = {name: f"value-of-{name}" for name in secret + plain}
    variables |= {"DATABASE_URL": "postgres://bot:in-an-address@db/x", "AUTH": "Bearer in-a-header"}
    found = {f"value-of-{name}" for name in secret} | {"in-an-address", "in-a-header", "Bearer in-a-header"}
    assert set(secrets_in(variables)) == found
    assert Mask.of([], ["1234567", "12345679"]).text("1234567 12345679") == "1234567 [secret]"
