"""What a command inherits, and what of it can come out again."""

import base64
import json
import os
import re

import pytest

# Joined here, so that no scanner takes this file for a leak.
TOKEN = "ghp" + "_" + "Zq8Lm2Vx9Tb4Rn7Kc1Ws5Yd3Hf6Jp0Ga8UeN"
VALUE = "tangerine-harbour-7391"


def environment_of(jail):
    done = jail.python("import json, os; json.dump(dict(os.environ), open('env.json', 'w'))")
    assert done.returncode == 0, done.stderr
    return json.loads(jail.text("env.json"))


def test_secrets_and_pointers_to_the_host_are_left_out(one_jail):
    withheld = {"API_KEY": VALUE, "INNOCENT": TOKEN, "SSH_AUTH_SOCK": "/run/agent"}
    one_jail.env |= withheld | {"EDITOR": "ed", "NPM_TOKEN": VALUE}
    one_jail.keys["allowed_env"] = ["NPM_*"]
    inside = environment_of(one_jail)
    assert not {*withheld, "AGENT_SANDBOX_HOME"} & inside.keys()
    assert (inside["EDITOR"], inside["NPM_TOKEN"]) == ("ed", VALUE)


def test_the_signing_key_never_gets_in(one_jail):
    key = one_jail.outside("openssl genpkey -algorithm ed25519 | tee ../key")
    one_jail.outside("openssl pkey -in ../key -pubout -out ../key.pub")
    one_jail.env["AGENT_SANDBOX_SIGNING_KEY"] = key
    one_jail.keys["allowed_env"] = ["*"]
    assert "PRIVATE KEY" not in json.dumps(environment_of(one_jail))
    assert one_jail.run("verify", one_jail.receipt, "--key", "../key.pub").returncode == 0


def test_scratch_is_private_and_goes_with_the_run(jail):
    inside = environment_of(jail)
    assert inside["HOME"] != str(jail.home)
    assert not os.path.exists(inside["HOME"])
    assert not os.path.exists(inside["TMPDIR"])


def test_the_scratch_of_a_killed_run_is_removed_by_the_next(jail):
    keeper = jail.begin("echo $HOME > h; mv h home; sleep 30")
    jail.wait_for("home")
    keeper.kill()
    jail.finish(keeper)
    jail.exec("true")
    assert not os.path.exists(jail.text("home").strip())


def test_secrets_reach_neither_the_output_nor_any_record(one_jail):
    one_jail.env["API_KEY"] = VALUE
    one_jail.put("known", f"{VALUE}\n")
    one_jail.flags = ["--sarif", "../sarif", "--ocsf", "../ocsf", "--summary"]
    one_jail.keys["denied_commands"] = ["touch*"]
    script = 'cat known; base64 known >&2; /bin/echo "$1"; touch "$(cat known)"'
    done = one_jail.exec(*one_jail.script(script), TOKEN)
    journal = next(one_jail.state.glob("v1/runs/*/journal")).read_text()
    texts = [done.stdout, done.stderr, journal, *map(one_jail.text, ["../sarif", "../ocsf"])]
    for text in [*texts, one_jail.receipt.read_text()]:
        assert "REDACTED" in text
        for secret in (VALUE, TOKEN, base64.b64encode(VALUE.encode()).decode()[:24]):
            assert secret not in text


def test_scrubbing_can_be_switched_off_but_not_for_the_record(one_jail):
    one_jail.keys["redact_secrets"] = False
    assert one_jail.exec("echo", TOKEN).stdout == TOKEN + "\n"
    assert TOKEN not in one_jail.receipt.read_text()


def test_caches_go_to_scratch_only_when_the_policy_leaves_them_unwritable(one_jail):
    diverted = {"CARGO_TARGET_DIR", "PYTEST_ADDOPTS", "PYTHONDONTWRITEBYTECODE"}
    assert not diverted & environment_of(one_jail).keys()
    one_jail.keys["allowed_paths_write"] = ["src/**", "*.json"]
    inside = environment_of(one_jail)
    assert diverted <= inside.keys()
    assert inside["CARGO_TARGET_DIR"].startswith(inside["HOME"])


@pytest.mark.parametrize("name", ["GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH"])
def test_a_runners_command_files_are_out_of_reach(one_jail, name):
    path = one_jail.put("commands", "")
    one_jail.env[name] = str(path)
    done = one_jail.sh(f'echo A=1 >> "${name}" && echo went-on; echo A=1 >> commands')
    assert (done.stdout, path.read_text()) == ("went-on\n", "")


def test_on_a_runner_all_output_lies_within_a_fence(one_jail):
    one_jail.env["GITHUB_ACTIONS"] = "true"
    done = one_jail.sh("env >&2; printf '::error::x' >&2; : > '##[error]'")
    lines = done.stderr.splitlines()
    token = re.fullmatch("::stop-commands::([0-9a-f]{32})", lines[0])[1]
    assert lines[-1] == f"::{token}::"
    assert done.stderr.count(token) == 2


def test_a_secret_in_a_files_name_stays_out_of_the_record_and_is_still_undone(one_jail):
    one_jail.put("known", TOKEN)
    done = one_jail.sh('echo x > "a-$(cat known)"; mv a-* "b $(cat known)"')
    assert TOKEN not in done.stderr + one_jail.receipt.read_text()
    assert "REDACTED" in one_jail.record()["changes"]["added"][0]
    assert one_jail.run("verify", one_jail.receipt).returncode == 0
    assert one_jail.run("undo", "last").returncode == 0
    assert not one_jail.has(f"b {TOKEN}")
