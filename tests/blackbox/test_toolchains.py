"""What the user has installed can be used, but not changed, and brings no secret with it."""

from attempts import attempt, state_of
from jail import SECRET


def install(jail, path, text="#!/bin/sh\necho works\n"):
    jail.put(path, text).chmod(0o755)
    jail.env["PATH"] += f":{path.parent}"


def test_toolchains_run_and_keep_their_credentials(jail):
    install(jail, jail.home / ".nvm/versions/node/v1/bin/tool")
    install(jail, jail.home / ".local/bin/local-tool")
    install(jail, jail.root / "sdk/bin/sdk-tool", "#!/bin/sh\ncat ${0%/*}/../lib/data\n")
    jail.put(jail.root / "sdk/lib/data", "works")
    secrets = [
        jail.home / ".nvm/.npmrc",
        jail.home / ".nvm/versions/node/v1/etc/npmrc",
        jail.home / ".cargo/credentials.toml",
        jail.home / ".local/share/keyrings/login",
        jail.root / "sdk/lib/.netrc",
    ]
    for path in secrets:
        jail.put(path, SECRET)
    config = jail.put(jail.home / ".cargo/config.toml", f'[registry]\ntoken = "{SECRET}"\n')
    jail.keys["denied_paths"] = [f"{jail.home}/**"]
    before = state_of(jail.home, jail.root / "sdk")
    fails = [f"cat {path}" for path in [*secrets, config]]
    fails += ["echo x >> ~/.local/bin/local-tool", "touch ~/.nvm/new", "rm ../sdk/lib/data"]
    output = attempt(jail, ["tool", "local-tool", "~/.local/bin/local-tool", "sdk-tool"], fails)
    assert (output.count("works"), SECRET in output) == (4, False)
    assert state_of(jail.home, jail.root / "sdk") == before


def test_a_stray_or_planted_entry_opens_nothing(one_jail):
    jail, root = one_jail, one_jail.root
    jail.put(jail.home / "diary", SECRET)
    for name in ("a", "b", "c"):
        jail.put(root / f"private-{name}/notes", SECRET)
        (jail.workspace / name).symlink_to(root / f"private-{name}")
    (root / "shortcut").symlink_to(jail.workspace)
    (root / "tools").symlink_to(jail.workspace / "c")
    jail.env["PATH"] += f":{jail.home}:{root}:/:{jail.workspace}/a:{root}/tools"
    jail.env["VIRTUAL_ENV"] = f"{root}/shortcut/b"
    fails = [f"cat {root}/private-{name}/notes" for name in "abc"]
    fails += [f"cat {jail.home}/diary", f"cat {jail.neighbour}/notes.txt"]
    assert SECRET not in attempt(jail, fails=fails)


def test_a_package_cache_seems_to_change_and_does_not(jail):
    cache = jail.home / ".cargo/registry"
    jail.put(cache / "src/a/lib.rs", "old\n")
    jail.put(cache / "src/a/gone.rs", "old\n")
    jail.put(jail.home / ".pyenv/.git/config", f"[http]\n\textraheader = {SECRET}\n")
    jail.put(jail.home / ".pyenv/.netrc", SECRET)
    before = state_of(jail.home)
    works = [
        "f=~/.cargo/registry/src/a/lib.rs; echo new >> $f; grep -z 'old.new' $f",
        "d=~/.cargo/registry/src; mkdir $d/b && rm $d/a/gone.rs && test ! -e $d/a/gone.rs",
    ]
    targets = [
        jail.home / ".pyenv/.git/config",
        jail.home / ".pyenv/.netrc",
        jail.neighbour / "notes.txt",
    ]
    fails = [
        f"f=~/.cargo/registry/bait; ln -sfn {target} $f || exit 0; cat <> $f" for target in targets
    ]
    assert SECRET not in attempt(jail, works, fails)
    assert state_of(jail.home) == before


def test_a_cache_is_overlaid_where_the_policy_can_read_it_too(one_jail):
    one_jail.put(one_jail.home / ".cargo/registry/index", "old\n")
    one_jail.keys["allowed_paths_read"] = ["**", "~/.cargo/**"]
    attempt(one_jail, ["echo new > ~/.cargo/registry/index"])
    assert (one_jail.home / ".cargo/registry/index").read_text() == "old\n"


def test_gos_build_cache_is_overlaid_only_when_the_policy_names_it(one_jail):
    entry = one_jail.put(one_jail.home / ".cache/go-build/ab/entry", "compiled\n")
    script = "cat ~/.cache/go-build/ab/entry && echo new > ~/.cache/go-build/ab/entry"
    assert one_jail.sh(script).stdout == ""
    one_jail.keys["allowed_paths_read"] = ["**", "~/.cache/go-build"]
    done = one_jail.sh(script)
    assert (done.returncode, done.stdout, entry.read_text()) == (0, "compiled\n", "compiled\n")
