"""Keys and grants for tests: made by the program, or written from docs/grants.md alone."""

import base64
import ctypes
import ctypes.util
import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import pytest

SODIUM = ctypes.CDLL(ctypes.util.find_library("sodium"))
PKCS8 = bytes.fromhex("302e020100300506032b657004220420")
SPKI = bytes.fromhex("302a300506032b6570032100")
RIGHTS = ("read", "write", "commands", "hosts", "tools")
WORK = {"read": ["**"], "write": ["**"], "commands": ["*"]}
ALICE = "alice@example.com"


def key(scene, name="alice", *principals):
    """Makes NAME.key outside the workspace, and returns its path and that of its public half."""
    path = scene.root / f"{name}.key"
    if not path.exists():
        named = [word for principal in principals for word in ("--principal", principal)]
        done = scene.run("key", "new", "--output", path, *named)
        assert done.returncode == 0, done.stderr
    return path, Path(f"{path}.pub")


def attempt(scene, verb, agent, scope, *words):
    """Runs `grant VERB` with a scope that is written one key a line, and returns the outcome."""
    lines = "".join(f"{name}: {json.dumps(value)}\n" for name, value in scope.items())
    file = scene.put(scene.root / "scope.yaml", lines or "{}\n")
    output = [] if "--output" in words else ["--output", scene.root / f"{agent}.grant"]
    return scene.run("grant", verb, "--agent", agent, "--scope", file, *output, *words)


def issue(scene, agent="planner", *words, principal=ALICE, **scope):
    """Issues AGENT.grant with alice.key, and returns its path."""
    signer = ["--key", key(scene)[0], "--principal", principal]
    done = attempt(scene, "issue", agent, scope, *signer, *words)
    assert done.returncode == 0, done.stderr
    return scene.root / f"{agent}.grant"


def delegate(scene, parent, agent, *words, **scope):
    done = attempt(scene, "delegate", agent, scope, "--parent", parent, *words)
    assert done.returncode == 0, done.stderr
    return scene.root / f"{agent}.grant"


def under(scene, grant):
    """The options that put a run under a grant from issue() or delegate()."""
    return ["--grant", grant, "--trust", key(scene)[1]]


def shown(scene, grant, *words):
    return json.loads(scene.run("grant", "show", "--json", grant, *words).stdout)


def node_with(package):
    """A folder from which Node finds an npm package. Skips the test if there is none."""
    folder = Path(os.environ.get("ASB_TOOLS", "/nonexistent/bin")).parent
    if not shutil.which("node") or not (folder / "node_modules" / package).exists():
        pytest.skip(f"it needs node, and {package} in $ASB_TOOLS/../node_modules")
    return folder


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def compact(value):
    return value if isinstance(value, bytes) else json.dumps(value, separators=(",", ":")).encode()


def signing_input(header, claims):
    return f"{encode(compact(header))}.{encode(compact(claims))}"


def without_none(members):
    return {name: value for name, value in members.items() if value is not None}


def pem(label, der):
    return f"-----BEGIN {label}-----\n{base64.b64encode(der).decode()}\n-----END {label}-----\n"


class Key:
    def __init__(self):
        seed = os.urandom(32)
        public, self.secret = ctypes.create_string_buffer(32), ctypes.create_string_buffer(64)
        SODIUM.crypto_sign_seed_keypair(public, self.secret, seed)
        self.public = public.raw
        self.jwk = {"crv": "Ed25519", "kty": "OKP", "x": encode(self.public)}
        thumbprint = encode(hashlib.sha256(compact(self.jwk)).digest())
        self.uri = f"urn:ietf:params:oauth:jwk-thumbprint:sha-256:{thumbprint}"
        self.pem = pem("PRIVATE KEY", PKCS8 + seed)
        self.public_pem = pem("PUBLIC KEY", SPKI + self.public)

    def sign(self, data):
        signature = ctypes.create_string_buffer(64)
        SODIUM.crypto_sign_detached(
            signature, None, data, ctypes.c_ulonglong(len(data)), self.secret
        )
        return signature.raw

    def token(self, kind, claims, **header):
        usual = {"alg": "EdDSA", "typ": f"agent-sandbox-{kind}+jwt", "jwk": self.jwk}
        signed = signing_input(without_none(usual | header), claims)
        return f"{signed}.{encode(self.sign(signed.encode()))}"


class Link:
    """A link that says whatever it is told to. A claim that is set to None is left out."""

    def __init__(self, parent=None, signer=None, scope=None, header=None, edit=None, **claims):
        self.parent, self.holder = parent, Key()
        self.signer = signer or (parent.holder if parent else Key())
        lineage = (parent.hash if parent else b"") + self.signer.public + self.holder.public
        now = int(time.time())
        inherited = parent.claims if parent else {"iat": now - 60, "exp": now + 3600}
        first = {"type": "agent-sandbox.scope/1"} | dict.fromkeys(RIGHTS, [])
        self.scope = without_none((parent.scope if parent else first) | (scope or {}))
        depth = parent.claims["del_depth"] + 1 if parent else 0
        usual = {"ver": 1, "aud": "agent-sandbox", "sub": ALICE, "del_max_depth": 8} | inherited
        usual |= {
            "jti": hashlib.sha256(lineage).hexdigest()[:32],
            "iss": self.signer.uri,
            "act": without_none({"sub": f"agent{depth}", "act": inherited.get("act")}),
            "cnf": {"jwk": self.holder.jwk},
            "del_depth": depth,
            "par_hash": parent and encode(parent.hash),
            "authorization_details": [self.scope],
        }
        self.claims = without_none(usual | claims)
        payload = edit(compact(self.claims)) if edit else self.claims
        self.token = self.signer.token("grant", payload, **header or {})
        self.hash = hashlib.sha256(self.token.rsplit(".", 1)[0].encode()).digest()

    def tokens(self):
        return [*(self.parent.tokens() if self.parent else []), self.token]

    def file(self, tokens=None):
        """The text of the holder's file, with these tokens if not its own."""
        lines = ["agent-sandbox.grant/1", *(self.tokens() if tokens is None else tokens)]
        return "\n".join([*lines, self.holder.pem])
