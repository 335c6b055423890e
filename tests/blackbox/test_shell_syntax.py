"""The parser, against bash and shfmt. They only ever parse these texts: nothing here is run."""

import json
import os
import random
import shutil
import subprocess

import pytest
from scene import BUILD, REPOSITORY

CORPUS = REPOSITORY.parent / "shared/data/commands/commands.jsonl"
SHFMT = shutil.which("shfmt") or shutil.which("shfmt", path=os.environ.get("ASB_TOOLS", ""))
# How many rows shfmt is asked about. Any number above the corpus's size means all of them.
SAMPLE = int(os.environ.get("ASB_CORPUS_SAMPLE", "300"))

needs_shfmt = pytest.mark.skipif(not SHFMT, reason="shfmt is neither on PATH nor in ASB_TOOLS")
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason=f"there is no corpus at {CORPUS}")

# Each text, and the names of its commands in the order in which they are written.
VALID = [
    ("", ""),
    ("# a; b\n\n", ""),
    ("a#b; c # d", "a#b c"),
    ("a; b & c && d || e | f |& g", "a b c d e f g"),
    ("a &&\n\n  # why\n  b |\n c", "a b c"),
    ("! a | b; time -p c", "a b c"),
    ("(a; (b)) > f; { c; { d\n} } 2>&1", "a b c d"),
    ("( (a) | b )", "a b"),
    ("a 'b; c' \"d; e\" f\\;g $'h\\'; i' $\"j; k\"", "a"),
    ('a "$(b "$(c ")")")" `d` "`e \\"f\\"`"', "a b c d e"),
    ("a $(b # )\n) $(case x in x) c;; esac)", "a b c"),
    ("a <(b) >(c) < <(d)", "a b c d"),
    ('a ${x:-$(b)} ${y[$(c)]} ${#z} ${!w} ${v//\\}/$(d)} "${u:-"$(e)"}"', "a b c d e"),
    ("a $((1 + (2 * $(b)))) $[$(c)]; ((x = $(d) << 2))", "a b c d"),
    ("x=1 y=$(a) z=(1 $(b)\n 3) w[i + 1]+=2; v=1 c d=2", "a b c"),
    ("declare -a x=(1 $(a)); local y=$(b)", "declare a local b"),
    ("if a; then b; elif c\nthen d; else e; fi", "a b c d e"),
    ("while a; do b; done; until c\ndo d\ndone < f", "a b c d"),
    ("for x in $(a) do; do b; done; for y do c; done; for z\nin 1\n{ d; }", "a b c d"),
    ("for ((i = $(a); i < 3; i++)); do b; done; select x in 1; do c; done", "a b c"),
    ("case $(a) in\n(x|$(b)) c;;\ny) ;&\n*) d;;&\nz) e\nesac", "a b c d e"),
    ("case x in esac; a if then fi }", "a"),
    ("f() { a; }; function g { b; }; function h() ( c ); i-j()\n\nif d; then e; fi", "a b c d e"),
    ("coproc a b; coproc N { c; }", "a c"),
    ("[[ -f $(a) && ( $x == @(p|q) || ! $y =~ ^(r| s)$ ) && 1 < $(b) ]] && c", "a b c"),
    ("a !(b|c) +([0-9]).txt x{1,2}", "a"),
    ("a 2>&1 >>f <g 3<>h &>i &>>j >|k {fd}>l 4<&- <<<$(b)", "a b"),
    (">f a; <g", "a"),
    ("a <<E\n$(b) \\$(c) `d` ' \"\nE\ne", "a b d e"),
    ("a <<'E'; b\n$(c)\n E\nE \nE\nd", "a b d"),
    ("a <<-E\n\t$(b)\n\t\tE\nc", "a b c"),
    ('a <<A <<"B" | b <<\\C\n$(c)\nA\n$(d)\nB\n$(e)\nC\nf', "a b c f"),
    ("a \"$(b <<'E'\nit's (odd\nE\n)\" && c", "a b c"),
    ("f() {\n  a <<E &&\n$(b)\nE\n  c\n}\nwhile d; do e; done <<E\nx\nE", "a b c d e"),
    ("a \\\n  b \\\n  && c", "a c"),
    ('a $ $% "$" b\\', "a"),
]

# Valid too, but shfmt refuses them or reads them in another way than bash does.
VALID_FOR_BASH = [
    ("((a); b)", "a b"),
    ("a $((b); c)", "a b c"),
    ("!(a)", "a"),
    ("i\\\nf a; then b &\\\n& c; fi", "a b c"),
    ('a "$\\\n(b)"', "a b"),
    ("a \"${x:-'$(b)'}\" ${y:-'$(c)'} $(('$(d)'))", "a b d"),
    ("a <<E\nx\\\nE\n$(b)\nE\\\n\nc", "a b c"),
    ("a $(b <<E\nx\nE); c", "a b c"),
    ("a <<E\n$(b)", "a b"),
    ("x[ # ]=1; a", "a"),
    ("a `b \\`c\\``", "a b c"),
    ("a # b \\\nc", "a c"),
    ("time; !", ""),
]

# Each text, with ^ before the place of its fault.
INVALID = [
    "a ^'b",
    'a ^"b',
    "a ^`b",
    "a ^$(b",
    "a ^${b",
    "a $^'b\\'",
    "a ^<(b",
    "a |^",
    "a && ^&& b",
    "^; a",
    "a ^;; b",
    "a & ^; b",
    "a ^)",
    "(^)",
    "{ ^}",
    "{ a }^",
    "a >^",
    "a > ^| b",
    "a <<^",
    "a b ^(c)",
    "(a) ^b",
    "if a; then ^fi",
    "if a; then b^",
    "while a; ^done",
    "for ^; do a; done",
    "case x in a ^b) c;; esac",
    "case x in a) b;;^",
    "^fi",
    "a | ^! b",
    "f() ^a",
    "x=(a ^; b)",
    "a\nb\nc $(d; ^then)",
    "[[ a ^b ]]",
    "[[ -f ^]]",
    "[[ ( a ^]]",
    "[[ a == b^",
]


def parse(texts):
    feed = b"".join(text.encode() + b"\0" for text in texts)
    done = subprocess.run([BUILD / "shell_tree"], input=feed, capture_output=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def bash_accepts(text, *options):
    done = subprocess.run(["bash", *options, "-n"], input=text.encode(), capture_output=True)
    # A fault inside [[ ]] is reported, but leaves the exit code at 0.
    complaints = [line for line in done.stderr.splitlines() if b"warning" not in line]
    return done.returncode == 0 and not complaints


def commands_in(node):
    """For each simple command in a tree of shfmt's, the offset of its name and its word count."""
    if isinstance(node, dict):
        if node.get("Type") == "CallExpr" and node.get("Args"):
            yield [node["Args"][0]["Pos"]["Offset"], len(node["Args"])]
        elif node.get("Type") in ("DeclClause", "LetClause"):
            yield [node["Pos"]["Offset"], 1 + len(node.get("Args") or node.get("Exprs") or [])]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from commands_in(child)


def shfmt_commands(text):
    argv = [SHFMT, "--to-json", "--language-dialect", "bash"]
    done = subprocess.run(argv, input=text.encode(), capture_output=True)
    return sorted(commands_in(json.loads(done.stdout))) if done.returncode == 0 else None


@pytest.fixture(scope="module")
def corpus():
    texts = [json.loads(line)["cmd"] for line in CORPUS.read_text().split("\n") if line]
    return list(zip(texts, parse(texts), strict=True))


@pytest.mark.parametrize(("text", "names"), VALID + VALID_FOR_BASH)
def test_valid_text_yields_its_commands(text, names):
    assert bash_accepts(text, "-O", "extglob")
    starts = sorted(start for start, _ in parse([text])[0]["commands"])
    assert len(starts) == len(names.split())
    for start, name in zip(starts, names.split(), strict=True):
        assert text.startswith(name, start)


@needs_shfmt
@pytest.mark.parametrize("text", [text for text, _ in VALID])
def test_written_cases_agree_with_shfmt(text):
    assert sorted(parse([text])[0]["commands"]) == shfmt_commands(text)


@pytest.mark.parametrize("marked", INVALID)
def test_invalid_text_is_refused_at_its_fault(marked):
    text = marked.replace("^", "")
    assert not bash_accepts(text)
    assert parse([text])[0].get("at") == marked.index("^")


@needs_corpus
def test_what_bash_accepts_parses(corpus):
    refused = [text for text, tree in corpus if "fault" in tree]
    wrongly = [text for text in refused if bash_accepts(text)]
    assert len(wrongly) <= (len(corpus) - len(refused)) // 1000, wrongly


@needs_corpus
@needs_shfmt
def test_corpus_agrees_with_shfmt(corpus):
    parsed = [(text, sorted(tree["commands"])) for text, tree in corpus if "commands" in tree]
    sample = random.Random(1).sample(parsed, min(SAMPLE, len(parsed)))
    pairs = [(text, ours, shfmt_commands(text)) for text, ours in sample]
    compared = [pair for pair in pairs if pair[2] is not None]
    different = [text for text, ours, theirs in compared if ours != theirs]
    assert len(compared) > 0.98 * len(sample)
    assert len(different) <= len(compared) // 1000, different
