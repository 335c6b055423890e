"""`policy learn` on made-up runs: how it generalises, hostile names, limits and bad input."""

import json
import os
import random
import subprocess

import pytest
import yaml
from learning import entry, learn, left_out, read
from made_runs import record, refusal, write
from scene import PROGRAM


def reads(scene, *names, flags=()):
    record(scene, [read(name) for name in names])
    return learn(scene, *flags, "last")["policy"]["allowed_paths_read"]


@pytest.mark.parametrize(
    ("names", "patterns"),
    [
        (["Makefile", "a/x.c", "a/y.c"], ["./Makefile", "a/x.c", "a/y.c"]),
        (["a/x.c", "a/y.c", "a/z.c", "a/b.h"], ["a/*.c", "a/b.h"]),
        (["x.c", "y.c", "z.c"], ["./*.c"]),
        ([f"a/{n}/x.py" for n in range(9)], ["a/**/*.py"]),
        ([f"a/b/{n}" for n in range(9)] + ["a/c"], ["a/b/**", "a/c"]),
        ([".git/HEAD", "web/node_modules/x/y.js"], [".git/**", "web/node_modules/**"]),
        ([f"top{n}" for n in range(41)], ["**"]),
    ],
)
def test_paths_are_generalised(scene, names, patterns):
    assert reads(scene, *names) == patterns


def test_patterns_widen_until_they_are_few_enough(scene):
    names = [f"{top}/{sub}/x.c" for top in "abc" for sub in "defg"]
    assert len(reads(scene, *names)) == 12
    assert reads(scene, *names, flags=["--max-entries", "3"]) == [f"{t}/**/*.c" for t in "abc"]


def test_host_paths_never_widen_to_a_folder_or_among_credentials(scene):
    names = [f"/srv/data/{n}.csv" for n in range(3)] + [f"/srv/odd/{n:02}" for n in range(30)]
    names += [f"{scene.home}/.config/tool/{n}.json" for n in range(3)]
    for name in names[-3:]:
        scene.put(name, "")
    record(scene, [read(name) for name in [*names, f"{scene.home}/.ssh/config"]])
    answer = learn(scene, "--max-entries", "100", "last")
    patterns = answer["policy"]["allowed_paths_read"]
    assert "~/.config/tool/0.json" in patterns
    assert not [it for it in patterns if "*" in it and it[0] != "!" and "/srv/data/" not in it]
    assert left_out(answer) == {("read", f"{scene.home}/.ssh/config"): ["secrets"]}
    assert left_out(learn(scene))["read", "/srv/odd/29"] == ["unfit"]


@pytest.mark.parametrize(
    ("text", "patterns"),
    [
        ("git -C . --no-pager log -1 | head", ["git log *", "head"]),
        ("cd x && env A=1 timeout 5 npm run build -- -w; echo ok", ["npm run build *"]),
        ("make -j 4 V=1 test; make -f x.mk", ["make -f x.mk *", "make test *"]),
        ("make test; make", ["make"]),
        ("python3 -B tools/a.py 1; sh run.sh", ["python3 -B tools/a.py *", "sh run.sh *"]),
        ("./gradlew build; bin/x; /opt/y; ../z", ["./bin/x", "./gradlew build *", "/opt/y", "z"]),
        ("git 'a b*'; '!x'; 'c?'", ["\\!x", "c[?]", "git a[ ]b[*] *"]),
    ],
)
def test_commands_are_generalised(scene, text, patterns):
    record(scene, [entry("sh", "-c", text)])
    answer = learn(scene)
    assert answer["policy"]["allowed_commands"] == patterns
    assert scene.run("inspect", "--policy", answer["file"], text).returncode == 0


def test_runs_add_up_and_one_that_did_a_thing_outweighs_its_refusal(scene):
    refused = {"decision": "deny", "rule": "allowed_commands", "finding": "AS001"}
    runs = [
        [entry("git", "push", "--force", target="git push --force", **refused)],
        [refusal("file.write", "a.txt", "allowed_paths_write", "AS006", operation="write")],
        [entry("git", "push"), write("a.txt")],
    ]
    answer = learn(scene, *(record(scene, events).id for events in runs))
    assert answer["policy"]["allowed_commands"] == ["git push *", "!git push --force"]
    assert answer["policy"]["allowed_paths_write"] == ["./a.txt"]
    assert left_out(answer) == {("run", "git push --force"): ["refused"]}


def test_what_no_policy_allows_is_never_learnt(scene):
    events = [
        refusal("net.connect", "192.0.2.1:443", "allow_network", "AS007", waived=True),
        refusal("file.write", "agent-policy.yaml", "builtin.sealed", "AS003", operation="write"),
        entry("sh", "-c", "$X"),
    ]
    record(scene, events)
    answer = learn(scene, "--include", "secrets,protected,outside,refused", "last")
    assert answer["policy"]["allowed_paths_write"] == answer["policy"]["allowed_commands"] == []
    assert list(left_out(answer).values()) == [["private"], ["fixed"], ["shell"]]


PIECES = [b"*", b"**", b"?", b"[a]", b"\\", b"!", b"~", b"$H", b"{a,b}", b"#", b" ", b'"', b"'"]
PIECES += [b"\n", b"\r", b"\x1b[2J", b"\xff", b"\nmode: audit\n", b"\\u0041", b"\\/", b"a", b".c"]
PIECES += [text.encode() for text in "\u00e9\u00a0\u0085\u2028\u202e\ufeff\ufffd\uffff\U0001f600"]


def hostile_names(seed):
    chance = random.Random(seed)
    made = [b"".join(chance.choices(PIECES, k=chance.randint(1, 4))) for _ in range(40)]
    return sorted(set(PIECES if seed < 2 else made))


@pytest.mark.parametrize("seed", range(4))
def test_hostile_names_stay_literal(one_jail, seed):
    names = hostile_names(seed)
    neighbours = [b"b", b"ab", b"b.d", b"bb/f", b"A/f", b"!A/f"]
    as_files = names[seed % 2 :: 2]
    wanted = [name if name in as_files else name + b"/f" for name in names]
    wanted = [path for path in wanted if b"/" not in path.removesuffix(b"/f")]
    secrets = [b"keys/" + name + b".pem" for name in names[:20]]
    for path in wanted + secrets + neighbours:
        one_jail.put(os.fsdecode(path), "")
    attempt = "import sys\nfor n in sys.argv[1:]:\n try: open(bytes.fromhex(n)); print(n)\n"
    command = ["python3", "-Ic", attempt + " except OSError: pass"]
    one_jail.exec(*command, *(path.hex() for path in wanted + secrets))

    answer = learn(one_jail, "--max-entries", "100", "last")
    assert yaml.safe_load(answer["text"]) == answer["policy"]
    assert all(line.isprintable() for line in answer["text"].split("\n"))
    assert len(answer["left_out"]) == len(secrets)
    everything = (path.hex() for path in wanted + secrets + neighbours)
    done = one_jail.run("exec", "--policy", answer["file"], "--", *command, *everything)
    assert done.stdout.split() == [path.hex() for path in wanted]


def test_a_forged_path_is_judged_by_where_it_leads(scene):
    record(scene, [write("a/../../x"), read("./a//b/../.env"), read("a/" + "\x01" * 200)])
    answer = learn(scene)
    assert answer["policy"]["allowed_paths_read"] == []
    assert list(left_out(answer).values()) == [["outside"], ["secrets"], ["unfit"]]


def test_many_paths_give_a_short_policy_in_little_memory(scene):
    def peak(count):
        events = [write(f"data/{n}/a/b/c/d/e/f/g/h", "create") for n in range(count)]
        events += [refusal("file.read", f"k/{n}.pem", "denied_paths", "AS005") for n in range(1100)]
        record(scene, [*events, write("src/a.c")], receipt=None)
        measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], stdout=-3); "
        measure += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        argv = ["python3", "-c", measure, PROGRAM, "policy", "learn", "last"]
        env = scene.env | {"ASAN_OPTIONS": "quarantine_size_mb=0"}
        return int(subprocess.run(argv, env=env, capture_output=True, check=True).stdout)

    fewer = peak(1000)
    assert peak(10000) < fewer + 2048
    answer = learn(scene)
    assert answer["policy"]["allowed_paths_write"] == ["data/**", "src/a.c"]
    assert (len(answer["left_out"]), answer["left_out_complete"]) == (1000, False)
    assert len(answer["text"].splitlines()) < 50


def test_too_much_to_keep_out_of_a_wildcard_is_an_error(scene):
    events = [read(f"a/{n}.txt") for n in range(3)]
    events += [refusal("file.read", f"a/s{n}.txt", "denied_paths", "AS005") for n in range(201)]
    record(scene, events)
    done = scene.run("policy", "learn", "last")
    assert (done.returncode, done.stdout) == (2, "")
    base = scene.policy(denied_paths=["a/s*"])
    assert learn(scene, "--extends", base, "last")["policy"]["allowed_paths_read"] == ["a/*.txt"]


@pytest.fixture(params=["learn", "unused"])
def verb(request, scene):
    return ["policy", request.param, *[scene.policy()] * (request.param == "unused")]


def test_an_incomplete_run_is_used_with_a_warning(scene, verb):
    record(scene, [read("a")], sealed=False)
    done = scene.run(*verb, "--json", "last")
    assert done.returncode == 3 and "is incomplete" in done.stderr
    assert json.loads(done.stdout)["runs"][0]["complete"] is False


def test_an_unknown_signer_is_named_unless_its_key_is_given(scene, verb):
    receipt = record(scene, [read("a")]).receipt
    key = scene.state / "v1/signing.key.pub"
    scene.env["AGENT_SANDBOX_HOME"] = str(scene.root / "other")
    done = scene.run(*verb, receipt)
    assert done.returncode == 3 and "unknown signer" in done.stderr
    assert ("# Warning: run" in done.stdout) == ("learn" in verb)
    assert scene.run(*verb, "--key", key, receipt).returncode == 0


def test_an_altered_or_missing_run_gives_nothing(scene, verb):
    receipt = record(scene, [read("alpha")]).receipt
    receipt.write_text(receipt.read_text().replace("alpha", "omega"))
    for runs, code in ([receipt], 1), (["last", "nothing"], 2), (["last"] * 257, 2), ([], 2):
        done = scene.run(*verb, *runs)
        assert (done.returncode, done.stdout) == (code, "") and done.stderr


@pytest.mark.parametrize(
    "flag", ["--include=all", "--include=secrets,", "--max-entries=0", "--extends=missing.yaml"]
)
def test_bad_flags_are_refused(scene, flag):
    record(scene)
    done = scene.run("policy", "learn", flag, "last")
    assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize("seed", range(12))
def test_any_recorded_work_is_permitted_within_the_stated_size(scene, seed):
    """The second pass replays each event, and lists any that the patterns miss."""
    chance = random.Random(seed)
    folders, names = ["a", "b", "build", "c d", ".git"], ["x.c", "y.c", "z.c", "x.h", "a", "n*"]
    operations = ["create", "write", "delete", "chmod", "symlink", "rename"]

    def path():
        return "/".join([*chance.choices(folders, k=chance.randint(0, 4)), chance.choice(names)])

    events = [read(path()) for _ in range(chance.randint(0, 80))]
    for operation in chance.choices(operations, k=chance.randint(1, 80)):
        source = {"source": path()} if operation == "rename" else {}
        events.append(write(path(), operation, **source))
    events += [write(chance.choice(folders[:-1]), "mkdir"), write("b/a", "rmdir")]
    record(scene, events)
    most = chance.choice([3, 12, 40])
    answer = learn(scene, "--max-entries", str(most), "last")
    assert answer["left_out"] == []
    assert all(len(answer["policy"][f"allowed_paths_{it}"]) <= most for it in ("read", "write"))
