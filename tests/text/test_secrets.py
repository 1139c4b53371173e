"""Every secret here is made up, and assembled from parts so that scanners pass over this file."""

import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.front_doors import cli, files_holding
from support.secret_samples import ORDINARY, SHAPES, changes, fill, leaks

from byheart.text.secrets import formats, mask_secrets


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def key_block(label, body, end=True):
    line = "-----{} " + label + "PRIVATE" + " KEY-----"
    return line.format("BEGIN") + body + (line.format("END") if end else "")


TOKENS = [
    ("AWS key", "AK" + "IA" + noise(16, string.ascii_uppercase)),
    ("GitHub token", "gh" + "p_" + noise(36)),
    ("GitHub token", "github" + "_pat_" + noise(22) + "_" + noise(59)),
    ("GitLab token", "gl" + "pat-" + noise(20)),
    ("Slack token", "xo" + "xb-123456789012-" + noise(24)),
    ("OpenAI key", "sk" + "-proj-" + noise(40) + "_" + noise(30)),
    ("OpenAI key", "sk" + "-" + noise(48)),
    ("Anthropic key", "sk" + "-ant-api03-" + noise(93)),
    ("Google key", "AI" + "za" + noise(35)),
    ("Google token", "ya" + "29." + noise(30) + "." + noise(20)),
    ("Stripe key", "sk" + "_live_" + noise(24)),
    ("npm token", "np" + "m_" + noise(36)),
    ("PyPI token", "py" + "pi-Ag" + noise(70)),
    ("Hugging Face token", "h" + "f_" + noise(34)),
    ("SendGrid key", "S" + "G." + noise(22) + "." + noise(43)),
    ("PlanetScale token", "psc" + "ale_pw_" + noise(43)),
    ("Postman token", "PM" + "AK-" + noise(24, "0123abcdef") + "-" + noise(34, "0123abcdef")),
    ("JWT", "ey" + "J" + noise(20) + ".eyJ" + noise(40) + "." + noise(43)),
    ("token", noise(24) + "." + noise(6) + "." + noise(38)),
    ("private key", key_block("RSA ", f"\n{noise(64)}\n{noise(20)}==\n")),
    ("private key", key_block("OPENSSH ", f"\r\n{noise(64)}\r\n")),
    ("private key", key_block("", f"\\n{noise(64)}\\n")),
    ("private key", key_block("", "\ndummy\n")),
    ("private key", key_block("EC ", f"\n{noise(64)}\n{noise(63)}", end=False)),
]


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
@pytest.mark.parametrize("frame", ["{}", "Use {}.", "İ 用{}吧", '"a\\n{}"', "API_KEY='{}' make"])
def test_a_token_is_masked_whole_wherever_it_stands(kind, token, frame):
    masked = frame.format(f"[secret: {kind}]")
    assert mask_secrets(frame.format(token)) == (masked, [kind])
    assert mask_secrets(masked) == (masked, [])


NAMED = [
    ("postgres://app:{}@db.invalid/x", "pw-12345", "password"),
    ("redis://:{}@cache.invalid:6379", "p@ssw0rd", "password"),
    ("amqp://app:{}@mq.invalid", "ab/cd+9", "password"),
    ("https://{}@git.invalid/a.git", noise(32), "token"),
    ("curl -H 'Authorization: Bearer {}' x", "abc.def-1.ghi", "authorization"),
    ('{{"Authorization": "Basic {}"}}', noise(18) + "==", "authorization"),
    ("send Bearer {}.", noise(30), "authorization"),
    ('password = "{}"', "correct horse battery", "password"),
    ('password: str = "{}"', "swordfish", "password"),
    ('{{"db_password": "{}", "port": 1}}', 'a\\"b-c', "password"),
    ('{{\\"password\\": \\"{}\\"}}', "swordfish", "password"),
    ("db:\r\n  password: {}\r\n  port: 1", "swordfish", "password"),
    ("export PGPASSWORD={} && psql", "swordfish", "password"),
    ("Server=db;Pwd={};Timeout=3", "swordfish", "password"),
    ("<password>{}</password>", "hunter2x9", "password"),
    ("**Password:** {}", "hunter2x9", "password"),
    ("login --password {} --verbose", "hunter2x9", "password"),
    ("login --password={}", "swordfish", "password"),
    ("mysql -u root -p{} shop", "hunter2x9", "password"),
    ("curl -s -u admin:{} https://x.invalid", "swordfish", "password"),
    ("the password is {}.", "hunter2x9", "password"),
    ("The password for the staging database is `{}`", "Tr0ub4dor&3", "password"),
    ("I changed the password to {}, sorry", "blue-otter-42", "password"),
    ("数据库密码是{}，别外传", "hunter2x9", "password"),
    ("API_KEY={}\nDEBUG=1", noise(32, "0123456789abcdef"), "key"),
    ("my key is {}.", noise(32), "key"),
    ("secret: {}", "s3cr3t", "secret"),
    ("MAILER_KEY={}", noise(32), "key"),
    ("aws_secret_access_key = {}", noise(20) + "/" + noise(19), "key"),
    ("x-api-key: {}", "0b9f6c1e-52d7-4a83-9c11-7e5a2f3d8b64", "key"),
    ("clientSecret: '{}',", noise(24), "secret"),
    ("GET /a?access_token={}&page=2", noise(24), "token"),
    ("the deploy token is {}", "abc123.def456.ghi789", "token"),
    ("deploy with token {} today", noise(9) + "." + noise(14), "token"),
]


@pytest.mark.parametrize(("frame", "value", "kind"), NAMED, ids=[case[0] for case in NAMED])
def test_a_value_is_masked_by_what_stands_around_it(frame, value, kind):
    masked = frame.format(f"[secret: {kind}]")
    assert mask_secrets(frame.format(value)) == (masked, [kind])
    assert mask_secrets(masked) == (masked, [])


HARMLESS = [
    "Fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "auth: 9fceb02d broke the refresh token 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "Request 0b9f6c1e-52d7-4a83-9c11-7e5a2f3d8b64 failed",
    'token = os.environ["TOKEN"]',
    "password = getpass()",
    "connect(password=password, token=settings.api_token, api_key=key2)",
    "API_KEY=$API_KEY PASSWORD=${DB_PASSWORD} TOKEN=$(gh auth token) SECRET=%SECRET%",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "API_KEY=<your key> TOKEN=your-token-here PASSWORD=changeme SECRET=xxxxxxxx",
    "postgres://user:password@host/db and postgres://app:${PW}@host/db",
    "http://localhost:3000/@scope/name and ssh://git@host:22/a",
    "Authorization: Bearer $TOKEN, or Authorization: Bearer <token>",
    "Use Bearer authentication",
    "def login(password: str, token: Optional[str] = None, secret: SecretStr): ...",
    "password: string",
    "The cache key is " + noise(32) + ", and the key is " + noise(32, "0123456789abcdef"),
    "The failover password hint for the staging cluster is marmalade7391.",
    "The password is stored in 1Password, and the token is base64-encoded.",
    "The password is argon2id hashed. The API key is in config/prod2.yaml.",
    "max_tokens=4096, cache_key='user:42:profile', pad_token='<pad>'",
    "PASSWORD_FILE=/run/secrets/db PWD=/home/zoe/app2 PASS=1",
    "password: 'Password is required'",
    "proxy_pass http://127.0.0.1:8080; bypass=rule2024x",
    "All tests pass: test_sync2x9 too",
    "sk-learn-compatible-estimators-are-fine and task-" + noise(30),
    "gh" + "p_" + "x" * 36,
    "com.example.billing.InvoiceServiceFactory2.createDefaultInstance",
    "see [the s3-credentials tool](https://x.invalid/s3-credentials)",
    "A key file starts with " + key_block("RSA ", "", end=False) + " on a line of its own.",
    "mkdir -p mysql && mysql -u root -p shop",
    "",
]


@pytest.mark.parametrize("text", HARMLESS)
def test_other_text_is_untouched(text):
    assert mask_secrets(text) == (text, [])


def test_nearly_every_shape_is_masked():
    leaking = [leak for shape in SHAPES for leak in leaks(shape, draws=5)]
    assert len(leaking) <= 0.01 * 5 * len(SHAPES), leaking


def test_lines_that_only_look_like_secrets_are_untouched():
    assert [change for line in ORDINARY for change in changes(line, draws=5)] == []


def test_a_password_given_to_a_command_reaches_no_file(home):
    text, [password] = fill("This fails: docker login -u deploy -p «s14»", 0)
    assert "Masked a secret (password)" in cli("remember", text).output
    assert files_holding(home, "docker login") and not files_holding(home, password)


def test_every_rule_of_the_dependency_compiles():
    shapes = {rule.shape for rules in formats._load_rules().values() for rule in rules}
    assert len([formats._compile(shape) for shape in shapes]) > 100


def test_a_chain_of_secrets_does_not_take_a_pass_each():
    link = noise(32) + "7ID "  # each reads as the label of the next, until it is masked
    masked, _ = mask_secrets(f"Use {link * 500}\nThe end.")
    assert masked == "Use " + " ".join(["[secret: secret]"] * 9) + "\nThe end."


def test_each_kind_is_reported_once_in_order():
    token = dict(TOKENS)["npm token"]
    masked, kinds = mask_secrets(f"{token}, a://u:pw-1@h and {token}")
    assert masked == "[secret: npm token], a://u:[secret: password]@h and [secret: npm token]"
    assert kinds == ["npm token", "password"]


PIECES = ["password", "TOKEN", "api_key", "=", ": ", " is ", '"', "'", " ", "\n", "://", ":", "@"]
PIECES += ["[secret: ", "]", "hunter2x9", "Bearer ", "--", "mysql -p", "curl -u ", "\\", "İ", "a"]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES + [token for _, token in TOKENS[:2]]), max_size=14))
def test_masking_twice_changes_nothing(pieces):
    text = "".join(pieces)
    masked, kinds = mask_secrets(text)
    assert (masked != text) == bool(kinds)
    assert mask_secrets(masked) == (masked, [])
