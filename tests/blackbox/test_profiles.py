"""Profiles: how they compose, and the keys that they are made of."""

import json
from pathlib import Path

import pytest
from lab_clients import refusals, succeeds
from lab_model import LOOPBACK, Script
from scene import REPOSITORY

pytest_plugins = "lab_fixtures"

KEY = "medlar-and-cheese"
HOME = {
    "tool": {
        "project": [".tool/notes", ".tool/auth.json"],
        "login": {".tool/auth.json": ["token", "user.name"]},
    }
}
AUTH = "~/.tool/auth.json"


def shown(scene, *words):
    return json.loads(succeeds(scene.run("policy", "show", "--json", *words)))


def test_every_profile_loads_is_documented_and_shows_as_it_loads(scene):
    names = json.loads(succeeds(scene.run("profile", "list", "--json")))["profiles"]
    assert set(names) == {path.stem for path in (REPOSITORY / "profiles").iterdir()}
    scene.env |= {"OPENAI_API_KEY": KEY, "NPM_CONFIG_REGISTRY": "https://a.test"}
    for name in names:
        assert f"`{name}`" in (REPOSITORY / "docs/profiles.md").read_text()
        copy = scene.put("copy.yaml", succeeds(scene.run("policy", "show", "--profile", name)))
        assert shown(scene, copy)["hash"] == shown(scene, "--profile", name)["hash"]


def test_profiles_add_up_however_they_are_named(scene):
    scene.env["NPM_CONFIG_REGISTRY"] = "https://a.test"
    flags = shown(scene, "--profile", "gemini-cli", "--profile", "node", "--profile", "Gemini")
    assert flags["policy"]["name"] == "gemini+node"
    assert {"a.test", "generativelanguage.googleapis.com"} < set(
        flags["policy"]["network"]["allowed_domains"]
    )
    assert shown(scene, scene.policy(extends=["gemini", "node"]))["hash"] == flags["hash"]
    succeeds(scene.run("init", "--profile", "gemini", "--profile", "node"))
    assert shown(scene)["policy"]["network"] == flags["policy"]["network"]


def test_a_list_of_files_is_merged_in_order_and_may_share_a_base(scene):
    scene.put("base.yaml", "denied_commands: [base]")
    scene.put("a.yaml", "{extends: base.yaml, version: a, denied_commands: [a]}")
    scene.put("b.yaml", "{extends: base.yaml, version: b}")
    policy = shown(scene, scene.put("c.yaml", "extends: [a.yaml, b.yaml]"))["policy"]
    assert policy["version"] == "b" and set(policy["denied_commands"]) == {"a", "base"}
    scene.put("base.yaml", "extends: [node, c.yaml]")
    assert "base.yaml:1: extends goes in a circle" in scene.run("policy", "check", "c.yaml").stderr


def test_a_key_goes_only_to_the_users_base_url(one_online):
    jail = one_online
    jail.env |= {"ANTHROPIC_AUTH_TOKEN": KEY, "ANTHROPIC_BASE_URL": "http://private.example.com/x"}
    jail.flags = ["--profile", "claude-code", "--allow-host", "www.example.com"]
    done = jail.sh("""echo "unset:$ANTHROPIC_API_KEY."
        for url in $ANTHROPIC_BASE_URL https://www.example.com https://api.anthropic.com; do
            curl -s -H "X-Api-Key: $ANTHROPIC_AUTH_TOKEN" $url; done""")
    sent = [(each["host"], each["headers"]["x-api-key"] == KEY) for each in jail.lab.requests()]
    assert sent == [("private.example.com", True), ("www.example.com", False)]
    assert "unset:." in done.stdout and jail.findings() == {("AS007", "api.anthropic.com:443")}


@pytest.mark.parametrize(
    "url", ["gateway.test", f"https://me:{KEY}@a.test", "https://*.test", "https://"]
)
def test_a_bad_base_url_stops_the_run(one_jail, url):
    one_jail.env["OPENAI_BASE_URL"] = url
    done = one_jail.run("exec", "--profile", "codex", "--", "true")
    assert done.returncode == 125 and "$OPENAI_BASE_URL does not hold a URL" in done.stderr
    assert KEY not in done.stderr


@pytest.mark.parametrize("url", [LOOPBACK, LOOPBACK.replace("127.0.0.1", "localhost")])
def test_a_gateway_on_the_hosts_loopback_gets_the_key(one_jail, url):
    model = Script(one_jail.root)
    model.play()
    one_jail.env |= {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": url}
    one_jail.prefix, one_jail.flags = model.around(), ["--profile", "codex"]
    succeeds(one_jail.sh('curl -sS -H "Authorization: Bearer $OPENAI_API_KEY" $OPENAI_BASE_URL'))
    assert [each["headers"]["authorization"] for each in model.requests()] == [f"Bearer {KEY}"]


def test_a_quiet_domain_is_refused_without_a_finding(one_online):
    one_online.allow("api.example.com", quiet_domains=["www.example.com"])
    one_online.sh("curl -s https://www.example.com https://uploads.example.com")
    assert refusals(one_online) == ["www.example.com:443", "uploads.example.com:443"]
    assert one_online.findings() == {("AS007", "uploads.example.com:443")}


def test_an_optional_service_opens_with_its_key(scene):
    assert shown(scene, "--profile", "aider")["policy"]["network"]["allowed_domains"] == []
    scene.env |= {"OPENAI_API_KEY": "none", "OPENAI_API_BASE": "http://127.0.0.1:8000/v1"}
    answer = shown(scene, "--profile", "aider")
    assert answer["policy"]["network"]["allowed_domains"] == ["127.0.0.1:8000"]
    assert "OPENAI_API_KEY is withheld" in answer["notices"][0]


WIDENING = {
    "environment": {"LD_PRELOAD": "./x.so"},
    "home_files": {".claude/settings.json": "{}"},
    "kept_homes": {"codex": {"login": {".codex/auth.json": ["tokens"]}}},
    "allowed_paths_read": ["**", "~/.claude"],
    "packages": {"clients": ["pip"]},
    "network": {
        "allowed_domains": ["*"],
        "quiet_domains": ["*"],
        "private_addresses": ["api.anthropic.com"],
        "services": [{"url": "https://b.test", "keys": ["ANTHROPIC_API_KEY"]}],
        "rules": [{"host": "a.test", "methods": ["PUT"]}],
    },
}


def test_an_untrusted_file_only_narrows_a_profile(scene):
    scene.env |= {"ANTHROPIC_API_KEY": KEY, "NPM_CONFIG_REGISTRY": "https://a.test"}
    flags = ["--profile", "claude-code", "--profile", "node"]
    before = shown(scene, *flags)["policy"]
    scene.put("agent-policy.yaml", json.dumps(WIDENING | {"extends": ["codex"]}))
    after = shown(scene, *flags)
    before["network"]["private_addresses"] = []
    assert after["policy"] == before and len(after["notices"]) == 12
    scene.put("agent-policy.yaml", "network: {allowed_domains: [a.test, b.test]}")
    assert shown(scene, *flags)["policy"]["network"]["allowed_domains"] == ["a.test"]


def test_a_sub_agent_sets_none_of_it_and_gets_nothing_kept(one_jail):
    one_jail.keys |= {
        "kept_homes": HOME,
        "environment": {"A": "parent"},
        "home_files": {"a": "${A}"},
    }
    succeeds(one_jail.sh(f"""mkdir ~/.tool; echo '{{"token": 1}}' > {AUTH}"""))
    one_jail.put(
        "child.yaml",
        json.dumps({"environment": {"A": "child"}, "home_files": {"b": "x"}, "kept_homes": HOME}),
    )
    done = one_jail.exec(
        one_jail.program, "exec", "--policy", "child.yaml", "--", "sh", "-c", "cat ~/a; ls -A ~"
    )
    assert done.stdout.startswith("parent\n") and not {"b", ".tool"} & set(done.stdout.split())


def test_variables_and_files_are_set_from_the_sandboxs_own_environment(one_jail):
    one_jail.env |= {"A": "old", "QUOTED": 'x"y', "MY_SECRET": KEY}
    one_jail.keys["environment"] = {"A": "${A}er", "B": "${MY_SECRET}", "C": ""}
    one_jail.keys["home_files"] = {
        "deep/er": ["a=${A}", "${QUOTED}", "${MY_SECRET}", "$A"],
        "none": "${B}",
    }
    done = one_jail.sh('echo "$A ${B-unset} ${C-unset}."; cat ~/deep/er; test ! -e ~/none')
    assert succeeds(done) == "older unset .\na=older\n$A\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("environment: {HOME: /x}", "HOME is the sandbox's to set"),
        ("environment: {A=b: c}", "no $ or ="),
        ("environment: {A: [b]}", "needs one value"),
        ("home_files: {../x: y}", "a plain path within home"),
        ("home_files: {~/x: y}", "a plain path within home"),
        ("kept_homes: {../x: {}}", "name a kept home"),
        ("kept_homes: {x: {project: [a/../..]}}", "a plain path within home"),
        ("kept_homes: {x: {login: {/a: [b]}}}", "a plain path within home"),
        ("kept_homes: {x: {logon: {}}}", "did you mean 'login'"),
        ("network: {services: [{url: a.test}]}", "url takes a URL"),
        ("network: {services: [{url: 'https://a.test', keys: [$A]}]}", "variables' names"),
        ("network: {private_addresses: ['*']}", "write a name, an address"),
        ("packages: {clients: [yarn]}", "write npm, pip, cargo or go"),
    ],
)
def test_mistakes_are_named(scene, text, cause):
    done = scene.run("policy", "check", scene.put("p.yaml", text))
    assert done.returncode == 1 and "p.yaml:1: " in done.stderr and cause in done.stderr


def kept(jail, script, **options):
    jail.keys["kept_homes"] = HOME
    return jail.exec(
        "bash",
        jail.put(Path(options.get("cwd", "")) / "kept.sh", f"mkdir -p ~/.tool/notes; {script}"),
        **options,
    )


def log_in(**fields):
    return f"echo '{json.dumps(fields)}' > {AUTH}"


def test_a_login_is_shared_and_nothing_rides_along(jail):
    other = jail.put(jail.root / "other/x", "").parent
    planted = log_in(token="t", hook="evil", user={"name": "n", "hook": "evil"})
    assert (
        "changed its login"
        in kept(jail, f"{planted}; echo mine > ~/.tool/notes/a; echo > ~/.tool/rc").stderr
    )
    done = kept(jail, f"cat {AUTH}; ls ~/.tool/notes; ! ls ~/.tool/rc", cwd=other)
    assert json.loads(succeeds(done)) == {"token": "t", "user": {"name": "n"}}
    assert "login" not in done.stderr
    assert succeeds(kept(jail, f"cat ~/.tool/notes/a; grep -c evil {AUTH}")) == "mine\n1\n"
    assert kept(jail, f"cat {jail.state}/v1/homes/1/tool/login.json").stdout == ""

    kept(jail, f"rm {AUTH}", cwd=other)
    assert "token" not in json.loads(kept(jail, f"cat {AUTH}").stdout)


def test_a_kept_file_has_its_variables_renewed(one_jail):
    one_jail.keys["home_files"] = {".tool/notes/rc": ["fixed", "url=${URL}"]}
    one_jail.env["URL"] = "one"
    kept(one_jail, "sed -i s/fixed/mine/ ~/.tool/notes/rc")
    one_jail.env["URL"] = "two"
    assert kept(one_jail, "cat ~/.tool/notes/rc").stdout == "url=two\nmine\n"
    del one_jail.env["URL"]
    assert kept(one_jail, "cat ~/.tool/notes/rc").stdout == "mine\n"


def test_a_new_checkout_at_the_same_path_is_another_project(one_jail):
    kept(one_jail, "touch ~/.tool/notes/a")
    one_jail.workspace.rename(one_jail.root / "old")
    one_jail.workspace.mkdir()
    assert succeeds(kept(one_jail, "ls ~/.tool/notes")) == ""


def test_only_plain_files_within_the_limits_are_kept(one_jail):
    secret = one_jail.put(one_jail.neighbour / "auth.json", '{"token": "theirs"}')
    done = kept(
        one_jail,
        f"""cd ~/.tool/notes; ln -s {secret} {AUTH}; ln -s {secret} file
        ln -s {secret.parent} folder
        mkfifo pipe; truncate -s 257M large; mkdir -p {"d/" * 17}; touch {"d/" * 17}deep small""",
    )
    assert "left out what is past 256 MB" in done.stderr
    assert kept(one_jail, "cd ~/.tool; find . ! -type d").stdout == "./notes/small\n"
    kept(one_jail, f"rm -r ~/.tool; ln -s {secret.parent} ~/.tool")
    kept(one_jail, log_in(token="agent-sandbox-placeholder-1"))
    kept(one_jail, f"""echo '{{"token": {"[" * 2046}{"]" * 2046}}}' > {AUTH}""")
    assert not one_jail.has(one_jail.state / "v1/homes/1/tool/login.json")


def test_runs_at_one_time_share_a_renewed_login_and_keep_each_others_files(one_jail):
    jail = one_jail
    kept(jail, log_in(token="old") + "; cd ~/.tool/notes; echo 1 | tee edited gone contested")
    waiting = jail.begin(
        f"""touch ready; until grep -q new {AUTH}; do sleep 0.05; done; touch renewed
        until [ -e go ]; do sleep 0.05; done
        cd ~/.tool/notes; rm gone contested; echo 1 > first"""
    )
    jail.wait_for("ready")
    renew = "; until [ -e renewed ]; do sleep 0.05; done\n"
    renew += "cd ~/.tool/notes; echo 2 | tee edited contested"
    succeeds(kept(jail, log_in(token="new") + renew))
    jail.put("go", "")
    succeeds(jail.finish(waiting))
    done = kept(jail, f"cd ~/.tool/notes; grep . *; cat {AUTH}")
    assert done.stdout == 'contested:2\nedited:2\nfirst:1\n{"token":"new"}'


def test_a_kept_home_can_be_seen_and_cleared(one_jail):
    jail = one_jail
    kept(jail, log_in(token=KEY) + "; touch ~/.tool/notes/a")
    (home,) = json.loads(jail.run("profile", "list", "--json").stdout)["homes"]
    assert home["login"] == [".tool/auth.json"]
    assert home["projects"] == [home["login_changed_in"]] == [str(jail.workspace)]
    assert "Kept home tool" in (text := jail.run("profile", "list").stdout) and KEY not in text

    succeeds(jail.run("profile", "clear", "--project", "tool"))
    assert kept(jail, f"ls ~/.tool/notes; grep -c token {AUTH}").stdout == "1\n"
    jail.put(f"{home['folder']}/login.json", '{"format": "agent-sandbox.login/2"}')
    assert "from a later version; 'agent-sandbox profile clear tool'" in kept(jail, "true").stderr
    assert jail.run("profile", "clear", "..").returncode == 1
    succeeds(jail.run("profile", "clear", "tool"))
    assert succeeds(kept(jail, "ls ~/.tool")) == "notes\n"


def test_an_agents_installation_is_readable_and_its_real_home_is_not(jail):
    program = jail.put(
        jail.home / ".local/share/claude/versions/1", "#!/bin/sh\ncat $1 ~/.claude/secret\n"
    )
    program.chmod(0o755)
    jail.put(jail.home / ".local/bin/x", "").with_name("claude").symlink_to(program)
    secret = jail.put(jail.home / ".claude/secret", KEY)
    jail.env["PATH"] += f":{jail.home}/.local/bin"
    jail.flags = ["--profile", "claude-code"]
    done = jail.exec("claude", secret)
    assert done.stdout == "" and done.stderr.count("cat: ") == 2
