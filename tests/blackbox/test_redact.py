"""`redact`, as a user meets it. Fake secrets are put together at run time, for scanners' sake."""

import base64
import gzip
import json
import os
import random
import select
import string
import subprocess
import sys
import textwrap
import time
import tty
import urllib.parse
import uuid

import pytest
from scene import REPOSITORY

sys.path.insert(0, str(REPOSITORY / "bench"))
import scrub_baseline  # noqa: E402

GONE = "[REDACTED]"
chance = random.Random(7)


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(chance.choices(alphabet, k=length))


def digest(size):
    return chance.randbytes(size).hex()


def encoded(size):
    return base64.b64encode(chance.randbytes(size)).decode()


def redact(scene, text, *words, **options):
    done = scene.run("redact", *words, feed=text, binary=isinstance(text, bytes), **options)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def check_lines(scene, cases):
    """Each case is what comes before a secret, the secret, and what comes after."""
    output = redact(scene, "".join(f"{a}{secret}{b}\n" for a, secret, b in cases))
    assert output.splitlines() == [f"{a}{GONE}{b}" for a, _, b in cases]


def pieces(text, size=6):
    return {text[at : at + size] for at in range(len(text) - size + 1)}


def test_provider_tokens_keep_only_their_prefix(scene):
    capitals = string.ascii_uppercase + "234567"
    tokens = {
        "ghp_": noise(36),
        "ghs_": noise(36),
        "github_pat_": f"{noise(22)}_{noise(59)}",
        "glpat-": f"{noise(27)}.01{noise(7)}",
        "sk-": noise(48),
        "sk-proj-": f"{noise(70)}_{noise(80)}",
        "sk-ant-": f"api03-{noise(93)}AA",
        "AKIA": noise(16, capitals),
        "ASIA": noise(16, capitals),
        "AIza": noise(35),
        "ya29.": noise(120),
        "xoxb-": f"1234567890-1234567890123-{noise(24)}",
        "sk_live_": noise(24),
        "npm_": noise(36),
        "pypi-AgE": noise(150),
        "hf_": noise(34, string.ascii_letters),
        "gsk_": noise(52),
        "xai-": noise(80),
        "SG.": f"{noise(22)}.{noise(43)}",
        "eyJ": f"{noise(33)}.eyJ{noise(50_000)}.{noise(43)}",
        "https://hooks.slack.com/services/": f"T{noise(8)}/B{noise(8)}/{noise(24)}",
        "https://discord.com/api/webhooks/": f"123456789012345678/{noise(68)}",
    }
    settings = [("", ""), ('x "', '",'), ("\x1b[1;31m", "\x1b[0m"), ("a\\n", "\\n"), ("%3D", "&a")]
    check_lines(scene, [(a + p, body, b) for p, body in tokens.items() for a, b in settings])


def test_values_that_their_setting_gives_away(scene):
    check_lines(
        scene,
        [
            ("postgres://app:", "hunter2", "@db.internal:5432/app"),
            ("https://", "7" + noise(39), "@example.com/a.git"),
            ("redis://:", "p@ss#word", "@cache/0"),
            ("https://me@example.com:", "pässword", "@example.com?to=a@b"),
            ("https://aws:", noise(2000), "@example.com/simple/"),
            ("> Authorization: Bearer ", noise(30), ""),
            ("proxy-authorization: basic ", base64.b64encode(b"me:opensesame").decode(), ""),
            ('{"Authorization": "token ', digest(20), '"}'),
            ("Authorization: Bearer ", "plainwords", ""),
            ("curl -s -u admin:", "opensesame", " https://example.com"),
            ("AWS_SECRET_ACCESS_KEY=", encoded(30), ""),
            ("aws_secret_access_key     = ", encoded(30), ""),
            ('{"apiKey":"', digest(16), '","id":1}'),
            ('{\\"client_secret\\": \\"', noise(24), '\\"}'),
            ("X-Api-Key: ", str(uuid.UUID(digest(16))), ""),
            ("//registry.example.com/:_authToken=", noise(32), ""),
            ("GET /v1?access_token=", noise(32), "&page=2"),
            ("config['secret'] => '", f"{noise(10)}!(&{noise(20)}", "'"),
            ("login --password ", "Summer2024!", " --verbose"),
            ("Server=db;Pwd=x;Password=", "Tr0ub4dor&3", ";Port=1"),
            ("<password>", noise(12), "</password>"),
            ("STRIPE_KEY: ", digest(16), ""),
            ("DB_PASS=", noise(14), ""),
        ],
    )


def test_ordinary_text_is_unchanged(scene):
    source_map = base64.b64encode(json.dumps({"version": 3, "m": noise(9000)}).encode()).decode()
    text = f"""
        commit {digest(20)} sha256:{digest(32)} {uuid.UUID(digest(16))}
        "node_modules/js-tokens": {{"integrity": "sha512-{encoded(64)}"}},
        "registry-auth-token": "^5.0.2-beta.20240101a1b2c3",
        checksum = "{digest(32)}"
        example.com/oauth/token v0.1.0/go.mod h1:{encoded(32)}
        {{file = "secret-1.0.tar.gz", hash = "sha256:{digest(32)}"}},
        {{"files":{{"src/token.rs":"{digest(32)}","bin/secret":"{digest(32)}"}}}}
          FirebaseAuth: {digest(20)}
        cache-key: {digest(32)} key={digest(16)} public_key={encoded(32)} token_id={digest(16)}
        Authorization: Bearer YOUR_API_KEY
        token = get_token()
        token = decodeJWT2Base64URLx5c(raw)
        password = self.config.database_password
        secret_key = "YOUR_SECRET_KEY_GOES_HERE"
        let token: AuthenticationTokenProvider = auth::Token::new();
        if (token == kX509v3PKCS8OidRSA2048) {{}}
        GITHUB_TOKEN: ${{{{ secrets.GITHUB_TOKEN }}}} Authorization: Bearer $ACCESS_TOKEN
        postgres://user:password@host https://u:${{PASS}}@host http://%s:%s@host http://u:***@host
        http://localhost:8080/a@b http://[::1]:80 ssh://git@host:22/x http://host:80?to=a@b
        docker run -u root:root; sk-learn hf_hub_download npm_config_cache task-{noise(40)}
        //# sourceMappingURL=data:application/json;base64,{source_map}
        -----BEGIN CERTIFICATE-----
        {encoded(48)}
        -----END CERTIFICATE-----
    """
    assert redact(scene, text) == text


def test_binary_data_is_unchanged(scene):
    data = chance.randbytes(2 << 20)
    data += base64.b64encode(data) + base64.urlsafe_b64encode(data) + gzip.compress(data) + b"\0gh"
    scene.env["SOME_TOKEN"] = noise(20)
    assert redact(scene, data) == data
    assert redact(scene, b"") == b""


def test_the_benchmark_log_loses_its_secrets_and_nothing_else(scene):
    log, secrets = scrub_baseline.build_log(1 << 20)
    changed = [
        a != b for a, b in zip(log.split(b"\n"), redact(scene, log).split(b"\n"), strict=True)
    ]
    assert sum(changed) == secrets == scrub_baseline.measure(log)[1] > 0


VALUES = {
    "random": noise(40),
    "words": "marmalade otter",
    "symbols": '/a"b\\c%41+d &<é😀>~?ÿÿ',
    "wide": "é😀 secret",
    "lines": f"a\n{noise(30)}\n{noise(30)}",
    "long": noise(20_000),
}


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_environment_values_as_text(scene, value):
    scene.env["MY_SECRET"] = value
    forms = [
        value,
        value.replace("\n", "\r\n"),
        urllib.parse.quote(value),
        urllib.parse.quote_plus(value, safe=""),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("<", "\\u003C"),
        value.encode().hex(),
        value.encode().hex().upper(),
        value.encode().hex(" "),
        "\n".join(textwrap.wrap(value.encode().hex(), 60)),
    ]
    check_lines(scene, [("(", form, ")") for form in forms])


@pytest.mark.parametrize("value", VALUES.values(), ids=VALUES)
def test_environment_values_in_base64_at_every_offset(scene, value):
    scene.env["MY_SECRET"] = value
    forms = []
    for offset in range(60):
        wrapped = base64.encodebytes(b"\0" * offset + value.encode() + b"\0" * 3).decode()
        flat = wrapped.replace("\n", "")
        url_safe = wrapped.translate(str.maketrans("+/", "-_"))
        forms += [wrapped, flat, url_safe, wrapped.replace("\n", "\r\n"), urllib.parse.quote(flat)]
    for output in redact(scene, "|".join(forms)).split("|"):
        before, after = output.split(GONE)
        # Zeros encode as "A". One more digit shares its bits between them and the value.
        assert len(before.strip("A\r\n")) <= 1 and len(after.strip("A=%3D\r\n")) <= 1, output


def test_lines_of_a_value_and_the_password_of_a_url_are_known_alone(scene):
    first, second, password = noise(20), noise(20), noise(12)
    scene.env |= {"CREDENTIALS": f"{first}\n{second}\n", "DATABASE": f"mysql://a:{password}@db/x"}
    check_lines(scene, [("> ", second, ""), ("> ", first, ""), ("db refused ", password, "")])


def test_trivial_and_harmless_values_do_not_shred_output(scene):
    scene.env |= {"A_TOKEN": "1", "B_TOKEN": "true", "C_TOKEN": "admin", "D_TOKEN": "00000000"}
    scene.env |= {"POSTGRES_PASSWORD": "postgres", "GIT_AUTHOR_NAME": "Ada Lovelace"}
    text = "1 true admin 00000000 postgres Ada Lovelace\n"
    assert redact(scene, text) == text


def private_key(label="RSA PRIVATE KEY", headers="", size=1190):
    lines = textwrap.wrap(encoded(size), 64)
    body = "\n".join(lines)
    return f"-----BEGIN {label}-----\n{headers}{body}\n-----END {label}-----\n", lines


LAYOUTS = {
    "plain": lambda key: key,
    "terminal": lambda key: key.replace("\n", "\r\n"),
    "json": json.dumps,
    "json twice": lambda key: json.dumps(json.dumps(key)),
    "escaped slashes": lambda key: json.dumps(key).replace("/", "\\/"),
    "one line": lambda key: key.replace("\n", " "),
    "indented": lambda key: textwrap.indent(key, "      "),
    "timestamps": lambda key: textwrap.indent(key, "2025-01-02T03:04:05.678Z #5 "),
    "added": lambda key: textwrap.indent(key, "+"),
    "removed": lambda key: textwrap.indent(key, "-"),
    "source": lambda key: "".join(f'  "{line}\\n" +\n' for line in key.splitlines()),
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_private_keys(scene, layout):
    keys = [private_key(size=size) for size in range(96, 144)] + [
        private_key("PRIVATE KEY", size=40_000),
        private_key("OPENSSH PRIVATE KEY"),
        private_key("PGP PRIVATE KEY BLOCK", "Version: 2\n\n"),
        private_key(headers=f"Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,{digest(16)}\n\n"),
    ]
    output = redact(scene, "".join(layout(key) + "\nafter\n" for key, _ in keys))
    assert not pieces(output) & {part for _, lines in keys for ln in lines for part in pieces(ln)}
    assert output.count("after") == output.count("-----END") == len(keys)


def test_a_key_that_is_cut_short_does_not_swallow_what_follows(scene):
    key, lines = private_key()
    rest = f"\n{digest(20)}\nmake: done\n{encoded(48)}\n"
    header = key.splitlines()[0]
    assert redact(scene, f"{header}\n{lines[0]}\n{lines[1]}{rest}") == f"{header}\n{GONE}{rest}"
    code = f'if line == "{header}":\n    return parse(line)\n'
    assert redact(scene, code) == code


def test_patterns_of_a_policy(scene):
    policy = scene.policy(redact_patterns=[r"ACME-\d{4,}", r"^pin \K\d+$", "(?<=id=)[a-z]*"])
    text = (
        "a ACME-12345 b ACME-12\r\npin 1234\r\nspin 1234\nid=abc id=\n" + "." * 8190 + "ACME-1234"
    )
    expected = f"a {GONE} b ACME-12\r\npin {GONE}\r\nspin 1234\nid={GONE} id=\n{'.' * 8190}{GONE}"
    assert redact(scene, text, "--policy", policy) == expected


def test_patterns_of_the_workspace_apply_once_it_is_trusted(scene):
    policy = scene.put("agent-policy.yaml", "redact_secrets: false\nredact_patterns: [ACME-.]\n")
    done = scene.run("redact", feed="ACME-1\n")
    assert done.stdout == "ACME-1\n" and "policy trust" in done.stderr
    assert scene.run("policy", "trust", policy).returncode == 0
    assert redact(scene, "ACME-1\n") == f"{GONE}\n"


@pytest.mark.parametrize(
    ("pattern", "line"),
    [
        ("(a+)+$", "a" * 60 + "!"),
        (r"a*a*a*a*\d", "a" * 3000 + "!"),
        ("<[^>]*>", "<" + "a" * 99_000),
    ],
    ids=["exponential", "polynomial", "endless"],
)
def test_a_runaway_pattern_withholds_its_line_and_says_so(scene, pattern, line):
    policy = scene.policy(redact_patterns=["unused", pattern])
    done = scene.run("redact", "--policy", policy, feed=f"one\n{line}\ntwo\n" * 20)
    assert done.stdout == f"one\n{GONE}\ntwo\n" * 20
    assert done.stderr.count("entry 2 of redact_patterns") == 1


@pytest.mark.parametrize(
    ("patterns", "cause"),
    [
        (["(open"], "missing closing parenthesis"),
        (["(?<=a{200})b"], "looks behind more than 128"),
        ([f"a{n}" for n in range(65)], "64"),
    ],
)
def test_bad_patterns_copy_nothing(scene, patterns, cause):
    done = scene.run("redact", "--policy", scene.policy(redact_patterns=patterns), feed="text")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_it_works_from_any_folder_and_without_a_state_folder(scene):
    scene.env["AGENT_SANDBOX_HOME"] = "/dev/null/state"
    for folder in (scene.home, "/"):
        assert redact(scene, "ftp://a:bcd@e", cwd=folder) == f"ftp://a:{GONE}@e"


def test_failures_to_read_and_write_are_named(scene):
    with open("/dev/full", "w") as full:
        done = scene.run("redact", feed="text", stdout=full)
    assert done.returncode == 2 and "No space left" in done.stderr
    folder = os.open(scene.workspace, os.O_RDONLY)
    done = scene.run("redact", stdin=folder)
    os.close(folder)
    assert done.returncode == 2 and "cannot read standard input" in done.stderr


def expect(child, text):
    seen = b""
    while len(seen) < len(text):
        assert select.select([child.stdout], [], [], 20)[0], f"only {seen} came"
        seen += os.read(child.stdout.fileno(), 1)
    assert seen == text


def test_a_prompt_that_begins_like_a_secret_shows_on_a_terminal(scene):
    scene.env["MY_SECRET"] = "marmalade otter"
    keyboard, terminal = os.openpty()
    tty.setraw(terminal)
    child = scene.start("redact", stdin=terminal)
    for typed, shown in [
        (b"Password: ", b"Password: "),
        (b"mar", b"mar"),
        (b"malade otter!", None),
    ]:
        os.write(keyboard, typed)
        expect(child, shown or f"{GONE}!".encode())
    os.close(keyboard)
    os.close(terminal)


def test_a_secret_written_with_pauses_leaks_at_most_four_bytes(scene):
    scene.env["MY_SECRET"] = value = noise(10)
    child = scene.start("redact", stdin=subprocess.PIPE, bufsize=0)
    for letter in value:
        child.stdin.write(letter.encode())
        time.sleep(0.07)
    assert scene.finish(child).stdout in [value[:shown] + GONE for shown in range(5)]
