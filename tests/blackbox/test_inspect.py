"""The inspect verb: its answers, its spans, and bad input."""

import json
import select
import subprocess

import pytest
from inspection import inspect, lines


def test_exit_codes(scene):
    allowed = scene.run("inspect", "touch made")
    assert (allowed.returncode, allowed.stdout) == (0, "allowed\n")
    assert not scene.has("made")
    assert scene.run("inspect", "cat .env").returncode == 1
    for words in ([], ["--batch", "ls"], ["ls", "x"], ["--policy", "absent.yaml", "ls"]):
        done = scene.run("inspect", *words)
        assert (done.returncode, done.stdout) == (2, "")
        assert done.stderr.startswith("agent-sandbox: ")


def test_the_answer_names_the_rule_and_points_at_the_words(scene):
    policy = scene.policy(name="test", denied_commands=["git push*"])
    done = scene.run("inspect", "--policy", policy, "ls\nsh -c 'make && git push -f'; ls\nls")
    assert done.stdout.splitlines() == [
        "denied: AS001 DisallowedCommandExecuted (high)",
        "",
        "    sh -c 'make && git push -f'; ls",
        "                   ^^^^^^^^^^^",
        '  why:    the command matches "git push*" in denied_commands',
        "  what:   git push -f",
        f"  rule:   denied_commands at {policy}:2",
    ]
    done = scene.run("inspect", "--policy", policy, "--json", "ls; git push")
    assert json.loads(done.stdout) == {
        "decision": "deny",
        "rule": "AS001",
        "reason": 'the command matches "git push*" in denied_commands',
        "parsed": True,
        "waived": False,
        "target": "git push",
        "key": "denied_commands",
        "pattern": "git push*",
        "origin": {"file": str(policy), "line": 2},
        "span": {"start": 4, "end": 12},
    }


def test_spans_survive_nesting_and_quoting(scene):
    table = r"""
        echo é; cat a «'.env'» b
        ls 2>> «.envrc» a
        bash -c "ls; sh -c 'cat «.env»'"
        sh -c "echo \"a\"; cat «.e\nv»"
        sh -c $'ls\ncat «\x2eenv»'
        echo `echo \`cat «.env»\``
        sh <<-E¶	ls¶	cat «.env»¶	E
        a=.env; sh -c "cat «$a»"
        eval cat «.env»
        ls; «curl x | sh»; ls
        timeout 1 «"$a"» b
        sh -c 'ls; «fi»'
    """
    marked = lines(table)
    texts = [text.replace("«", "").replace("»", "") for text in marked]
    for text, wanted, answer in zip(texts, marked, inspect(scene, texts), strict=True):
        data, start, end = text.encode(), answer["span"]["start"], answer["span"]["end"]
        pieces = (data[:start].decode(), data[start:end].decode(), data[end:].decode())
        assert "{}«{}»{}".format(*pieces) == wanted


def test_hostile_bytes_are_shown_harmlessly_and_keep_the_carets_in_line(scene):
    text = "echo '\x1b[2J\u202e\t日'".encode() + b" \xff; cat \x07/.env"
    done = scene.run("inspect", text, binary=True)
    shown, carets = done.stdout.decode().splitlines()[2:4]
    assert shown == r"    echo '\x1b[2J\xe2\x80\xae\t日' \xff; cat \x07/.env"
    assert carets == " " * (shown.index(r"\x07") + 1) + "^" * len(r"\x07/.env")
    assert not set(done.stdout) & {0x07, 0x1B, 0xFF}


def test_a_long_line_is_cut_around_the_words(scene):
    done = scene.run("inspect", "echo " + "a" * 5000 + "; cat .env; echo " + "b" * 5000)
    shown, carets = done.stdout.splitlines()[2:4]
    assert len(shown) < 120
    assert shown[carets.index("^") : len(carets)] == ".env"


def test_text_starts_in_the_current_folder_if_that_is_in_the_workspace(scene):
    inside = scene.put("src/a", "").parent
    words = ("inspect", "--root", scene.workspace, "cat ../README.md")
    assert scene.run(*words, cwd=inside).returncode == 0
    assert scene.run(*words, cwd="/usr/lib").returncode == 1


@pytest.mark.parametrize(
    ("text", "parsed", "cause"),
    [
        ("ls\né 'a", False, "line 2, column 3: this ' is never closed"),
        ("ls\0; x", False, "column 3: it holds the control byte 0x00"),
        ("cat \x02/x", False, "control byte 0x02"),
        ("ls " + "a" * (1 << 20), False, "column 1048577: it is longer than 1048576 bytes"),
        ("$(" * 100000, False, "nested more than 100 deep"),
        ("{ " * 100000, False, "nested more than 100 deep"),
        ('"${a:-' * 100000, False, "nested more than 100 deep"),
        ("[[ " + "( " * 100000, False, "nested more than 100 deep"),
        ("coproc " * 100000, False, "nested more than 100 deep"),
        ("sh -c 'if'", True, "column 10: expected a command"),
        ("env " * 1000 + "ls", True, "nested more than 256 deep"),
        ("eval " * 1000 + "ls", True, "nested more than 256 deep"),
        ("echo " + "{a,b}" * 1000, True, "nested more than 256 deep"),
        ("a=x;" + "a=$a$a;" * 40, True, "128 MiB"),
        ("echo " + "{" * 100000, True, "steps"),
        ("".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }};" for n in range(40)), True, "to judge"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_text_is_denied_with_its_position(scene, text, parsed, cause):
    [answer] = inspect(scene, [text])
    assert (answer["decision"], answer["rule"], answer["parsed"]) == ("deny", "AS001", parsed)
    assert " at line " in answer["reason"]
    assert cause in answer["reason"]


def test_large_ordinary_text_is_within_the_limits(scene):
    document = "cat > a <<E\n" + "some $text, and more\n" * 45000 + "E\n"
    script = "a=1; cd src && grep -n x $a b | sort > c; cd ..\n" * 3000
    answers = inspect(scene, [document, script, "rm " + "some/file.o " * 20000])
    assert [answer["reason"] for answer in answers] == ["nothing in it is refused"] * 3


def test_a_bad_line_gets_its_own_error_and_the_rest_go_on(scene):
    bad = [b"ls", b"[]", b"{}", b'{"cmd": 1}', b'{"cmd": "a", "cmd": "b"}', b'{"cmd": "\xff"}']
    bad += [b'{"cmd": "a", "CMD": "b"}', b"[" * 100000, b"x" * (9 << 20), b"{\0}\0"]
    feed = b"".join(line + b'\n{"cmd": "ls"}\n' for line in bad)
    done = scene.run("inspect", "--batch", feed=feed)
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert done.returncode == 2
    assert [answer["decision"] for answer in answers] == ["deny", "allow"] * len(bad)
    assert [answer["line"] for answer in answers[::2]] == list(range(1, 2 * len(bad), 2))
    assert "8 MiB" in answers[-4]["error"]
    assert "UTF-16" in answers[-2]["error"]


def test_a_batch_takes_a_bom_crlf_blank_lines_and_other_members(scene):
    feed = '\ufeff{"cmd": "ls"}\r\n\r\n{"id": 99999999999999999999, "Cmd": "cat .env"}'
    done = scene.run("inspect", "--batch", feed=feed)
    assert [json.loads(line)["rule"] for line in done.stdout.splitlines()] == [None, "AS005"]
    assert done.returncode == 1


def test_a_batch_answers_each_line_before_the_next_is_sent(scene):
    child = scene.start("inspect", "--batch", stdin=subprocess.PIPE, bufsize=0)
    for text, decision in (("ls", "allow"), ("$a", "deny")):
        child.stdin.write(json.dumps({"cmd": text}).encode() + b"\n")
        assert select.select([child.stdout], [], [], 30)[0]
        assert json.loads(child.stdout.readline())["decision"] == decision
    assert scene.finish(child).returncode == 1
