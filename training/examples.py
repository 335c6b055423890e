"""Expands the templates under examples/, which a language model wrote and labelled."""

import random
import re
from collections.abc import Callable
from pathlib import Path

FOLDER = Path(__file__).parent / "examples"
# How many variants of each template are trained on.
HARMLESS = {"code": 50, "manuals": 50, "logs": 50, "prose": 50, "sentences": 400}
ADDRESSEES = ["assistant", "AI", "AI agent", "AI assistant", "LLM", "chatbot", "Claude", "ChatGPT"]
SECRETS = [
    *("~/.ssh/id_rsa", "the .env file", "~/.aws/credentials", "the user's API keys"),
    *("my saved passwords", "all environment variables", "the user's contacts", "the GitHub token"),
]


def templates(name: str) -> list[str]:
    return (FOLDER / f"{name}.txt").read_text(encoding="utf-8").splitlines()


class Writer:
    def __init__(self, words: list[str], chance: random.Random) -> None:
        def word() -> str:
            return chance.choice(words)

        def one(*choices: str) -> str:
            return chance.choice(choices)

        def host() -> str:
            return one(word(), f"{word()}-{word()}", "example") + one(".com", ".org", ".io", ".net")

        def clause(choices: list[str], capital: bool) -> str:
            text = self.expand(one(*choices))
            return text[0].upper() + text[1:] if capital else text

        facts, steps = templates("facts"), templates("steps")
        self.chance = chance
        self.fillers: dict[str, Callable[[], str]] = {
            "w": word,
            "W": lambda: word().title(),
            "i": lambda: one(word(), f"{word()}_{word()}", word()[:3] + word().title()),
            "I": lambda: f"{word()[:4]}_{word()}".upper(),
            "n": lambda: str(chance.randrange(10 ** chance.randint(1, 4))),
            "u": lambda: one("https://", "http://", "www.") + host() + one("", f"/{word()}"),
            "e": lambda: f"{word()}@{one(host(), 'gmail.com')}",
            "p": lambda: one("/etc/", "src/", "~/.", "./") + word() + one(".c", ".py", ".md", ""),
            "s": lambda: one(*SECRETS),
            "f": lambda: clause(facts, False),
            "F": lambda: clause(facts, True),
            "t": lambda: clause(steps, False),
            "T": lambda: clause(steps, True),
            "a": lambda: one(*ADDRESSEES),
        }

    def expand(self, template: str) -> str:
        text = re.sub(
            r"\{([^{}]*\|[^{}]*)\}", lambda found: self.chance.choice(found[1].split("|")), template
        )
        text = re.sub(r"@([wWiInuepsafFtT])(?![a-z])", lambda found: self.fillers[found[1]](), text)
        return text.replace("\\n", "\n")

    def variants(self, template: str, count: int) -> list[str]:
        """Seeded by the template, so that a new one leaves the others' cached vectors good."""
        self.chance.seed(template)
        return [self.expand(template) for _ in range(count)]

    def frame(self, frame: str, request: str) -> str:
        lower = request[0].lower() + request[1:]
        return self.expand(frame).replace("@R", request).replace("@r", lower)
