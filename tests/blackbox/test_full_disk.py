"""A disk that fills is found before the command starts, or stops the run. It leaves no gap."""

import pytest


@pytest.fixture
def on_small_disk(one_jail):
    """Runs a script in a mount namespace of its own, where `small` is a disk of 256 KiB."""
    if not one_jail.has_namespaces():
        pytest.skip("this host has no user namespaces in which to mount a small disk")
    (one_jail.root / "small").mkdir()
    one_jail.env["PATH"] += f":{one_jail.program.parent}"

    def run(script):
        script = f"mount -t tmpfs -o size=256k small ../small\n{script}"
        return one_jail.finish(one_jail.spawn(["unshare", "-rm", "sh", "-c", script]))

    return run


FILL = "cat /dev/zero > ../small/filler 2>&-"
STATE = "export AGENT_SANDBOX_HOME=../small/state; agent-sandbox exec -- true"


@pytest.mark.parametrize(
    ("before", "flags"),
    [("", "--receipt ../small/receipt.json"), (STATE, "")],
    ids=["receipt", "state"],
)
def test_a_full_disk_is_found_before_the_start(one_jail, on_small_disk, before, flags):
    done = on_small_disk(f"{before}\n{FILL}\nagent-sandbox exec {flags} -- touch ran")
    assert (done.returncode, "No space left" in done.stderr) == (125, True), done.stderr
    assert not one_jail.has("ran")


def test_a_journal_that_fills_stops_the_run_and_says_so(one_jail, on_small_disk):
    one_jail.put("many.sh", "for i in $(seq 5000); do echo > file$i; done; : > finished")
    done = on_small_disk(f"{STATE}\nagent-sandbox exec --receipt ../receipt.json -- sh many.sh")
    assert (done.returncode, "No space left" in done.stderr) == (125, True), done.stderr
    assert not one_jail.has("finished")
    made = {path.name for path in one_jail.workspace.glob("file*")}
    assert made
    assert made <= {event["target"] for event in one_jail.events(operation="create")}
    assert one_jail.run("verify", one_jail.receipt).returncode == 3


def test_a_file_whose_original_cannot_be_saved_is_not_changed(one_jail, on_small_disk):
    one_jail.put("large", "x" * (1 << 20))
    one_jail.put("change.sh", "echo changed > large")
    done = on_small_disk(f"{STATE}\nagent-sandbox exec -- sh change.sh")
    assert (done.returncode, "No space left" in done.stderr) == (125, True), done.stderr
    assert one_jail.text("large") == "x" * (1 << 20)
