import base64
import html
import io
import json
import random
import reprlib
import string
import textwrap
import time
from urllib.parse import quote, quote_plus

import pytest
from rich.console import Console
from rich.panel import Panel

from nbpress._agent.masking import Masker, fingerprints, masked_names, recognised
from nbpress._agent.secret_values import private_parts, secrets_of

KEY = "sk-4f9A81c2d7E6b503aa19Zq7Rt5Yw2Xk8Lm3Nv"
MASK = "[masked API_KEY]"
ALPHABETS = [
    "0123456789abcdef",
    string.ascii_letters + string.digits + "-_",
    string.ascii_letters + string.digits + "+/",
    string.ascii_letters * 2 + string.digits + "!#$%&*+<=>?@^'\"\\é",
]


def masker_of(code="", **variables):
    return Masker(secrets_of(variables.items(), code), code)


@pytest.mark.parametrize(
    "name",
    [
        "SERVICE_API_KEY",
        "HF_TOKEN",
        "GITHUBTOKEN",
        "CLIENT_SECRET_2",
        "PGPASSWORD",
        "KAGGLE_KEY",
        "AZURE_PAT",
        "DB_PASS",
        "MYSQL_PWD",
        "AWS_SECRET_ACCESS_KEY",
        "openai_apikey",
        "SLACK_WEBHOOK_URL",
    ],
)
def test_names_of_secrets(name):
    assert secrets_of([(name, KEY)]) == {KEY: name}


@pytest.mark.parametrize(
    "name",
    [
        "PATH",
        "PWD",
        "OLDPWD",
        "TOKENIZER",
        "KEYBOARD",
        "MONKEY",
        "PATTERN",
        "GITHUB_SHA",
        "SECRET_NAME",
        "SECRETION_RATE",
        "BAND_PASS",
    ],
)
def test_names_of_other_things(name):
    assert private_parts(name, KEY) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("POSTGRES_PASSWORD", "postgres"),
        ("DB_PASSWORD", "hunter2"),
        ("DB_PASSWORD", "12345678"),
        ("USE_AUTH_TOKEN", "false"),
        ("MAX_TOKENS", "4096"),
        ("MY_TOKEN", "<|endoftext|>"),
        ("MY_TOKEN", "<extra_id_0>"),
        ("MY_TOKEN", "[unused12]"),
        ("SORT_KEY", "created_at"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("DB_PASSWORD", "/run/secrets/db_password"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "keys/service-account.json"),
        ("DATABASE_URL", "postgresql://postgres:postgres@localhost:5432/app"),
        ("REPOSITORY", "ssh://git@github.com/owner/name"),
        ("API_KEY", ""),
    ],
)
def test_short_and_ordinary_values_stay(name, value):
    text = f"it is {value}."
    assert masker_of(**{name: value}).mask(text) == text


@pytest.mark.parametrize("value", ["Sunflowers", "84930211754"])
def test_an_ordinary_password_is_masked_as_a_whole_word(value):
    masker = masker_of(PGPASSWORD=value)
    for text in ("{}", "it is {}.", "\x1b[31m{}\x1b[0m", "a\\n{}", "me%3A{}%40db"):
        assert masker.mask(text.format(value)) == text.format("[masked PGPASSWORD]")
    assert not masker.holds([f"{value}0", f"x{value}", f"0.{value}"])


def test_what_the_code_spells_out_stays():
    assert masker_of(f"%env API_KEY={KEY}", API_KEY=KEY).mask(KEY) == KEY
    example = f"{KEY[:12]}..."
    assert masker_of(f"print('{example}')", API_KEY=KEY).mask([example, KEY]) == [example, MASK]


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("postgresql://app:p%40ss-w0rd@db:5432/app", "postgresql://app:[masked URL]@db:5432/app"),
        ("redis://:p@ss-w0rd@cache", "redis://:[masked URL]@cache"),
        ("https://host/v1?page=2&api_key=p@ss-w0rd", "https://host/v1?page=2&api_key=[masked URL]"),
        ("Server=db;Password=p@ss-w0rd;Port=1", "Server=db;Password=[masked URL];Port=1"),
        ("Password=p@ss-w0rd;Port=1", "Password=[masked URL];Port=1"),
        ("AccountName=a;AccountKey=p@ss-w0rd", "AccountName=a;AccountKey=[masked URL]"),
    ],
)
def test_only_the_password_of_an_address_is_masked(value, shown):
    assert masker_of(URL=value).mask([value, "p@ss-w0rd"]) == [shown, "[masked URL]"]


def in_panel(text, as_html):
    console = Console(file=io.StringIO(), width=30, force_terminal=True, record=True)
    console.print(Panel(console.render_str(text, markup=False, emoji=False, highlight=True)))
    return console.export_html(inline_styles=True) if as_html else console.file.getvalue()


SPELLINGS = {
    "plain": str,
    "repr": repr,
    "repr twice": lambda text: repr(repr(text)),
    "bytes": lambda text: repr(text.encode()),
    "JSON": json.dumps,
    "JSON for a script": lambda text: json.dumps(text).replace("/", "\\/").replace("<", "\\u003c"),
    "URL": lambda text: quote(text, safe=""),
    "URL twice": lambda text: quote(quote_plus(text)),
    "HTML": html.escape,
    "link": lambda text: f'<a href="https://host/?key={quote(text)}">here</a>',
    "colours": lambda text: "".join(f"\x1b[3{n % 8}m{c}\x1b[0m" for n, c in enumerate(text)),
    "wrapped": lambda text: "\n    ".join(textwrap.wrap(text, 7, break_on_hyphens=False)),
    "panel": lambda text: in_panel(text, as_html=False),
    "panel in HTML": lambda text: in_panel(text, as_html=True),
    "column": lambda text: "".join(
        f"│ 1 │ {text[n : n + 12]:12} │ 2 │\n" for n in range(0, 72, 12)
    ),
    "end cut": lambda text: f"{text[:14]}...",
    "start cut": lambda text: f"…{text[-14:]}",
    "middle cut": lambda text: f"{text[:13]}...{text[-13:]}",
    "slice": lambda text: text[:25],
}


def random_secret(seed):
    chance = random.Random(seed)
    return "".join(chance.choices(ALPHABETS[seed % len(ALPHABETS)], k=chance.randint(32, 70)))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_no_spelling_leaves_a_piece_of_the_value(spelling):
    for seed in range(40):
        secret = random_secret(seed)
        masker = masker_of(API_KEY=secret)
        masked = masker.mask(f"before {SPELLINGS[spelling](secret)} after")
        assert masked_names(masked) == {"API_KEY"}, secret
        assert (masked[:7], masked[-6:]) == ("before ", " after")
        pieces = {secret[start : start + 6] for start in range(len(secret) - 5)}
        assert not [piece for piece in pieces if piece in masked], secret
        assert masker.mask(masked) == masked


@pytest.mark.parametrize("user", ["", "a:", "me:", "you:"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_base64_at_any_offset(user, encode):
    for seed in range(20):
        secret = random_secret(seed)
        masked = masker_of(API_KEY=secret).mask(encode(f"{user}{secret}".encode()).decode())
        before, _, after = masked.partition(MASK)
        assert len(before) <= 7
        assert len(after.replace("\n", "")) <= 4


def test_a_key_of_several_lines():
    body = base64.encodebytes(random.Random(1).randbytes(1200)).decode()
    key = f"-----BEGIN KEY-----\n{body}-----END KEY-----"
    assert masker_of(API_KEY=key).mask([key, repr(key)]) == [MASK, f"'{MASK}'"]


def test_keys_and_svg_are_masked_and_other_pictures_stay():
    png = base64.b64encode(KEY.encode()).decode()
    data = {"image/svg+xml": f"<text>{KEY}</text>", "image/png": png, "x+json": {KEY: [1, None]}}
    assert masker_of(API_KEY=KEY).mask(data) == {
        "image/svg+xml": f"<text>{MASK}</text>",
        "image/png": png,
        "x+json": {MASK: [1, None]},
    }


def test_other_text_is_never_changed():
    masker = masker_of(**{f"S{seed}_TOKEN": random_secret(seed) for seed in range(12)})
    for seed in range(100, 140):
        texts = [spell(random_secret(seed)) for spell in SPELLINGS.values()]
        assert masker.mask(texts) == texts


@pytest.mark.parametrize("line", ["step 1234 loss 0.5678 ...\n", "<td>12.5</td>  \x1b[31mred\n"])
def test_50_megabytes_take_seconds(line):
    masker = masker_of(API_KEY=KEY, **{f"S{seed}_TOKEN": random_secret(seed) for seed in range(5)})
    text = line * (50_000_000 // len(line))
    started = time.process_time()
    assert masker.mask(f"{text}{KEY[:15]}...") == f"{text}{MASK}..."
    assert time.process_time() - started < 20


@pytest.mark.parametrize("spelling", ["plain", "repr", "URL", "HTML", "wrapped", "colours"])
def test_fingerprints_find_a_secret_and_do_not_hold_it(spelling):
    for seed in range(20):
        secret = random_secret(seed)
        described = fingerprints({secret: "API_KEY"})
        assert secret[2:10] not in json.dumps(described, ensure_ascii=False)
        shown = f"key {SPELLINGS[spelling](secret)} refused"
        masked = Masker(recognised(described, [shown])).mask(shown)
        assert masked == masker_of(API_KEY=secret).mask(shown)
        assert recognised(described, [random_secret(seed + 100)]) == {}


def test_fingerprints_find_a_secret_that_is_cut_short():
    shown = reprlib.repr(KEY)
    masker = Masker(recognised(fingerprints({KEY: "API_KEY"}), [shown]))
    assert masker.mask(shown) == f"'{MASK}...{MASK}'"
