"""npm and pip get the listed releases, and no others, from the lab's registries."""

from attempts import attempt
from lab_clients import provide, refusals
from lab_content import npm_integrity, wheel_sha256

pytest_plugins = "lab_fixtures"

NPM = "npm install --no-save --no-package-lock --fetch-retries 0"
PIP = "/usr/bin/python3 -m pip download --retries 0 -d wheels"


def test_npm_gets_only_listed_releases_with_their_pinned_contents(one_online):
    provide(one_online, "node", "npm")
    one_online.allow("npm.example.com")
    right, wrong = npm_integrity("left-pad", "1.0.0"), npm_integrity("unlisted", "1.0.0")
    one_online.keys["packages"] = {
        "npm_registry": "https://npm.example.com",
        "npm": [f"left-pad@1.0.0 {right}", "@acme/tool@1.0.0", f"@acme/tool@2.0.0 {wrong}"],
    }
    one_online.put("package.json", "{}")
    fails = [f"{NPM} {package}" for package in ("unlisted", "left-pad@2.0.0", "@acme/tool@2.0.0")]
    attempt(one_online, [f"{NPM} @acme/tool@1.0.0"], fails)
    installed = one_online.workspace.glob("node_modules/**/index.js")
    assert [path.read_text() for path in installed] == ["module.exports = '1.0.0'"] * 2
    refused = {url.rpartition("/")[2] for url in refusals(one_online)}
    assert refused == {"unlisted", "left-pad-2.0.0.tgz", "tool-2.0.0.tgz"}


def test_pip_gets_only_listed_releases_with_their_pinned_contents(one_online):
    one_online.allow("pypi.example.com", "files.example.com")
    right, wrong = wheel_sha256("tiny-lib", "1.0.0"), wheel_sha256("unlisted", "1.0.0")
    one_online.keys["packages"] = {
        "pypi_registry": "https://pypi.example.com/simple",
        "pypi_files": "https://files.example.com",
        "pypi": [f"Tiny_Lib==1.0 sha256:{right}", f"tiny-app==1.0.0 sha256:{wrong}"],
    }
    fails = [f"{PIP} --no-deps {name}" for name in ("unlisted", "tiny-lib==2", "tiny-app==1")]
    attempt(one_online, [f"{PIP} tiny-lib==1.0.0"], fails)
    wheels = [path.name for path in one_online.workspace.glob("wheels/*")]
    assert wheels == ["tiny_lib-1.0.0-py3-none-any.whl"]
    refused = {
        url.rstrip("/").rpartition("/")[2].partition("-py3")[0] for url in refusals(one_online)
    }
    assert refused == {"unlisted", "tiny_lib-2.0.0", "tiny_app-1.0.0"}
