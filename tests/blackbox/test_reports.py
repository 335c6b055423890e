"""The closing lines, the process tree, and the reports for other programs."""

import json
import re

import pytest
from made_runs import ORDINARY, command, event, process, record, refusal, write
from scene import REPOSITORY

SARIF_SCHEMA = REPOSITORY / "../shared/data/vectors/sarif/sarif-schema-2.1.0.json"
HOSTILE = "x`\n```\n# Pwned <img src=x> [a](http://example.com) {0} ##[error]\n::error::\x1b|%"
ORIGIN = {"rule_file": "policy.yaml", "rule_line": 7}
EVERY_KIND = command(
    ["sh", "-c", "work"],
    [
        *process(3, 2, "mv", "a", "b"),
        write("b", "rename", source="a", pid=3),
        event("file.read", "README.md"),
        refusal("file.write", ".git/hooks/a b", "protected_paths", "AS003", operation="create"),
        refusal("process.exec", "/bin/curl", "denied_commands", "AS001", argv=["curl"], **ORIGIN),
        refusal("net.connect", "[2001:db8::1]:443", "allow_network", "AS007", waived=True),
        refusal("net.connect", "/run/example.sock", "builtin.host", "AS008"),
        refusal("host.control", "kill 1", "builtin.host", "AS008"),
        refusal("file.write", "/var/cache/x", "allowed_paths_write"),
        refusal("limit", "limits.cpu_seconds", "limits.cpu_seconds", "AS009", detail="used 31 s"),
    ],
    exit_code=124,
)


def said(scene, events, **options):
    return record(scene, events, receipt=None, **options).said.splitlines()


def show(scene, events, *options, **facts):
    done = scene.run("show", record(scene, events, **facts).receipt, *options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def hostile_report(scene, name):
    events = command(
        [HOSTILE],
        [
            write(HOSTILE),
            refusal("file.read", HOSTILE, "denied_paths", "AS005", pattern=HOSTILE, detail=HOSTILE),
            refusal("process.exec", HOSTILE, HOSTILE, "AS001", argv=[HOSTILE], rule_file=HOSTILE),
        ],
    )
    facts = {"command": [HOSTILE], "policy_name": HOSTILE, "changes": {"added": [HOSTILE]}}
    return show(scene, events, "--format", name, **facts)


def test_a_quiet_run_says_nothing(scene):
    probe = refusal("file.write", "/var/cache/x", "allowed_paths_write")
    assert said(scene, [probe]) == []
    assert record(scene, [probe]).said == "receipt: receipt.json\n"


def test_changes_and_refusals_are_folded(scene):
    changes = {"added": list("abcdefg"), "deleted": ["old"]}
    assert said(scene, ORDINARY * 3, changes=changes) == [
        "added a, b, c and 4 more; deleted old",
        "refused to read .env (3 times) [AS005, medium]",
        '  by denied_paths ".env*" (policy.yaml:7); to allow it, add "!.env" to denied_paths',
    ]


@pytest.mark.parametrize(
    ("refused", "advice"),
    [
        (refusal("net.connect", "192.0.2.1:80", "allow_network", "AS007"), "allows no network"),
        (refusal("file.read", "/s", "builtin.state", "AS005"), "never within reach"),
        (event("limit", "limits.processes", **ORIGIN), "limits.processes (policy.yaml:7); to all"),
    ],
)
def test_a_refusal_that_no_entry_allows_is_explained(scene, refused, advice):
    assert advice in said(scene, [refused])[1]


@pytest.mark.parametrize(
    ("keys", "verb", "target", "entry"),
    [
        ({}, "cat", "app/.env", "!app/.env"),
        ({}, "echo >", ".github/workflows/ci.yml", "!.github/workflows/ci.yml"),
        ({}, "echo >", ".claude/deep/file", "!**/.claude/**"),
        ({"denied_paths": ["secrets/"]}, "cat", "secrets/a", "!secrets/"),
        ({"denied_paths": ["data*"]}, "cat", "a/data1/data2", "!data*"),
        ({"denied_paths": ["/opt/**"]}, "cat", "/opt/a/b", "!/opt/**"),
        ({"allowed_paths_write": []}, "echo >", "!a*[1]{b,c} ", r"\!a[*][[]1][{]b,c}[ ]"),
        ({"allowed_commands": []}, "npm", "ci", "npm*"),
        ({"denied_commands": ["git push*"]}, "git", "push", "!git push*"),
    ],
)
def test_following_the_advice_allows_the_action(scene, keys, verb, target, entry):
    def inspect(keys):
        text = f"{verb} '{target}'"
        return json.loads(
            scene.run("inspect", "--json", "--policy", scene.policy(**keys), text).stdout
        )

    answer = inspect(keys)
    key, pattern = answer["key"], {"pattern": answer["pattern"]} if answer.get("pattern") else {}
    kind, name = ("process.exec", verb) if "commands" in key else ("file.read", target)
    advice = said(scene, [refusal(kind, name, key, answer["rule"], **pattern)])[1]
    assert f"add {json.dumps(entry)} to {key}" in advice
    assert inspect({key: [*keys.get(key, []), entry]})["decision"] == "allow"


def test_audit_mode_says_would(scene):
    waived = refusal("file.read", ".env", "denied_paths", "AS005", waived=True)
    assert said(scene, [waived])[0].startswith("would be refused: read .env")


def test_probes_show_only_after_a_failure_and_never_those_of_proc(scene):
    probes = [refusal("file.read", path, "builtin.host") for path in ["/proc/1/maps", "/sys/x"]]
    text = "\n".join(said(scene, probes, exit_code=1))
    assert "/sys/x" in text and "/proc" not in text


def test_a_flood_hides_nothing_grave(scene):
    flood = [refusal("file.read", f"f{n}", f"rule{n % 600}") for n in range(1200)]
    flood += [refusal("file.read", f"f{n}", f"rule{n % 20}", "AS005") for n in range(1200)]
    grave = refusal("file.write", ".git/hooks/x", "protected_paths", "AS003")
    lines = said(scene, [*flood, grave], exit_code=1)
    assert ".git/hooks/x" in lines[0] and len(lines) <= 13 and "900 more refusals" in lines[-1]


def test_what_runs_later_is_pointed_out(scene):
    events = [
        write("node_modules/.bin/one", "symlink"),
        write("node_modules/.bin/two", "symlink"),
        write("node_modules/left-pad/package.json"),
        write(".venv/lib/site-packages/hook.pth"),
        write(".git/HEAD"),
        write("vendor/bare/HEAD"),
        write("tmp/Makefile"),
        write("tmp/Makefile", "delete"),
        write("/tmp/conftest.py"),
        refusal("file.write", "AGENTS.md", "allowed_paths_write"),
    ]
    run = record(scene, events, changes={"modified": ["README.md", "package.json"]})
    assert run.load()["run"]["run_later"] == [
        ".venv/lib/site-packages/hook.pth",
        "node_modules/.bin",
        "package.json",
        "vendor/bare/HEAD",
    ]
    assert "worth a look" in run.said.splitlines()[1]

    many = record(scene, [write(f"p{n}/package.json") for n in range(150)]).load()
    assert many["run"]["run_later"][100:] == ["..."]


def test_the_tree_ties_each_action_to_its_process(scene):
    events = [
        *process(3, 2, "cc", "a b.c"),
        *process(4, 3, "ld"),
        event("process.start", "/bin/sh", 3, parent=2, born=1),
        write("a.out", "create", pid=4),
        write("a.out", pid=4),
        *process(3, 2, "cat", ".env", born=2),
        refusal("file.read", ".env", "denied_paths", "AS005", pid=3),
        refusal("file.read", "/sys/x", "builtin.host", pid=3),
        write("log"),
    ]
    assert show(scene, command(["make"], events, 2)).split("\n\n")[1].splitlines() == [
        "make  (exit 2)",
        "│ + wrote log",
        "├─ cc 'a b.c'",
        "│  └─ ld",
        "│       + wrote a.out",
        "└─ cat .env",
        "     ! refused to read .env [AS005, denied_paths]",
        "     · 1 probe refused",
    ]
    answer = json.loads(scene.run("show", "last", "--json").stdout)
    assert [(each["id"], each["parent"]) for each in answer["processes"]] == [
        (1, 0),
        (2, 1),
        (3, 2),
        (4, 1),
    ]
    assert answer["processes"][2]["changes"] == ["wrote a.out"]
    assert (answer["findings"], answer["refusals"][0]["targets"]) == (1, [".env"])


def test_a_real_run_is_drawn(scene):
    assert scene.run("exec", "--", "sh", "-c", "(echo > made); rm made; true").returncode == 0
    assert scene.run("show", "last").stdout.split("\n\n")[1].splitlines()[1:] == [
        "├─ sh (forked)",
        "│    + wrote made",
        "└─ rm made",
        "     + deleted made",
    ]


def test_siblings_are_drawn_in_the_order_of_their_birth(scene):
    events = [*process(5, 2, "c"), *process(3, 2, "a"), *process(4, 2, "b")]
    drawing = show(scene, command(["make"], events)).split("\n\n")[1]
    assert drawing.splitlines()[1:] == ["├─ a", "├─ b", "└─ c"]


def test_a_subshell_keeps_its_own_changes(scene):
    assert scene.run("exec", "--", "bash", "-c", "(echo > made; exec sleep 0); :").returncode == 0
    assert "└─ bash → sleep 0\n     + wrote made" in scene.run("show", "last").stdout


def test_a_large_build_is_folded_around_its_refusal(scene):
    events = []
    for n in range(10, 2010, 2):
        events += [*process(n, 2, "cc", f"{n}.c"), *process(n + 1, n, "as")]
        events.append(write(f"{n}.o", pid=n + 1))
    events.append(refusal("file.read", ".env", "denied_paths", "AS005", pid=1001))
    text = show(scene, command(["make"], events))
    assert len(text.splitlines()) < 20
    assert "cc ×999  (1998 processes; 999 changes: wrote 10.o, ...)" in text
    assert "cc 1000.c" in text and "! refused to read .env" in text
    assert scene.run("show", "--all", "last").stdout.count("+ wrote") == 1000


def test_an_endless_chain_of_processes_is_drawn(scene):
    events = [each for n in range(3, 3000) for each in process(n, n - 1, "sh")]
    lines = show(scene, command(["make"], events), "--all").splitlines()
    assert len(lines) > 2997 and max(map(len, lines)) < 200


@pytest.mark.parametrize("name", ["text", "json", "sarif", "markdown", "ocsf", "receipt"])
def test_no_report_is_made_of_an_edited_receipt(scene, name):
    receipt = record(scene, ORDINARY * 100).receipt
    before, _, after = receipt.read_text().rpartition('"deny"')
    receipt.write_text(before + '"allow"' + after)
    done = scene.run("show", "--format", name, receipt)
    assert (done.returncode, done.stdout) == (1, "") and "does not match" in done.stderr


def test_a_report_that_cannot_be_written_is_an_error(scene):
    receipt = record(scene, ORDINARY * 100).receipt
    for name in ["text", "sarif", "ocsf", "receipt"]:
        with open("/dev/full", "w") as full:
            done = scene.run("show", "--format", name, receipt, stdout=full)
        assert done.returncode == 2 and "No space left" in done.stderr
    assert "unknown format" in scene.run("show", "--format", "pdf", receipt).stderr


def test_sarif_meets_its_schema(scene):
    jsonschema = pytest.importorskip("jsonschema")
    if not SARIF_SCHEMA.exists():
        pytest.skip("the SARIF schema is not in ../shared/data/vectors")
    validator = jsonschema.Draft4Validator(json.loads(SARIF_SCHEMA.read_text()))
    for text in [
        show(scene, EVERY_KIND, "--format", "sarif"),
        show(scene, [], "--format", "SARIF", sealed=False),
        hostile_report(scene, "sarif"),
    ]:
        validator.validate(json.loads(text))


def test_sarif_meets_githubs_demands(scene):
    (run,) = json.loads(show(scene, EVERY_KIND * 2, "--format", "sarif"))["runs"]
    rules = run["tool"]["driver"]["rules"]
    for rule in rules:
        assert all(rule[name]["text"] for name in ["shortDescription", "fullDescription", "help"])
        assert 0 < float(rule["properties"]["security-severity"]) <= 10
    places = {}
    for result in run["results"]:
        assert rules[result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["message"]["text"] and result["occurrenceCount"] == 2
        place = result["locations"][0]["physicalLocation"]
        places[result["ruleId"]] = (place["artifactLocation"]["uri"], place["region"]["startLine"])
    assert places["AS003"] == (".git/hooks/a%20b", 1)
    assert places["AS001"] == ("policy.yaml", 7)
    assert places["AS007"] == ("agent-policy.yaml", 1)

    def fingerprints(run):
        return {each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]}

    (again,) = json.loads(show(scene, EVERY_KIND, "--format", "sarif"))["runs"]
    assert len(fingerprints(run)) == 6 and fingerprints(run) == fingerprints(again)


def test_agent_text_is_inert_in_sarif(scene):
    results = json.loads(hostile_report(scene, "sarif"))["runs"][0]["results"]
    assert len(results) == 2
    for result in results:
        text = result["message"]["text"]
        assert "Pwned" in text and "{{0}}" in text
        assert not re.search(r"[\[\]<\n\x1b]", re.sub(r"\\.", "", text))


def test_agent_text_is_inert_in_markdown_and_on_a_terminal(scene):
    markdown = hostile_report(scene, "markdown")
    assert markdown.count("Pwned") > 8 and "<img" not in markdown and "](" not in markdown
    prose = re.sub(r"`[^`\n]+`", "", re.sub(r"(?ms)^```text\n.*?^```$", "", markdown))
    assert "Pwned" not in prose and "`" not in prose
    for text in [markdown, hostile_report(scene, "text")]:
        assert not re.search(r"(?m)##\[|^\s*::|\x1b", text)


def test_markdown_stays_under_a_mebibyte(scene):
    name = "\x01" * 400
    events = [
        refusal("file.read", f"{n}{name}", f"rule{n % 500}", "AS005", pid=n % 25 + 2)
        for n in range(2500)
    ]
    paths = [f"{n}{name}/Makefile" for n in range(300)]
    changes = dict.fromkeys(["added", "modified", "deleted"], paths)
    text = show(scene, events, "--format", "markdown", changes=changes)
    assert len(text.encode()) < 1 << 20 and "2500 findings" in text and "### Deleted (300)" in text


def test_ocsf_has_every_event_with_what_its_class_requires(scene):
    required = {
        1001: ["actor", "device", "file"],
        1007: ["actor", "device", "process"],
        2004: ["finding_info"],
        4001: ["dst_endpoint"],
        6002: ["app"],
    }
    lines = [json.loads(line) for line in show(scene, EVERY_KIND, "--format", "ocsf").splitlines()]
    assert [line["metadata"]["sequence"] for line in lines] == list(range(len(EVERY_KIND) + 2))
    assert {line["class_uid"] for line in lines} == set(required)
    for line in lines:
        assert line["type_uid"] == line["class_uid"] * 100 + line["activity_id"]
        assert line["category_uid"] == line["class_uid"] // 1000
        assert line["metadata"]["version"] == "1.8.0" and line["time"] > 0
        assert all(line[name] for name in required[line["class_uid"]])

    by_target = {line["unmapped"]["target"]: line for line in lines}
    moved, hook, waived = (
        by_target["b"],
        by_target[".git/hooks/a b"],
        by_target["[2001:db8::1]:443"],
    )
    assert (moved["activity_id"], moved["file"]["name"]) == (5, "a")
    assert moved["file_result"]["path"] == str(scene.workspace / "b")
    assert (hook["severity_id"], hook["action_id"], hook["disposition_id"]) == (5, 2, 2)
    assert (waived["action_id"], waived["disposition_id"]) == (3, 1)
    assert waived["dst_endpoint"] == {"ip": "2001:db8::1", "port": 443}
    hostile = [json.loads(line) for line in hostile_report(scene, "ocsf").splitlines()]
    assert hostile[1]["unmapped"]["target"] == HOSTILE
