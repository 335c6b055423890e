"""One run can hold several commands, each in a jail of its own."""

from scene import BUILD


def run_all(jail, *scripts):
    names = [jail.put(f"step{number}.sh", text) for number, text in enumerate(scripts)]
    done = jail.finish(
        jail.spawn([BUILD / "several_commands", jail.policy(**jail.keys), jail.receipt, *names])
    )
    return done, [int(line.split()[0]) for line in done.stderr.splitlines()]


def test_they_share_scratch_and_one_receipt(one_jail):
    shared = f"/tmp/{one_jail.root.name}"
    done, codes = run_all(
        one_jail, f"echo a > ~/f; echo b > {shared}; exit 4", f"cat ~/f {shared} | tee made"
    )
    assert (done.stdout, codes) == ("a\nb\n", [4, 0])
    assert [(e["jail"], e["exit_code"]) for e in one_jail.events(type="command.end")] == [
        (1, 4),
        (2, 0),
    ]
    assert one_jail.record()["changes"]["added"] == ["made"]
    assert one_jail.run("verify", one_jail.receipt).returncode == 0
    assert not one_jail.has(shared)


def test_a_limit_spans_them(one_jail):
    one_jail.keys["limits"] = {"disk_bytes": "3MB"}
    _, codes = run_all(one_jail, "head -c 2000000 /dev/zero > a", "head -c 2000000 /dev/zero > b")
    assert codes == [0, 124]
