"""Runs under a grant, and who they say that they act for."""

import json
import os
import time

from granting import ALICE, WORK, Key, Link, delegate, issue, key, shown, under
from jail import SECRET

# Prints "yes" or "no" for each of the shell commands that it is given.
TRY = 'for it; do if eval "$it" >/dev/null 2>&1; then echo yes; else echo no; fi; done\n'


def outcomes(jail, commands):
    done = jail.exec(*jail.script(TRY), *commands)
    return dict(zip(commands, done.stdout.split(), strict=True))


def identity(jail):
    names = jail.record()["run"]["identity"]
    return {role: (it["name"], it["proof"]) for role, it in names.items() if isinstance(it, dict)}


def refusal(jail, **options):
    """Why a run was refused, as both the user and a valid receipt are told."""
    done = jail.exec("touch", "ran", **options)
    assert (done.returncode, jail.has("ran")) == (126, False), done.stderr
    (event,) = jail.events(type="grant.refused", decision="deny")
    assert event["detail"] in done.stderr
    assert jail.run("verify", jail.receipt).returncode == 0
    return event["detail"]


def test_a_run_gets_what_both_its_policy_and_its_grant_allow(jail):
    for name in ("src/a", "src/.env", "srcs/a", "docs/deep/page", "docs/other", "private/x"):
        jail.put(name, SECRET)
    (jail.workspace / "src/link").symlink_to("../private/x")
    jail.put(jail.neighbour / "more.txt", SECRET)
    jail.keys["allowed_paths_read"] = ["**", str(jail.neighbour), "/usr/**"]
    root = issue(jail, **WORK | {"read": ["/**"]})
    read = ["src/**", "docs/deep/page", f"{jail.neighbour}/notes.txt", "/root/**"]
    grant = delegate(jail, root, "worker", read=read, write=["out/a/**"], commands=["bash"])
    jail.flags = under(jail, grant)
    expected = {
        "cat src/a": "yes",
        "cat docs/deep/page": "yes",
        f"cat {jail.neighbour}/notes.txt": "yes",
        "ls . docs": "yes",
        "mkdir -p out/a/b && echo 1 > out/a/b/c": "yes",
        "python3 -I -c 'import json' && echo 1 > ~/f && echo 1 > $TMPDIR/f": "yes",
        "cat src/.env": "no",
        "cat srcs/a": "no",
        "cat docs/other": "no",
        "cat src/link": "no",
        "cat out/a/b/c": "no",
        f"cat {jail.neighbour}/more.txt": "no",
        "ls private": "no",
        "echo 1 > src/a": "no",
        "echo 1 > out/b": "no",
        "ln private/x out/a/x": "no",
        "mv docs/other out/a/other": "no",
    }
    assert outcomes(jail, list(expected)) == expected
    (event,) = jail.events(type="file.read", target="srcs/a")
    assert (event["principal"], event["chain"]) == (ALICE, shown(jail, grant)["id"])
    assert event["rule"].startswith("grant")
    assert jail.exec("python3", "-c", "").returncode == 126


def test_a_file_cannot_be_moved_to_where_the_grant_would_let_it_be_read(one_jail):
    one_jail.put("private/x", SECRET)
    one_jail.flags = under(one_jail, issue(one_jail, **WORK | {"read": ["src/**"]}))
    moves = ["ln private/x src/a", "mv private/x src/b", "mv private src/c"]
    expected = dict.fromkeys(moves, "no") | {"echo > src/d && mv src/d private/d": "yes"}
    assert outcomes(one_jail, list(expected)) == expected


def test_audit_mode_does_not_lift_a_grant(one_jail):
    one_jail.put("notes", SECRET)
    one_jail.keys["mode"] = "audit"
    one_jail.flags = under(one_jail, issue(one_jail, commands=["bash"], read=["src/**"]))
    done = one_jail.sh("cat notes")
    assert done.stdout == ""
    assert one_jail.events(type="file.read", target="notes", decision="deny", rule="grant")


def test_the_holders_key_is_out_of_reach_even_in_the_workspace(jail):
    root = issue(jail, **WORK)
    grant = jail.put("keys/mine", delegate(jail, root, "worker", **WORK).read_text())
    jail.put("parent.grant", root.read_text())
    jail.put("keys/issuer", key(jail)[1].read_text())
    (jail.workspace / "alias").symlink_to("keys/mine")
    jail.flags = ["--grant", "alias", "--trust", "keys/issuer"]
    refused = [
        *("cat keys/mine", "cat alias", "cat parent.grant", "ln keys/mine x", "mv keys/mine x"),
        *("mv keys moved", "echo > keys/mine", "rm keys/mine", "ln -sf x alias"),
        *("echo > keys/issuer", "rm keys/issuer"),
    ]
    expected = dict.fromkeys(refused, "no") | {"cat keys/issuer": "yes", "echo > keys/new": "yes"}
    assert outcomes(jail, list(expected)) == expected

    secret = grant.read_text().splitlines()[-2]
    records = [jail.receipt, *(path for path in jail.state.rglob("*") if path.is_file())]
    assert [path for path in records if secret.encode() in path.read_bytes()] == []
    assert jail.record()["run"]["grant"] == [link["token"] for link in shown(jail, grant)["links"]]


def test_a_grant_may_come_through_a_pipe_but_not_as_standard_input(one_jail):
    grant = issue(one_jail, **WORK)
    reader, writer = os.pipe()
    os.write(writer, grant.read_bytes())
    os.close(writer)
    one_jail.flags = under(one_jail, f"/dev/fd/{reader}")
    assert one_jail.exec("true", pass_fds=[reader]).returncode == 0
    os.close(reader)
    one_jail.flags = under(one_jail, "/dev/stdin")
    with grant.open() as stream:
        done = one_jail.exec("cat", stdin=stream)
    assert (done.returncode, done.stdout, "standard input" in done.stderr) == (125, "", True)


def test_a_bad_chain_refuses_the_run_and_the_receipt_says_why(one_jail):
    root = Link(scope=WORK)
    leaf, revoked = Link(root), Link(root)
    trusted = one_jail.put("../root.pub", f"Principal: {ALICE}\n{root.signer.public_pem}")
    file = one_jail.put("../tried", leaf.file())
    one_jail.flags = ["--grant", file, "--trust", trusted]
    assert one_jail.exec("true").returncode == 0
    assert one_jail.run("grant", "revoke", revoked.claims["jti"]).returncode == 0
    for text, cause in [
        (Link(root, exp=int(time.time()) - 1).file(), "link 2: it expired"),
        (leaf.file([root.token]), "the chain is cut"),
        (leaf.file([leaf.token, root.token]), "out of order"),
        (leaf.file().split("-----BEGIN")[0], "lacks its holder's key"),
        (Link(scope=WORK).file(), "a key that is not trusted"),
        (Link(signer=root.signer, scope=WORK, sub="bob").file(), "not trusted to speak for 'bob'"),
        (Link(root, header={"alg": "ES256"}).file(), "only EdDSA"),
        (Link(root, scope={"hosts": ["*"]}).file(), 'hosts: "*" would widen'),
        (Link(revoked).file(), "link 2: it was revoked"),
    ]:
        file.write_text(text)
        assert cause in refusal(one_jail)
        assert "grant" not in json.dumps(one_jail.record()["run"].get("identity", {}))


def test_a_claim_is_told_from_a_proof_and_gains_nothing(one_jail):
    one_jail.put("payroll", SECRET)
    rule = {"id": "hers", "effect": "deny", "action": "file.read", "target": "payroll"}
    one_jail.keys["rules"] = [rule | {"unless": {"principal": ALICE, "agent": "admin"}}]
    one_jail.keys["identity"] = {"deployer": "ops"}
    one_jail.flags = ["--principal", ALICE, "--agent", "admin"]
    assert one_jail.exec("cat", "payroll").stdout == ""
    claims = {"principal": ALICE, "agent": "admin", "deployer": "ops"}
    assert identity(one_jail) == {role: (name, "claimed") for role, name in claims.items()}

    one_jail.flags = under(one_jail, delegate(one_jail, issue(one_jail, **WORK), "admin", **WORK))
    assert one_jail.exec("cat", "payroll").stdout == ""
    assert one_jail.record()["run"]["identity"]["lineage"] == "planner/admin"

    (one_jail.root / "admin.grant").unlink()
    one_jail.flags = under(one_jail, issue(one_jail, "admin", **WORK))
    assert one_jail.exec("cat", "payroll").stdout == SECRET
    proven = {"principal": (ALICE, "grant"), "agent": ("admin", "grant")}
    assert identity(one_jail) == proven | {"deployer": ("ops", "claimed")}
    one_jail.flags += ["--principal", "bob"]
    assert f"its principal is '{ALICE}', not 'bob'" in refusal(one_jail)


def test_a_policy_can_demand_proof_and_bind_whom_to_trust(one_jail):
    grant, stranger = issue(one_jail, **WORK), Link(scope=WORK)
    one_jail.flags = ["--principal", ALICE]
    for demand in ("require_principal", "require_grant"):
        one_jail.keys["identity"] = {demand: True}
        assert demand in refusal(one_jail)
    one_jail.keys["identity"] |= {"trusted_keys": ["alice.key.pub"]}
    one_jail.flags = ["--grant", grant]
    assert one_jail.exec("true").returncode == 0
    one_jail.flags += ["--trust", one_jail.put("../other.pub", Key().public_pem)]
    assert "not trusted" in refusal(one_jail)
    one_jail.put("../other.pub", stranger.signer.public_pem)
    one_jail.put(grant, stranger.file())
    assert "not trusted" in refusal(one_jail)

    one_jail.put("agent-policy.yaml", "identity: {trusted_keys: [../other.pub]}\n")
    done = one_jail.run("exec", "--grant", grant, "--", "true")
    assert (done.returncode, "--grant needs its issuer's public key" in done.stderr) == (125, True)


def test_runs_that_race_share_their_parents_budget_exactly(one_jail):
    one_jail.put("data", "x")
    root = issue(one_jail, **WORK, max_actions=60)
    grants = [delegate(one_jail, root, name, **WORK) for name in ("one", "two")]
    # Each waits for a line, so that both have started before the budget runs out.
    script = "echo; read; for p in 1 2; do for n in {1..40}; do : <data && echo; done & done; wait"
    runs = []
    for grant in grants:
        words = ["exec", "--fail-on", "none", *under(one_jail, grant), "--", "bash", "-c", script]
        runs.append(one_jail.start(*words, stdin=-1, bufsize=0))
        assert runs[-1].stdout.readline() == b"\n"
    before = shown(one_jail, root)["links"][0]["spent"]
    for run in runs:
        run.stdin.write(b"\n")
    reads = sum(one_jail.finish(run).stdout.count("\n") for run in runs)
    assert (reads, before) == (58, 2)
    assert sum(shown(one_jail, grant)["links"][1]["spent"] for grant in grants) == 60
    assert shown(one_jail, root)["status"] == "spent"
    assert one_jail.run("exec", *under(one_jail, root), "--", "true").returncode == 126


def test_revoking_ends_the_runs_of_descendants_and_no_others(one_jail):
    root = issue(one_jail, **WORK)
    child, sibling = (delegate(one_jail, root, name, **WORK) for name in ("child", "sibling"))
    runs = []
    for grant in (delegate(one_jail, child, "grandchild", **WORK), sibling):
        words = ["exec", *under(one_jail, grant), "--", "sh", "-c", "echo; read line; echo on > f"]
        runs.append(one_jail.start(*words, stdin=-1))
        assert runs[-1].stdout.readline() == b"\n"
    assert json.loads(one_jail.run("grant", "revoke", "--json", child).stdout)["runs_ended"] == 1
    assert runs[0].wait(30) == 124
    assert (one_jail.finish(runs[1], "\n").returncode, one_jail.text("f")) == (0, "on\n")


def test_a_run_with_no_grant_cannot_read_the_key_that_issues_them(one_jail):
    assert one_jail.run("key", "new", "--output", "issuer").returncode == 0
    one_jail.keys["identity"] = {"trusted_keys": [str(one_jail.workspace / "issuer.pub")]}
    expected = {"cat issuer.pub": "yes", "cat issuer": "no"}
    assert outcomes(one_jail, list(expected)) == expected


def test_revoking_from_inside_is_refused_rather_than_lost(one_jail):
    grant = issue(one_jail, **WORK)
    link = shown(one_jail, grant)["id"]
    done = one_jail.exec(one_jail.program, "grant", "revoke", link)
    assert (done.returncode, done.stdout, "outside" in done.stderr) == (2, "", True)
    assert one_jail.run("grant", "revoke", link.upper()).returncode == 0
    assert shown(one_jail, grant)["status"] == "revoked"


def decision(scene, rule, *words):
    rules = [{"id": "r", "effect": "deny", "action": "file.read", **rule}]
    question = ["--policy", scene.policy(rules=rules), "--action", "file.read", "--target", "a"]
    return scene.run("authorize", *question, *words).stdout.partition(":")[0]


def test_a_delegate_cannot_take_a_name_that_a_rule_lets_through(scene):
    intern = issue(scene, "intern", **WORK)
    holder = under(scene, delegate(scene, delegate(scene, intern, "x", **WORK), "a-lead", **WORK))
    expected = dict.fromkeys(["*-lead", "*-l*", "*/a-lead", "intern", "Intern/*"], "deny")
    expected |= dict.fromkeys(["intern/x/a-lead", "intern/*/*-lead", "intern/*", "*"], "allow")
    found = {glob: decision(scene, {"unless": {"agent": glob}}, *holder) for glob in expected}
    assert found == expected


def test_another_letter_case_does_not_shake_off_a_rule(scene):
    holder = under(scene, issue(scene, "Intern", principal="Bob@Example.com", **WORK))
    assert decision(scene, {"when": {"principal": "bob@example.com"}}, *holder) == "deny"
    assert decision(scene, {"when": {"agent": "intern"}}, *holder) == "deny"
    assert decision(scene, {"when": {"agent": "other"}}, *holder) == "allow"


def test_a_plan_gives_the_purpose_unless_the_grant_does(scene):
    plan = scene.put("plan.yaml", "{purpose: ads, steps: [{action: file.read, target: a}]}")
    for agent, words, verdict in ("a", [], "deny"), ("b", ["--purpose", "audit"], "allow"):
        holder = under(scene, issue(scene, agent, *words, **WORK))
        assert decision(scene, {"when": {"purpose": "ads"}}, "--plan", plan, *holder) == verdict
