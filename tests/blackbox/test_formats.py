"""What each release stored still opens, whole; what a later one stores is refused, and kept."""

import base64
import hashlib
import json
import re
import tarfile

import pytest
import yaml
from auditing import new_key, origin_of, signed_note
from forging import Key, b64
from keepsakes import FIXTURES, REPORTING, TOP, Stage
from made_runs import sign_anew, verdict
from publishing import APP
from scene import REPOSITORY, Scene
from serving import Database, Server

RELEASES = sorted(path.parent for path in FIXTURES.glob("*/known.json"))
LATER = "needs a later version of agent-sandbox"
TRUST = ["--trust", "../test-alice.key.pub"]


def unpack(release, top):
    with tarfile.open(release / "stored.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "fully_trusted_filter", None)
        archive.extractall(top)
    return json.loads((release / "known.json").read_text())


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def old(request):
    """All that a release stored, a moment after it did."""
    with Stage() as stage:
        stage.known = unpack(request.param, stage.top)
        stage.set_clock(stage.known["made"])
        yield stage


def test_a_receipt_verifies_replays_and_is_in_the_log(old):
    proof = ["--log-key", "../server.pub"]
    found = old.json("verify", "../receipt.json", "--replay", "--workspace", ".", *TRUST, *proof)
    assert (found["status"], found["root"]) == ("valid", old.known["root"])
    assert (found["workspace_matches"], found["log"]["index"]) == (True, 0)
    assert (found["replay"]["undecided"]["count"], found["replay"]["decisions"] > 30) == (0, True)


def test_stored_runs_are_shown_diffed_and_undone(old):
    runs = [path.name for path in old.state.glob("v1/runs/*")]
    assert len(runs) == old.known["runs"]
    assert {old.json("verify", run, "--replay")["status"] for run in runs} == {"valid"}
    run = old.known["run"]
    assert run in old.must("runs")
    assert "no-export" in old.must("show", run)
    assert json.loads(old.must("show", run, "--format", "receipt")) == json.loads(
        old.text("../receipt.json")
    )
    lines = old.run("diff", run).stdout.splitlines()
    assert {"-before", "+after", "+added", "-removed"} <= set(lines)
    old.must("undo", run)
    assert (old.text("changed.txt"), old.text("removed.txt")) == ("before\n", "removed\n")
    assert not old.has("added.txt")


def test_policies_keep_their_hashes_and_pins(old):
    for name, known in old.known["hashes"].items():
        assert old.json("policy", "check", f"../{name}")["hash"] == known, name
    assert "TEST_TOKEN" in old.must("policy", "show")
    old.must("exec", "--plan", "../plan.yaml", "--", "true")


def test_an_approval_still_works_and_only_once(old):
    words = ["exec", "--policy", "../approved.yaml", "--approval-token"]
    old.must(*words, old.known["tokens"]["unused"], "--", "true")
    assert "was used before" in old.run(*words, old.known["tokens"]["used"], "--", "true").stderr


def test_grants_keys_revocations_and_quarantines_hold(old):
    shown = old.json("grant", "show", "../test-worker.grant", *TRUST)
    assert [link["agent"] for link in shown["links"]] == ["planner", "worker"]
    assert shown["links"][0]["spent"] > 0
    parent = ["--parent", "../test-worker.grant", "--scope", "../scope.yaml"]
    old.must("grant", "delegate", *parent, "--agent", "next", "--output", "../next.grant")
    old.must("exec", "--grant", "../next.grant", *TRUST, "--", "true")
    assert old.json("grant", "show", "../test-revoked.grant", code=1)["status"] == "revoked"
    assert "rogue" in old.must("quarantine")
    old.must("exec", "--agent", "rogue", "--", "true", code=126)
    terms = old.json("license", "--license-issuer", "../test-issuer.key.pub", old.known["licence"])
    assert (terms["status"], terms["holder"], terms["seats"]) == ("valid", "Example Ltd", 25)


def test_a_kept_home_and_a_conversation_go_on(old):
    kept = old.must("exec", "--policy", "../home.yaml", "--", "sh", "-c", "cat ~/.tool/auth.json")
    assert json.loads(kept) == {"token": "t"}
    # A project's files belong to one checkout, which this copy is not.
    assert f"{TOP}/workspace" in old.must("profile", "list")
    mail = {"tool_name": "mcp__email__send", "tool_input": {"to": "bo@example.org"}}
    answer = old.hook("PreToolUse", tool_use_id="u", **mail)
    old.hook("SessionEnd")
    assert "no-export" in answer


def test_an_app_runs_on_and_installs_again(old):
    assert old.must("appstore", "call", APP, "count") == "2\n"
    events = old.must("appstore", "audit", APP)
    assert events.count("spawn") == 2 and "log-reset" not in events
    old.must("appstore", "uninstall", APP, "--purge")
    old.must("appstore", "install", APP, "--yes")
    assert old.must("appstore", "call", APP, "count") == "1\n"


def test_the_spool_is_delivered_to_the_old_database(old):
    clock, old.clock = old.clock, []  # The server waits by the kernel's clock.
    server = old.serve()
    old.clock = clock
    assert "1 delivered" in old.must("sync", *REPORTING[:2])
    server.terminate()
    assert server.wait() == 0
    found = old.json("verify", old.known["spooled"], "--log-key", "../server.pub")
    assert found["log"]["index"] == 1


def test_an_export_verifies(old):
    found = old.json("evidence", "verify", "../export.tar", "--log-key", "../server.pub")
    assert (found["status"], found["log_first"], found["log_end"]) == ("valid", 0, 1)


@pytest.mark.parametrize("source", ["database", "sqlite", "postgres"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_a_database_and_its_backup_are_served(scene, release, source):
    known = unpack(release, top := scene.root / "old")
    database = Database("postgres" if source == "postgres" else "sqlite", scene.root)
    if source == "database":
        database.location = str(top / "server.sqlite")
    else:
        done = scene.run("server", "restore", "--database", database.location, top / "backup.jsonl")
        assert done.returncode == 0, done.stderr
    with Server(scene, database) as server:

        def get(path):
            return server.get(f"/api/v1/{path}", key=known["api_key"])

        assert [run["id"] for run in get("runs").json["runs"]] == [known["run"]]
        assert get(f"runs/{known['run']}/receipt").json["root"] == known["root"]
        assert get("log/key").body == (top / "server.pub").read_bytes()
        assert b'"rogue"' in get("containment").body
        assert [sink["name"] for sink in get("sinks").json["sinks"]] == ["soc"]
        assert len(get("admin-log").json["entries"]) >= 4
    if source == "database":
        # This differs if a migration was edited, where one should have been added.
        with Server(scene, new := Database("sqlite", scene.root)):
            schema = "SELECT sql FROM sqlite_master ORDER BY name"
            assert database.sql(schema) == new.sql(schema)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def test_built_in_profiles_keep_their_values():
    """Approval tokens name the merged policy's hash. See docs/formats.md."""
    released = {
        "aider": "b35fb461e05f",
        "claude-code": "fe4dc00c42fd",
        "codex": "fd28a61ef854",
        "default": "4e294ebfff97",
        "gemini-cli": "5232ef9ab1c9",
        "gemini": "dd4a61e2487c",
        "go": "49b4329f7cea",
        "node": "299670a100ad",
        "opencode": "1fc453480a44",
        "python": "1a3e446f6ab8",
        "rust": "7f4fedf445f6",
    }
    folder = REPOSITORY / "profiles"
    found = {name: yaml.safe_load((folder / f"{name}.yaml").read_text()) for name in released}
    assert {name: digest(values) for name, values in found.items()} == released


def test_the_built_in_rules_change_only_with_their_version():
    """Stored receipts notice changes to what they did. This notices changes to the lists of paths,
    programs, addresses and keys. If no action can be decided otherwise and no key is new, just
    note the new digest. Else raise ASB_RULES_VERSION too, as docs/formats.md says."""
    source = REPOSITORY / "src"
    files = [*source.glob("decide/*.[ch]"), *source.glob("shell/*.[ch]")]
    files += [
        source / f"policy/{name}.c" for name in ("addresses", "anomalies", "keys", "programs")
    ]
    token = re.compile(r"""/\*.*?\*/|#include [^\n]*|'(?:\\.|[^'])+'|"((?:\\.|[^"])*)\"""", re.S)
    texts = {text for file in files for text in token.findall(file.read_text())}
    names = sorted(text for text in texts if not re.search("[ %]", text))
    version = re.search(r"ASB_RULES_VERSION (\d+)", (source / "decide/rules.h").read_text())[1]
    assert {"builtin.credentials", "curl", "allowed_commands"} <= set(names)
    assert (version, digest(names)) == ("1", "850fe3b192e3")


@pytest.fixture(scope="module")
def ran():
    with Scene() as scene:
        assert scene.run("exec", "--receipt", "../receipt.json", "--", "true").returncode == 0
        yield scene


def test_other_built_in_rules_are_no_excuse_and_no_accusation(ran):
    receipt = json.loads(ran.text("../receipt.json"))
    ours = receipt["run"]["builtin_rules"]

    def replay(version):
        receipt["run"]["builtin_rules"] = version
        return verdict(ran, sign_anew(ran, receipt), "--replay")

    assert replay(ours - 1)["status"] == "valid"
    assert LATER in replay(ours + 1)["reason"]
    assert verdict(ran, sign_anew(ran, receipt))["status"] == "valid"
    next(e for e in receipt["events"] if e["type"] == "command.start")["decision"] = "deny"
    assert replay(ours)["status"] == "invalid"
    found = replay(ours - 1)
    assert (found["exit"], f"only a release with version {ours - 1}" in found["reason"]) == (
        2,
        True,
    )


@pytest.mark.parametrize(("key", "status"), [("allow_network", "valid"), ("reads", "invalid")])
def test_a_receipt_may_be_older_than_a_key_that_is_at_zero(ran, key, status):
    receipt = json.loads(ran.text("../receipt.json"))
    policy = json.loads(receipt["run"]["policy"])
    del policy["values"][key], policy["origins"][key]
    receipt["run"]["policy"] = json.dumps(policy)
    assert verdict(ran, sign_anew(ran, receipt), "--replay")["status"] == status


def test_a_later_entry_of_the_log_is_not_called_a_forgery(ran):
    key, entry = new_key(ran, "../log.key"), b'{"format":"agent-sandbox.log-entry/2"}'
    root = hashlib.sha256(b"\0" + entry).digest()
    checkpoint = signed_note(key, f"{origin_of(key)}\n1\n{b64(root)}\n")
    ran.put("../proof", f"c2sp.org/tlog-proof@v1\nextra {b64(entry)}\nindex 0\n\n{checkpoint}")
    found = verdict(ran, "../receipt.json", "--log-key", "../log.key.pub", "--proof", "../proof")
    assert (found["status"], LATER in found["reason"]) == ("unreadable", True)


def test_files_that_people_write_may_name_their_format(old):
    issue = ["grant", "issue", "--key=../test-alice.key", "--principal=a", "--agent=b"]
    for kind, words in {
        "policy": ["policy", "check", "../policy.yaml"],
        "scope": [*issue, "--scope=../scope.yaml", "--output=../new.grant"],
        "plan": ["exec", "--plan=../plan.yaml", "--", "true"],
    }.items():
        text = old.text(f"../{kind}.yaml")
        for lines, cause in [
            (f"novelty: 1\nformat: agent-sandbox.{kind}/2\n", f"{kind}/2, {LATER}"),
            ("format: [1]\n", f"format must be agent-sandbox.{kind}/1"),
        ]:
            old.put(f"../{kind}.yaml", text + lines)
            assert cause in old.run(*words).stderr
        old.put(f"../{kind}.yaml", f"{text}Format: Agent-Sandbox.{kind}/1\n")
        old.must(*words)


def test_later_state_is_refused_and_left_alone(old):
    def refused(pattern, change, *words, cause=LATER):
        later = {path: change(path.read_bytes()) for path in old.state.glob(f"v1/{pattern}")}
        before = {path: path.read_bytes() for path in later}
        assert later != before
        for path, content in later.items():
            path.write_bytes(content)
        done = old.run(*words)
        assert (done.returncode != 0, cause in done.stdout + done.stderr) == (True, True), done
        assert {path: path.read_bytes() for path in later} == later
        old.run("appstore", "shutdown")
        for path, content in before.items():
            path.write_bytes(content)

    def raised(content):
        return re.sub(rb"((?:agent-sandbox\.|asb-)[a-z-]+)/1", rb"\1/2", content)

    def raised_head(content):
        envelope = json.loads(content)
        payload = raised(base64.b64decode(envelope["payload"]))
        return Key(old.state / "v1/signing.key").envelope(envelope["payloadType"], payload)

    run, granted = old.known["run"], ["--grant", "../test-worker.grant", *TRUST]
    refused("pins/*", raised, "exec", "--", "true")
    refused(f"runs/{run}/originals/paths", raised, "undo", run, cause="another version")
    refused("spool/*/*/label", raised, "sync", cause="later version")
    refused("app-sources/*", raised, "appstore", "catalogue")
    refused(f"app-logs/{APP}/head*", raised_head, "appstore", "call", APP, "count")
    refused(
        "grants/[!.]*", lambda tally: b"\2" + tally[1:], "exec", *granted, "true", cause="later"
    )
    (old.state / "v2").mkdir()
    assert f"{TOP}/state/v2 {LATER}" in old.run("exec", "--", "true").stderr


def test_later_tokens_and_tables_are_refused(old):
    def raised(token):
        header, claims, _ = token.split(".")
        claims = json.loads(base64.urlsafe_b64decode(claims + "==")) | {"ver": 2, "novelty": 1}
        signed = f"{header}.{encode(json.dumps(claims).encode())}"
        return f"{signed}.{encode(Key(old.top / 'test-alice.key').key.sign(signed.encode()))}"

    def encode(data):
        return base64.urlsafe_b64encode(data).decode().rstrip("=")

    token = ["--approval-token", raised(old.known["tokens"]["unused"])]
    assert LATER in old.run("exec", "--policy", "../approved.yaml", *token, "--", "true").stderr
    text = old.text("../test-planner.grant")
    old.put("../test-planner.grant", text.replace(link := text.split()[1], raised(link)))
    done = old.run("grant", "show", "../test-planner.grant")
    assert LATER in done.stdout + done.stderr
    database = Database("sqlite", old.root)
    database.location = str(old.top / "server.sqlite")
    database.sql("INSERT INTO versions VALUES ('novelty', 1)")
    done = old.run("server", "--database", "../server.sqlite", timeout=30)
    assert "needs a later agent-sandbox: it has 'novelty' tables" in done.stderr
