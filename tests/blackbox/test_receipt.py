"""Receipts: what `verify` accepts, what it refuses, and that other tools agree with it."""

import copy
import hashlib
import json
import os
import random
import shutil
import subprocess

import pytest
import receipt_verifier as reference
from made_runs import MAKE_RUN, ORDINARY, attempt, event, record, script, verdict, write
from scene import BUILD


def check(scene, receipt, *options):
    content = receipt if isinstance(receipt, (str, bytes)) else json.dumps(receipt)
    return verdict(scene, scene.put(scene.root / "edited.json", content), *options)


def public_key(scene):
    return scene.state / "v1/signing.key.pub"


def test_a_receipt_verifies_here_and_in_a_second_verifier(scene):
    run = record(scene, changes={"added": ["a"], "deleted": ["b"]}, exit_code=4)
    receipt = run.load()
    answer = verdict(scene, run.receipt)
    assert (answer["exit"], answer["status"], answer["root"]) == (0, "valid", receipt["root"])
    assert (answer["events"], answer["findings"]) == (len(ORDINARY) + 2, 1)
    assert receipt["changes"] == {"added": ["a"], "modified": [], "deleted": ["b"]}
    assert receipt["run"]["exit_code"] == receipt["events"][-1]["exit_code"] == 4
    assert receipt["run"]["started"] == receipt["events"][0]["time"]
    signer = public_key(scene).read_text().splitlines()[1]
    assert reference.verify(run.receipt.read_bytes()) == (signer, True)
    assert scene.run("verify", run.receipt).stdout.startswith("valid")


def test_rewriting_changes_nothing(scene):
    run = record(scene)
    text, receipt = run.receipt.read_text(), run.load()

    def backwards(pairs):
        return dict(reversed(pairs))

    for rewritten in [
        json.dumps(receipt),
        json.dumps(receipt, indent="\t", sort_keys=True, ensure_ascii=False),
        json.dumps(json.loads(text, object_pairs_hook=backwards), separators=(",", ":")),
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("/", "\\/").replace('"events"', '"\\u0065vents"'),
    ]:
        assert check(scene, rewritten)["exit"] == 0
    assert verdict(scene, "/dev/stdin", feed=text)["exit"] == 0


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_a_rewrite_by_jq_verifies(scene):
    assert check(scene, scene.outside(f"jq -S . {record(scene).receipt}"))["exit"] == 0


def edits(value, path=()):
    """Yields the path and a replacement for each way of changing one thing in `value`."""
    if isinstance(value, dict):
        yield path, value | {"extra": 1}
        for name, member in value.items():
            yield path, {key: item for key, item in value.items() if key != name}
            yield from edits(member, (*path, name))
    elif isinstance(value, list):
        yield path, [*value, value[-1] if value else "x"]
        for index, item in enumerate(value):
            yield from edits(item, (*path, index))
    elif isinstance(value, str):
        yield path, ("1" if value[0] == "0" else "0") + value[1:]
    else:
        yield path, value + 1
        yield path, float(value)


def test_every_edit_fails_and_an_edited_event_is_the_one_named(scene):
    receipt = record(scene, changes={"added": ["a"]}).load()
    for path, replacement in edits(receipt):
        holder = {"": copy.deepcopy(receipt)}
        parent, steps = holder, ("", *path)
        for step in steps[:-1]:
            parent = parent[step]
        parent[steps[-1]] = replacement
        answer = check(scene, holder[""])
        assert (answer["exit"], answer["intact"]) == (1, False), (path, replacement, answer)
        if len(path) > 1 and path[0] == "events":
            assert answer["event"] == path[1], (path, replacement, answer)


@pytest.mark.parametrize("member", ["run", "changes", "root", "events"])
def test_the_second_verifier_can_fail(scene, member):
    receipt = record(scene, changes={"added": ["a"]}).load()
    receipt[member] = record(scene).load()[member]
    with pytest.raises(reference.Invalid):
        reference.verify(json.dumps(receipt))


def test_removed_moved_and_rechained_events(scene):
    receipt = record(scene).load()
    events = receipt["events"]
    for changed, culprit in [
        (events[:3] + events[4:], 3),
        (events[:-1], len(events) - 1),
        ([], 0),
        (events[:2] + [events[3], events[2]] + events[4:], 2),
    ]:
        assert check(scene, receipt | {"events": changed})["event"] == culprit

    events[2]["target"] = "other"
    for before, after in zip(events, events[1:], strict=False):
        after["prev"] = reference.leaf(before).hex()
    assert "signed root" in check(scene, receipt)["reason"]


def test_a_repeated_member_is_refused(scene):
    text = record(scene).receipt.read_text()
    for old in ['"events":[', '"root":"', '"mode":"', '"target":"', '"keyid":"']:
        twin = old + ("]," if old.endswith("[") else 'x",')
        assert check(scene, text.replace(old, twin + old, 1))["exit"] == 1, old


def test_trust(scene):
    run = record(scene)
    scene.outside("openssl genpkey -algorithm ed25519 | openssl pkey -pubout -out other.pub")
    assert verdict(scene, run.receipt, "--key", "other.pub")["status"] == "untrusted"
    assert verdict(scene, run.receipt, "--key", run.receipt)["exit"] == 2

    elsewhere = scene.env | {"AGENT_SANDBOX_HOME": "/dev/null/state"}
    assert "state folder" in verdict(scene, "last", env=elsewhere)["reason"]
    answer = verdict(scene, run.receipt, env=elsewhere)
    assert (answer["exit"], answer["intact"], answer["trusted"]) == (3, True, False)
    assert verdict(scene, run.receipt, "--key", public_key(scene), env=elsewhere)["exit"] == 0


def sign_as_a_stranger(scene, receipt):
    pem = scene.outside("openssl genpkey -algorithm ed25519 -out key; openssl pkey -in key -pubout")
    key = pem.splitlines()[1]
    payload = reference.canonical(reference.statement(receipt, key))
    scene.put("message", reference.signed_bytes(payload))
    scene.outside("openssl pkeyutl -sign -inkey key -rawin -in message -out signature")
    signature = (scene.workspace / "signature").read_bytes()
    receipt["envelope"] = reference.envelope(payload, key, signature)
    return signature


def test_a_strangers_receipt_does_not_borrow_our_journal(scene):
    receipt = record(scene, sealed=False).load()
    sign_as_a_stranger(scene, receipt)
    answer = check(scene, receipt)
    assert (answer["events"], answer["trusted"]) == (1, False)


def test_a_forger_who_signs_anew_is_an_unknown_signer(scene):
    receipt = record(scene).load()
    receipt["run"]["exit_code"] = 9
    signature = sign_as_a_stranger(scene, receipt)
    assert check(scene, receipt)["status"] == "untrusted"

    own = public_key(scene).read_text().splitlines()[1]
    payload = reference.canonical(reference.statement(receipt, own))
    receipt["envelope"] = reference.envelope(payload, own, signature)
    assert "signature does not match" in check(scene, receipt)["reason"]


def test_cosign_accepts_the_envelope(scene):
    cosign = shutil.which("cosign") or shutil.which("cosign", path=os.environ.get("ASB_TOOLS", ""))
    if not cosign:
        pytest.skip("cosign is neither on PATH nor in $ASB_TOOLS")
    receipt = record(scene).load()
    scene.put("envelope.json", json.dumps(receipt["envelope"]))

    def accepts(subject):
        scene.put("subject.json", reference.canonical(subject))
        options = ["--key", public_key(scene), "--signature", "envelope.json"]
        options += ["--type", reference.PREDICATE_TYPE, "--insecure-ignore-tlog"]
        argv = [cosign, "verify-blob-attestation", *options, "subject.json"]
        return scene.finish(scene.spawn(argv)).returncode == 0

    assert accepts(receipt["run"]) and accepts(receipt["changes"])
    assert not accepts(receipt["run"] | {"exit_code": 1})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\0\0", "not a receipt"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"name": "left-pad"}', "not a receipt"),
        (b'{"format": "agent-sandbox.receipt/2"}', "later version"),
        (b'{"events": [{"a": 1}', "cut short"),
        (b'{"run": nope}', "damaged"),
        (b"{} {}", "end of the file"),
        (b'{"run": ' + b"[" * 100_000, "nests"),
        (b'{"events": ["' + b"x" * (2 << 20), "too large"),
        (b'{"run": [' + b"0," * (1 << 20), "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_receipt_is_unreadable(scene, content, cause):
    answer = check(scene, content)
    assert answer["exit"] == 2 and cause in answer["reason"]


def test_what_is_no_file_is_unreadable(scene):
    os.mkfifo(scene.workspace / "fifo")
    with scene.put("huge", "{").open("r+b") as huge:
        huge.truncate(9 << 30)
    for name in ["missing.json", ".", "fifo", "/dev/zero", "huge"]:
        done = scene.run("verify", name)
        assert (done.returncode, done.stdout) == (2, "") and name in done.stderr


def test_random_damage_never_verifies(scene):
    original = record(scene).receipt.read_bytes()
    chance = random.Random(1)
    for _ in range(150):
        at = chance.randrange(len(original) - 2)
        patch = chance.choice([b"", b'"', b"\\", b"\0", b"\xff", b"}", b"[", b"9"])
        damaged = original[:at] + patch + original[at + chance.choice([2, 9, 99999]) :]
        assert check(scene, damaged)["exit"] in (1, 2), damaged


def test_odd_names_are_kept_whole_and_printed_harmlessly(scene):
    stored = 'a\ufffdff\x1b[2J\n"\\\u202e\ufffdef\ufffdbf\ufffdbd'
    run = record(scene, [write(stored)], changes={"added": [stored]})
    receipt = run.load()
    assert receipt["events"][1]["target"] == receipt["changes"]["added"][0] == stored
    assert reference.raw_bytes(stored) == b"a\xff" + '\x1b[2J\n"\\\u202e\ufffd'.encode()
    assert reference.verify(run.receipt.read_bytes())[1]
    assert check(scene, receipt)["exit"] == 0
    for said in [run.said, scene.run("show", run.receipt).stdout]:
        assert "a\\xff\\x1b[2J\\n" in said and "\x1b" not in said and "\u202e" not in said


def test_secrets_are_filtered_and_long_argv_is_cut(scene):
    secret = ["login", "--password", "swordfish", "hunter2"]
    long = ["echo", "\u20ac" * 5000, "hunter2"]
    events = [
        event("command.start", "hunter2", argv=secret, detail="hunter2"),
        event("process.exec", "/bin/echo", argv=long),
        event("process.exec", "/bin/echo", argv=[""] * 20000),
    ]
    run = record(scene, events, command=secret + long)
    assert not {b"hunter2", b"swordfish"} & set(run.journal.read_bytes().split(b'"'))
    receipt = run.load()
    cut = receipt["events"][2]
    assert cut["argv"] == ["echo", "\u20ac" * 2728]
    whole = f"echo\0{long[1]}\0[REDACTED]\0".encode()
    assert cut["argv_sha256"] == hashlib.sha256(whole).hexdigest()
    assert "argv_sha256" not in receipt["events"][1] and "command_sha256" in receipt["run"]
    assert check(scene, json.dumps(receipt, indent=4))["exit"] == 0


def test_an_unsealed_run_is_incomplete(scene):
    record(scene)
    run = record(scene, sealed=False)
    assert reference.verify(run.receipt.read_bytes())[1] is False
    for target in [run.receipt, run.id, "last", run.journal]:
        answer = verdict(scene, target)
        assert (answer["exit"], answer["status"]) == (3, "incomplete")
        assert (answer["events"], answer["signed_events"]) == (len(ORDINARY) + 1, 1)
    shutil.rmtree(run.journal.parent)
    assert verdict(scene, run.receipt)["events"] == 1


def test_a_journal_cut_anywhere_is_incomplete(scene):
    run = record(scene)
    whole = run.journal.read_bytes()
    begun = len(b"".join(whole.splitlines(keepends=True)[:2]))
    ends = [at + 1 for at in range(begun - 1, len(whole) - 1) if whole[at] == ord("\n")]
    for size in [*ends, *range(begun, len(whole), 211), len(whole) - 1]:
        run.journal.write_bytes(whole[:size])
        answer = verdict(scene, run.id)
        assert (answer["exit"], answer["events"]) == (3, whole[:size].count(b"\n") - 1)
    assert "torn" in scene.run("verify", run.id).stdout


def test_edits_to_an_unsealed_run_are_found(scene):
    run = record(scene, sealed=False)
    opening = run.load()
    opening["events"][0]["time"] += 1
    assert check(scene, opening)["event"] == 0

    journal = run.journal.read_bytes()
    run.journal.write_bytes(journal.replace(b"Makefile", b"Rakefile"))
    assert verdict(scene, run.id)["event"] == verdict(scene, run.receipt)["event"] == 4
    run.journal.write_bytes(journal.replace(b'"enforce"', b'"audit"'))
    assert verdict(scene, run.id)["exit"] == verdict(scene, run.receipt)["exit"] == 1


def test_the_opening_receipt_of_a_sealed_run_is_not_the_final_one(scene):
    path = scene.root / "receipt.json"
    run = record(scene)
    first, opening = run.journal.read_text().splitlines()[:2]
    path.write_text(json.dumps(json.loads(opening) | {"events": [json.loads(first)]}))
    answer = verdict(scene, path)
    assert answer["exit"] == 3 and "opening receipt" in answer["reason"]
    assert check(scene, scene.run("show", "--format", "receipt", path).stdout)["exit"] == 0


def test_a_bad_receipt_path_is_found_first(scene):
    victim = scene.put("victim", "mine")
    (scene.workspace / "link").symlink_to(victim)
    (scene.workspace / "folder").mkdir()
    os.mkfifo(scene.workspace / "fifo")
    for name in ["link", "folder", "fifo", "victim/receipt.json"]:
        done = attempt(scene, script(scene, []), scene.workspace / name)
        assert (done.returncode, done.stdout) == (1, "") and "cannot write" in done.stderr
    assert scene.text("victim") == "mine"
    assert sorted(os.listdir(scene.workspace)) == ["fifo", "folder", "link", "victim"]


def test_a_full_journal_leaves_no_silent_gap(scene):
    events = [write(f"file{n}") for n in range(40)] + [event("command.end", "make")]
    run = record(scene, events, max_bytes=5000)
    assert "reached its limit of 5000 bytes" in run.said and "incomplete" in run.said
    recorded = run.load()["events"]
    assert [each["type"] for each in recorded[-2:]] == ["command.end", "run.end"]
    assert recorded[-1]["lost"] == len(events) + 2 - len(recorded) > 0
    assert verdict(scene, run.receipt)["status"] == "incomplete"
    assert reference.verify(run.receipt.read_bytes())[1] is False


def test_on_a_full_disk_the_run_is_still_sealed(scene):
    scene.state.mkdir()
    mount = f"mount -t tmpfs -o size=128k none {scene.state}"
    if scene.finish(scene.spawn(["unshare", "-rm", "sh", "-c", mount])).returncode != 0:
        pytest.skip("this host gives no mount namespace in which to make a small disk")
    receipt = scene.root / "receipt.json"
    argv = ["unshare", "-rm", "sh", "-c", f"{mount} && {MAKE_RUN} {receipt}"]
    events = [write(f"file{n}") for n in range(1000)]
    done = scene.finish(scene.spawn(argv, stdin=subprocess.PIPE), script(scene, events))
    assert done.returncode == 0 and "No space left" in done.stderr
    recorded = json.loads(receipt.read_text())["events"]
    assert recorded[-1]["lost"] == len(events) + 2 - len(recorded) > 0
    assert verdict(scene, receipt)["status"] == "incomplete"


def test_the_workspace_is_checked_against_the_receipt(scene):
    def snapshot():
        argv = [BUILD / "workspace_driver", "snapshot", "once", "report.sarif"]
        return json.loads(scene.finish(scene.spawn(argv)).stdout)

    scene.put("file", "old")
    before = snapshot()
    scene.put("file", "new")
    facts = {"workspace_before": before, "workspace_after": snapshot()}
    receipt = record(scene, excluded=["report.sarif"], **facts).receipt
    scene.put("report.sarif", "left out")
    assert verdict(scene, receipt, "--workspace", ".")["workspace_matches"] is True
    assert verdict(scene, receipt, "--workspace", "missing")["exit"] == 2
    for content, cause in [("odd", "not as the run left it"), ("old", "as it was before")]:
        scene.put("file", content)
        answer = verdict(scene, receipt, "--workspace", ".")
        assert (answer["exit"], answer["intact"]) == (1, True) and cause in answer["reason"]
