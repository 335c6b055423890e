"""Packing apps, and keeping a catalogue."""

import json
import os
import shutil
import tarfile

from forging import MANIFEST_TYPE, Key, payload, sha256, unpacked
from publishing import APP

pytest_plugins = "shop_fixtures"


def pack_words(shop, folder, output="out.tar.gz"):
    return "pack", folder, "--key", shop.publisher_key, "--output", shop.root / output


def test_a_bundle_pins_every_file_and_signs_the_manifest(shop):
    files = {"main.py": "pass", "lib/é " + "long" * 40: b"\0\xff", "empty": ""}
    bundle = shop.pack(files=files | {".git/HEAD": "x", "._main.py": "x", "__pycache__/a": "x"})
    held = unpacked(bundle)
    envelope, text = held.pop("manifest.sig"), held.pop("manifest.json")
    manifest, key = json.loads(text), Key(shop.publisher_key)
    assert set(held) == set(files)
    assert manifest["files"] == {p: {"sha256": sha256(c), "size": len(c)} for p, c in held.items()}
    assert manifest["binary"]["sha256"] == sha256(b"pass")
    assert manifest["store"] == {"publisher": key.text}
    assert json.loads(envelope) == json.loads(key.envelope(MANIFEST_TYPE, text))
    shop.issue("publish", bundle)


def test_a_bundle_depends_only_on_contents_and_the_executable_bit(shop, scene):
    files = {name: name for name in ["main.py", "b/c", "a", "z", "tool"]}
    first = shop.folder(files=files)
    (first / "tool").chmod(0o755)
    manifest = json.loads((first / "manifest.json").read_text())
    second = shop.root / "elsewhere"
    for name in reversed(files):
        scene.put(second / name, name).chmod(0o700 if name == "tool" else 0o600)
        os.utime(second / name, (1, 1))
    manifest["id"], manifest["binary"] = APP.upper(), {"Path": "main.py", "RUNTIME": "Python"}
    respelled = {key.title(): value for key, value in reversed(manifest.items())}
    text = "\ufeff" + json.dumps(respelled, indent="\t").replace("\n", "\r\n")
    scene.put(second / "manifest.json", text)

    shop.must(*pack_words(shop, first, "one"))
    for _ in range(2):  # the second time, the bundle lies in the folder
        shop.must(*pack_words(shop, second, "elsewhere/two"), env=scene.env | {"TZ": "Asia/Tokyo"})
    bundle = (shop.root / "one").read_bytes()
    assert (second / "two").read_bytes() == bundle
    assert bundle[4:8] == bytes(4)  # gzip's time stamp
    with tarfile.open(shop.root / "one") as opened:
        assert {(entry.mtime, entry.uid, entry.uname) for entry in opened} == {(0, 0, "")}
        assert [entry.name for entry in opened if entry.mode == 0o755] == ["tool"]


def test_a_bad_manifest_is_explained_by_line(shop):
    grant = {"cap": "fs.read", "target": "/srv"}
    nested = {"kind": "rate"}
    for _ in range(20):
        nested = {"op": "not", "compose": [nested]}
    cases = [
        ({"grnats": []}, '"grnats"', "did you mean 'grants'?"),
        ({"grants": [grant, grant | {"cap": "fs.raed"}]}, "fs.raed", "did you mean 'fs.read'?"),
        ({"grants": [{"cap": "fs.read"}]}, None, "grants[0]: 'target' is missing"),
        ({"grants": [grant | {"target": "/a\x1b[2J"}]}, "/a", "visible characters"),
        ({"grants": [grant | {"if": {}}]}, '"if"', "either kind and params"),
        ({"grants": [grant | {"if": {"op": "and", "compose": []}}]}, '"if"', "two or more"),
        ({"grants": [grant | {"if": nested}]}, None, "12 levels"),
        ({"grants": [grant] * 129}, '"grants"', "the most is 128"),
        ({"app_version": "1.0"}, "app_version", "not a version such as 1.2.3"),
        ({"manifest_version": "2"}, "manifest_version", "without quotes"),
        ({"exposes": ["a", "b c"]}, "b c", "is not a name"),
        ({"methods": {"gone": {}}}, '"gone"', "not in 'exposes'"),
        ({"methods": {"echo": {"result": {"type": "text"}}}}, '"result"', "methods.echo.result"),
        ({"binary": {"runtime": "node", "path": "../x"}}, "../x", "the app has no file ../x"),
        ({"limits": {"processes": 0}}, "processes", "from 1"),
        ({"Exposes": []}, None, "one key of this name"),
        ({"format": "agent-sandbox.ap/1"}, "format", "unknown value"),
    ]
    for members, marker, cause in cases:
        file = shop.folder(**members) / "manifest.json"
        done = shop.refuses(cause, *pack_words(shop, file.parent), code=2)
        if marker:
            line = file.read_text().split(marker)[0].count("\n") + 1
            assert f"{file}:{line}: " in done.stderr
    for text, cause in [
        ('{\n"id": 1,\n}', ":3: not JSON"),
        ("", ":1: not JSON"),
        ("[]", "{...}"),
        ('{"id": "\\u0000"}', ":1: a text holds a NUL"),
    ]:
        file.write_text(text)
        shop.refuses(cause, *pack_words(shop, file.parent), code=2)
    assert not (shop.root / "out.tar.gz").exists()


def test_what_cannot_be_packed(shop):
    def sparse(path):
        path.touch()
        os.truncate(path, (64 << 20) + 1)

    for make, cause in [
        (lambda path: path.symlink_to(shop.key), "extra is a link"),
        (os.mkfifo, "extra is a device, pipe or socket"),
        (sparse, "extra is larger than 64 MiB"),
        (lambda path: shutil.copy(shop.publisher_key, path), "extra holds the private key"),
        (lambda path: path.with_name("a\nb").touch(), "is unsafe"),
        (lambda path: path.with_name("manifest.json").unlink(), "has no manifest.json"),
    ]:
        make(shop.folder() / "extra")
        shop.refuses(cause, *pack_words(shop, shop.root / APP), code=2)
    shop.refuses("is no bundle", *pack_words(shop, shop.folder(), "catalogue.key"), code=2)


def test_pack_warns_of_what_looks_secret(shop):
    folder = shop.folder(files={"main.py": "", "a/.env": "A=1", "b": shop.key.read_text()})
    said = shop.must(*pack_words(shop, folder)).stderr
    assert sorted(line.split()[1] for line in said.splitlines()) == ["a/.env", "b"]


def test_a_published_version_never_changes(shop):
    bundle = shop.publish(version="1.1.0", description="Echoes")
    shop.issue("publish", bundle)
    before = (shop.catalogue / "catalogue.json").read_bytes()
    stranger = shop.new_key("stranger")
    for cause, version, app in [
        ("downgrade from 1.1.0", "1.0.9", {}),
        ("downgrade from 1.1.0", "1.1.0-rc.1", {}),
        ("another bundle is published as 1.1.0", "1.1.0", {"description": "Changed"}),
        ("its publisher is pinned", "2.0.0", {"key": stranger}),
    ]:
        shop.refuses(cause, "publish", shop.pack(version=version, **app), *shop.keeper)
    shop.refuses("not this one", "publish", "--catalogue", shop.catalogue, "--key", stranger)
    shop.refuses("has no com.example.x", "revoke", "com.example.x", *shop.keeper)
    shop.refuses("name one thing", "revoke", *shop.keeper, code=2)
    shop.refuses("64 hex digits", "revoke", "--sha256", "a" * 65, *shop.keeper, code=2)
    shop.refuses("used that key already", "rotate", "--new-key", shop.key, *shop.keeper)
    assert (shop.catalogue / "catalogue.json").read_bytes() == before

    assert json.loads(shop.issue("publish", "--ttl", "2h", "--json").stdout)["sequence"] == 3
    shop.issue("publish")
    edition = payload(shop)
    assert (edition["sequence"], edition["expires"] - edition["issued"]) == (4, 7200)


def test_publishers_at_once_lose_nothing(shop, scene):
    bundles = [shop.pack(f"com.example.app{number}") for number in range(4)]
    children = [scene.start("appstore", "publish", bundle, *shop.keeper) for bundle in bundles]
    assert [scene.finish(child).returncode for child in children] == [0] * 4
    assert (payload(shop)["sequence"], len(payload(shop)["apps"])) == (4, 4)


def test_one_version_has_a_bundle_for_each_platform(shop):
    shop.publish(platform="plan9/mips")
    shop.refuses("has no bundle of", "view", APP)
    with open("/bin/true", "rb") as program:
        shop.publish(files={"app": program.read()}, binary={"runtime": "native", "path": "app"})
    here = json.loads(shop.must("view", APP, "--json").stdout)["platform"]
    assert set(payload(shop)["apps"][0]["bundles"]) == {"plan9/mips", here}
