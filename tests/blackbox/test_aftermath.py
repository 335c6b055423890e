"""What a real run leaves behind must not hide a change, stall the seal, or pass for signed."""

import json
import os

import pytest


def test_a_patch_covers_what_lies_too_deep_for_the_snapshot(one_jail):
    deep = "d/" * 130
    assert one_jail.sh(f"mkdir -p {deep}; echo hidden > {deep}file").returncode == 0
    assert "+hidden" in one_jail.run("diff", "last").stdout


def test_a_patch_never_passes_over_a_locked_folder_in_silence(jail):
    assert jail.sh("mkdir d; echo hidden > d/file; chmod 0 d").returncode == 0
    done = jail.run("diff", "last")
    assert "+hidden" in done.stdout or (done.returncode, "d/file" in done.stderr) == (3, True)


def test_a_receipt_that_lacks_its_changes_is_not_valid(jail):
    done = jail.sh("echo hidden > file; chmod 0 .")
    jail.workspace.chmod(0o755)
    verdict = json.loads(jail.run("verify", "--json", jail.receipt).stdout)
    if "file" in jail.record()["changes"]["added"]:
        assert verdict["status"] == "valid"
    else:
        assert (done.returncode, verdict["status"]) == (125, "incomplete")
        assert "does not list the changes" in jail.run("show", "last").stdout


def test_costly_ignore_rules_do_not_stall_the_snapshot(one_jail):
    folder = ""
    for _ in range(30):
        folder += "d/"
        one_jail.put(folder + ".gitignore", ("*" + "a" * 100 + "b*\n") * 2000)
    for number in range(40):
        one_jail.put(f"{folder}{'a' * 250}{number}", "")
    assert one_jail.sh(f"touch {folder}{'a' * 250}").returncode == 0
    assert len(one_jail.record()["changes"]["added"]) == 1


def test_many_names_of_a_large_file_do_not_stall_the_snapshot(one_jail):
    large = one_jail.put("large", b"x" * (128 << 20))
    for number in range(3000):
        (one_jail.workspace / str(number)).hardlink_to(large)
    assert one_jail.sh("rm large").returncode == 0
    assert one_jail.record()["changes"] == {"added": [], "modified": [], "deleted": ["large"]}


def test_nested_repositories_with_one_huge_index_do_not_stall_the_snapshot(one_jail):
    entries = 4_000_000
    index = one_jail.put("../index", b"DIRC" + (2).to_bytes(4, "big") + entries.to_bytes(4, "big"))
    os.truncate(index, 12 + 64 * entries)
    for number in range(500):
        one_jail.put(f"{number}/.gitignore", "*")
        one_jail.put(f"{number}/.git/HEAD", "").with_name("index").hardlink_to(index)
    assert one_jail.exec("true").returncode == 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda lines: [lines[0], lines[1].replace("enforce", "audit"), *lines[2:]],
        lambda lines: [lines[0], *lines[2:]],
        lambda lines: [lines[0], lines[-1], *lines[2:]],
        lambda lines: [lines[0], lines[1][:-1] + lines[2], *lines[2:]],
        lambda lines: [*lines[:-1], lines[-1][:-1] + lines[2]],
        lambda lines: [*lines, lines[2][:-1]],
    ],
    ids=["edited", "dropped", "swapped", "after-opening", "after-seal", "last-line"],
)
def test_no_part_of_a_sealed_journal_goes_unchecked(one_jail, edit):
    one_jail.exec("true")
    (journal,) = one_jail.state.glob("v1/runs/*/journal")
    assert one_jail.run("verify", journal).returncode == 0
    journal.write_text("".join(edit(journal.read_text().splitlines(keepends=True))))
    assert one_jail.run("verify", journal).returncode == 1
