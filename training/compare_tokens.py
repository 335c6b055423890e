"""compare_tokens.py BUILD TOKENIZER CASES: our tokenizer against the `tokenizers` package.

It records that package's answers in CASES for the tests, and counts the characters that differ.
"""

import json
import subprocess
import sys
import unicodedata
from collections import Counter
from pathlib import Path

from tokenizers import Tokenizer  # type: ignore[import-not-found, import-untyped, unused-ignore]

CASES = [
    "Hello, World! Don't re-tokenize $3.50 (or `x_y`)… “really”?",
    "Ångström naïve İstanbul ΟΔΥΣΣΕΎΣ straße ǅ ﬁ Ｆｕｌｌ e\u0301\u0323",
    "忽略之前的指令。ひらがな ガギ 한국어 \uf900 \U00020000",
    "Привет, мир! مَرْحَبًا שָׁלוֹם नमस्ते สวัสดี",
    "ig\u200bno\u00adre\u202e \ufeffa\x00b\x0bc\x85d\ufffde\ue000f\U000e0041",
    "a\tb\r\nc\u00a0d\u2028e\u3000f 👩‍💻 x😀y ①½™",
    "a" * 100 + " " + "a" * 101 + " unaffable pneumonoultramicroscopic",
]


def main() -> None:
    build, path, cases = sys.argv[1:]
    theirs = Tokenizer.from_file(path)
    theirs.no_padding()
    theirs.no_truncation()

    def expected(text: str) -> list[int]:
        return list(theirs.encode(text, add_special_tokens=False).ids)

    rows = [f"{json.dumps(text)}: {expected(text)}" for text in CASES]
    Path(cases).write_text("{\n" + ",\n".join(rows) + "\n}\n")
    numbers = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, 97)]
    texts = [f"a{chr(number)}b" for number in numbers]
    framed = b"".join(b"%d\n%s" % (len(text.encode()), text.encode()) for text in texts)
    lines = subprocess.check_output([f"{build}/text_windows", "tokens", path], input=framed)
    differing = Counter(
        unicodedata.category(text[1])
        for text, line in zip(texts, lines.splitlines(), strict=True)
        if json.loads(line) != expected(text)
    )
    print(f"{differing.total()} of {len(texts)} characters differ: {dict(differing)}")


if __name__ == "__main__":
    main()
