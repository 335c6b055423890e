"""A second verifier, written from docs/receipt.md and sharing no code with the program."""

import base64
import hashlib
import json
import re
import struct
import subprocess
import tempfile
from pathlib import Path

FORMAT = "agent-sandbox.receipt/1"
PAYLOAD_TYPE = "application/vnd.in-toto+json"
PREDICATE_TYPE = "urn:agent-sandbox:receipt:1"
SPKI_PREFIX = bytes.fromhex("302a300506032b6570032100")


class Invalid(Exception):
    pass


def require(condition, what):
    if not condition:
        raise Invalid(what)


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def sha256(data):
    return hashlib.sha256(data).digest()


def leaf(event):
    return sha256(b"\0" + canonical(event))


def merkle_root(leaves):
    if len(leaves) == 1:
        return leaves[0]
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + merkle_root(leaves[:split]) + merkle_root(leaves[split:]))


def raw_bytes(text):
    """The bytes that a string of a receipt stands for."""
    escape = "\ufffd([89a-f][0-9a-f])".encode()
    return re.sub(escape, lambda found: bytes.fromhex(found[1].decode()), text.encode())


def key_id(public_key):
    parts = [b"ssh-ed25519", base64.b64decode(public_key)[-32:]]
    digest = sha256(b"".join(struct.pack(">I", len(part)) + part for part in parts))
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def signed_bytes(payload):
    return b"DSSEv1 %d %b %d %b" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def statement(receipt, public_key):
    leaves = [leaf(event) for event in receipt["events"]]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [
            {"name": name, "digest": {"sha256": sha256(canonical(receipt[name])).hex()}}
            for name in ("run", "changes")
        ],
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "format": FORMAT,
            "events": len(leaves),
            "head": leaves[-1].hex(),
            "root": merkle_root(leaves).hex(),
            "public_key": public_key,
        },
    }


def envelope(payload, public_key, signature):
    return {
        "payload": base64.b64encode(payload).decode(),
        "payloadType": PAYLOAD_TYPE,
        "signatures": [{"keyid": key_id(public_key), "sig": base64.b64encode(signature).decode()}],
    }


def signature_holds(public_key, message, signature):
    files = {"key": base64.b64decode(public_key), "message": message, "signature": signature}
    command = (
        "openssl pkeyutl -verify -pubin -keyform DER -inkey key -rawin -in message"
        " -sigfile signature"
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        return subprocess.run(command.split(), cwd=folder, capture_output=True).returncode == 0


def from_base64url(text):
    return base64.urlsafe_b64decode(text + "=" * (-len(text) % 4))


def check_grant(run):
    """Signatures and order. Whether each link narrows the last is left to the program."""
    holder = parent_hash = None
    principal = run.get("identity", {}).get("principal", {})
    require("grant" in run or principal.get("proof") != "grant", "principal")
    for link in run.get("grant", []):
        signed, _, signature = link.rpartition(".")
        header, claims = (json.loads(from_base64url(part)) for part in signed.split("."))
        key = base64.b64encode(SPKI_PREFIX + from_base64url(header["jwk"]["x"]))
        require(signature_holds(key, signed.encode(), from_base64url(signature)), "link")
        if holder:
            named_parent = from_base64url(claims["par_hash"])
            require((header["jwk"], named_parent) == (holder, parent_hash), "order of links")
        require(
            principal.get("proof") != "grant" or claims["sub"] == principal["name"], "principal"
        )
        holder, parent_hash = claims["cnf"]["jwk"], sha256(signed.encode())


def check_child(parent, child):
    """Both are parsed receipts that have been verified."""
    ends = [event for event in parent["events"] if event["type"] == "child.end"]
    roots = {event["target"]: event.get("root") for event in ends}
    require(roots.get(child["run"]["id"]) == child["root"], "child's root")
    require(child["run"]["parent"] == parent["run"]["id"], "child's parent")
    heads = {leaf(event).hex() for event in parent["events"]}
    require(child["run"]["parent_head"] in heads, "child's parent_head")


def unique_members(pairs):
    require(len(dict(pairs)) == len(pairs), "repeated member")
    return dict(pairs)


def verify(text):
    """Returns the signer's public key and whether the run is complete, or raises Invalid."""
    receipt = json.loads(
        text, object_pairs_hook=unique_members, parse_float=lambda _: require(False, "float")
    )
    require(set(receipt) == {"format", "events", "run", "changes", "root", "envelope"}, "members")
    require(receipt["format"] == FORMAT, "format")
    events, prev = receipt["events"], "0" * 64
    for index, event in enumerate(events):
        require(event["index"] == index and event["prev"] == prev, "chain")
        prev = leaf(event).hex()

    claimed = json.loads(base64.b64decode(receipt["envelope"]["payload"]))
    public_key = claimed["predicate"]["public_key"]
    expected = statement(receipt, public_key)
    signature = base64.b64decode(receipt["envelope"]["signatures"][0]["sig"])
    require(receipt["root"] == expected["predicate"]["root"], "root")
    require(receipt["envelope"] == envelope(canonical(expected), public_key, signature), "envelope")
    require(signature_holds(public_key, signed_bytes(canonical(expected)), signature), "signature")

    check_grant(receipt["run"])
    sealed = "ended" in receipt["run"]
    require(not sealed or events[-1]["type"] == "run.end", "last event")
    listed = "workspace_before" not in receipt["run"] or "workspace_after" in receipt["run"]
    return public_key, sealed and listed and not any("lost" in event for event in events)
