"""Where credentials come from, and that only their hosts ever see them."""

import pytest

pytest_plugins = "lab_fixtures"

# Plain words, which the scrubber knows only because they are credentials.
VALUES = {"ONE": "pickled-walnut", "TWO": "candied-ginger", "THREE": "smoked-paprika"}
API = ["api.example.com"]


def test_each_source_reaches_its_host_and_never_the_sandbox(online):
    file = online.put(online.home / "two", f"\ufeff{VALUES['TWO']}\r\n")
    online.put(online.home / "three", VALUES["THREE"] + "\n")
    online.put("bin/cat", "#!/bin/sh\necho planted-value\n").chmod(0o755)
    online.env |= {"SOURCE": VALUES["ONE"], "COPY": f"also {VALUES['TWO']}"}
    online.env["PATH"] = f"{online.workspace}/bin:bin:{online.env['PATH']}"
    online.keys |= {"redact_secrets": False, "allowed_env": ["*"]}
    online.keys["allowed_paths_read"] = ["**", str(file)]
    online.allow(
        "*.example.com",
        credentials=[
            {"env": "ONE", "from_env": "SOURCE", "hosts": API},
            {"env": "TWO", "file": str(file), "hosts": API, "header": "X-Two"},
            {"env": "THREE", "command": ["cat", "three"], "hosts": API},
        ],
    )
    done = online.sh(f"""
        for url in https://api.example.com https://www.example.com http://api.example.com; do
            curl -sS -H "Authorization: Bearer $ONE" -H "X-Two: $TWO" -H "X-Api-Key: $THREE" $url/x
        done
        env; /bin/cat {file}
    """)
    secure, *others = [str(request["headers"]) for request in online.lab.requests()]
    seen = done.stdout + done.stderr + online.receipt.read_text() + "".join(others)
    assert "ONE=agent-sandbox-placeholder-" in done.stdout and others
    for value in VALUES.values():
        assert value in secure and value not in seen
    assert [e["credentials"] for e in online.events() if "credentials" in e] == [list(VALUES)]
    assert "allow_http" in done.stderr


def test_a_value_is_scrubbed_from_output_and_records(one_online):
    one_online.put("leak", VALUES["ONE"])
    entry = {"env": "ONE", "command": ["printf", "pickled-%s", "walnut"], "hosts": API}
    one_online.allow(*API, credentials=[entry])
    done = one_online.sh('/bin/echo "$(cat leak)"')
    assert done.stdout == "[REDACTED]\n"
    assert VALUES["ONE"] not in one_online.receipt.read_text()


def test_an_audit_gives_no_value_to_another_host_behind_the_same_name(one_online):
    one_online.env["ONE"] = VALUES["ONE"]
    one_online.keys["mode"] = "audit"
    one_online.allow(*API, credentials=[{"env": "ONE", "hosts": API}])
    one_online.sh("""
        for host in api.example.com other.example.org; do
            curl -sS -H "Authorization: Bearer $ONE" -H "Host: $host" https://api.example.com/x
        done
    """)
    assert [VALUES["ONE"] in str(request) for request in one_online.lab.requests()] == [True, False]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({}, "the variable ONE is not set"),
        ({"file": "{root}/absent"}, "absent"),
        ({"command": ["echo", "short"]}, "from 8 to 8192 bytes"),
        ({"command": ["yes"]}, "from 8 to 8192 bytes"),
        ({"command": ["printf", "first line\\nsecond"]}, "one line"),
        ({"command": ["sh", "-c", "echo long-enough; exit 3"]}, "exit code 3"),
        ({"command": ["sh", "-c", "sleep 100; :"]}, "did not end in time"),
        ({"command": ["planted"]}, "command not found"),
        ({"command": ["linked"]}, "command not found"),
        ({"command": ["{root}/workspace/.venv/bin/linked"]}, "a sandbox can change"),
        ({"command": ["{root}/workspace/planted"]}, "a sandbox can change"),
        ({"command": ["sh", "{root}/workspace/planted"]}, "a sandbox can change"),
    ],
)
def test_a_bad_source_is_an_error_before_anything_runs(one_jail, source, message):
    def placed(value):
        if isinstance(value, list):
            return [placed(word) for word in value]
        return value.format(root=one_jail.root)

    one_jail.put("planted", "#!/bin/sh\necho planted-value\n").chmod(0o755)
    one_jail.env["PATH"] += f":{one_jail.workspace}:.:{one_jail.workspace}/.venv/bin"
    one_jail.put(one_jail.home / "other/bin/linked", "#!/bin/sh\necho linked-value\n").chmod(0o755)
    (one_jail.workspace / ".venv").symlink_to(one_jail.home / "other")
    if "in time" in message:
        one_jail.env["AGENT_SANDBOX_PROXY_PATIENCE_MS"] = "100"
    entry = {"env": "ONE", "hosts": API} | {key: placed(value) for key, value in source.items()}
    one_jail.keys |= {"allow_network": True}
    one_jail.keys["network"] = {"allowed_domains": API, "credentials": [entry]}
    done = one_jail.exec("touch", "ran")
    assert done.returncode == 125 and not one_jail.has("ran")
    assert "policy.yaml:" in done.stderr and message in done.stderr


def test_no_process_shows_a_value_in_proc(online):
    online.env["ONE"] = VALUES["ONE"]
    online.keys |= {"redact_secrets": False, "fail_on": "none"}
    online.keys["allowed_paths_read"] = ["**", "/proc/**"]
    online.allow(*API, credentials=[{"env": "ONE", "hosts": API}])
    done = online.sh("""
        for pid in $$ 1 $PPID $(cut -d" " -f4 /proc/$PPID/stat 2>/dev/null); do
            cat /proc/$pid/environ /proc/$pid/cmdline
        done 2>/dev/null > seen
        grep -ac agent-sandbox-placeholder seen; grep -ac 'pickled.walnut' seen
    """)
    placeholders, values = map(int, done.stdout.split())
    assert placeholders > 0 and values == 0
