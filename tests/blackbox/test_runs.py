"""The signing key, and the store of runs."""

import json
import os
import time

from made_runs import MAKE_RUN, attempt, begin, record, script, verdict

KEY = "AGENT_SANDBOX_SIGNING_KEY"


def listed(scene):
    return json.loads(scene.run("runs", "--json").stdout)["runs"]


def test_first_runs_at_once_agree_on_a_key_that_openssl_reads(scene):
    text = scene.put(scene.root / "script", script(scene, []))
    children = []
    for _ in range(12):
        with text.open() as feed:
            children.append(scene.spawn([MAKE_RUN], stdin=feed))
    ids = [scene.finish(child).stdout.strip() for child in children]
    assert [verdict(scene, each)["exit"] for each in ids] == [0] * 12

    key = scene.state / "v1/signing.key"
    assert key.stat().st_mode & 0o777 == 0o600
    assert scene.outside(f"openssl pkey -in {key}") == key.read_text()
    assert scene.outside(f"openssl pkey -in {key} -pubout") == scene.text(f"{key}.pub")
    assert not list(key.parent.glob(".*"))


def test_a_key_from_the_environment(scene):
    pem = scene.outside("openssl genpkey -algorithm ed25519 | tee key")
    scene.outside("openssl pkey -in key -pubout -out key.pub")
    for value in [pem, pem.replace("\n", "\r\n"), pem.replace("\n", " "), "key"]:
        scene.env[KEY] = value
        run = record(scene)
        assert verdict(scene, run.receipt, "--key", "key.pub")["exit"] == 0
        assert verdict(scene, run.receipt)["exit"] == 0
    assert not scene.has(scene.state / "v1/signing.key")

    scene.env[KEY] = ""
    for words, code in (["exec", "--", "touch", "ran"], 125), (["verify", run.receipt], 2):
        done = scene.run(*words)
        assert done.returncode == code and f"{KEY} is empty" in done.stderr + done.stdout
    assert not scene.has("ran")

    del scene.env[KEY]
    assert verdict(scene, run.receipt)["status"] == "untrusted"
    assert verdict(scene, record(scene).receipt)["exit"] == 0


def test_a_wrong_key_is_explained_and_never_quoted(scene):
    for value in [
        scene.outside("openssl genpkey -algorithm x25519"),
        scene.outside("openssl genpkey -algorithm ed25519 -aes256 -pass pass:example"),
        "MC4CAQAwBQYDK2VwBCIEIExample",
    ]:
        scene.env[KEY] = value
        done = attempt(scene, script(scene, []))
        assert done.returncode == 1 and KEY in done.stderr
        assert max(value.split(), key=len) not in done.stderr


def test_a_damaged_key_is_never_replaced(scene):
    record(scene)
    key = scene.put(scene.state / "v1/signing.key", "damaged")
    done = attempt(scene, script(scene, []))
    assert done.returncode == 1 and str(key) in done.stderr and key.read_text() == "damaged"


def test_runs_are_listed_and_found(scene):
    assert listed(scene) == []
    assert "no runs yet" in scene.run("show", "last").stderr
    first = record(scene, exit_code=3, changes={"added": ["a", "b"]})
    killed = record(scene, receipt=None, sealed=False)
    damaged = record(scene, receipt=None)
    damaged.journal.write_text("")
    child, live = begin(scene)

    assert [(run["id"], run["state"]) for run in listed(scene)] == [
        (live, "running"),
        (damaged.id, "damaged"),
        (killed.id, "unsealed"),
        (first.id, "sealed"),
    ]
    assert scene.run("runs").stdout.splitlines()[-1].split()[:4] == [first.id, "exit", "3", "2"]
    assert verdict(scene, "last")["reason"] == "the run is still going"
    child.kill()
    child.wait()
    assert listed(scene)[0]["state"] == "unsealed"

    for name in [first.id, first.id[:-2], first.id.upper(), first.receipt]:
        assert verdict(scene, name)["run"] == first.id
    assert "4 runs start with" in scene.run("show", "2").stderr
    assert "there is no run" in scene.run("show", "1999").stderr
    scene.put("last", first.receipt.read_bytes())
    assert verdict(scene, "last")["run"] == live
    assert verdict(scene, "./last")["run"] == first.id


def test_the_store_gives_the_receipt_back(scene):
    run = record(scene)
    assert scene.run("show", "--format", "receipt", run.id).stdout == run.receipt.read_text()


def test_a_journal_cannot_pass_for_another_run(scene):
    one, other = record(scene), record(scene)
    one.journal.write_bytes(other.journal.read_bytes())
    assert "another run" in verdict(scene, one.id)["reason"]


def plant(scene, days_ago, number=0):
    stamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime(time.time() - days_ago * 86400))
    folder = scene.state / "v1/runs" / f"{stamp}-000-{number:08x}"
    (folder / "originals").mkdir(parents=True)
    return folder


def test_old_runs_are_pruned_but_never_a_live_one(scene):
    child, name = begin(scene)
    record(scene)
    old, recent, live = plant(scene, 31), plant(scene, 29), plant(scene, 40)
    (live / "originals").rmdir()
    (scene.state / "v1/runs" / name).rename(live)
    record(scene)
    assert old.exists(), "pruning waits an hour"

    os.utime(scene.state / "v1/pruned", (0, time.time() - 3601))
    record(scene)
    assert (old.exists(), recent.exists(), live.exists()) == (False, True, True)
    child.kill()


def test_the_oldest_runs_past_the_count_are_pruned(scene):
    record(scene)
    planted = [plant(scene, 1, number) for number in range(560)]
    if planted[0].parent.stat().st_nlink < 560:
        os.utime(scene.state / "v1/pruned", (0, 0))
    record(scene)
    assert [folder.exists() for folder in planted] == [False] * 62 + [True] * 498


def test_runs_of_sub_agents_push_out_only_their_own_kind(scene):
    record(scene)
    own = plant(scene, 2)
    planted = [plant(scene, 1, number) for number in range(560)]
    children = [run.rename(run.with_name(f"{run.name[:-8]}s{run.name[-7:]}")) for run in planted]
    os.utime(scene.state / "v1/pruned", (0, 0))
    record(scene)
    assert own.exists()
    assert [folder.exists() for folder in children] == [False] * 60 + [True] * 500
