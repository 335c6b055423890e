"""The toolchain profiles: which registries they open, and real clients installing from them."""

import base64
import json
import re
import shutil

import pytest
from lab_clients import find, provide, refusals, succeeds
from lab_content import CRATE, GO_MODULE

pytest_plugins = "lab_fixtures"

ALL = [word for name in ("python", "node", "rust", "go") for word in ("--profile", name)]
TOKEN = "gooseberry-fool"


def shown(scene, *flags):
    return json.loads(succeeds(scene.run("policy", "show", "--json", *flags)))


def hosts(scene, profile):
    return set(shown(scene, "--profile", profile)["policy"]["network"]["allowed_domains"])


def at_home(scene, files):
    for path, text in files.items():
        scene.put(scene.home / path, text)


def test_real_clients_install_from_the_users_registries(online):
    provide(online, "npm", "go", "cargo")
    at_home(
        online,
        {
            ".npmrc": "registry=https://npm.example.com/\n",
            ".config/pip/pip.conf": "[global]\nindex-url = https://pypi.example.com/simple\n",
            ".config/go/env": "GOPROXY=https://go.example.com,direct\nGOSUMDB=off\n",
            # The token keeps the file itself out of the sandbox.
            ".cargo/config.toml": '[source.crates-io]\nreplace-with = "lab"\n[registries.lab]\n'
            f'index = "sparse+https://crates.example.com/"\ntoken = "{TOKEN}"\n',
        },
    )
    online.put("src/lib.rs", "")
    online.put(
        "Cargo.toml", f'[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\n{CRATE} = "1"\n'
    )
    online.put("package.json", "{}")
    online.flags = [*ALL, "--allow-host", "files.example.com"]
    script = f"""set -e
        npm install @acme/tool; /usr/bin/python3 -m pip install --target vendor tiny-app
        go mod download {GO_MODULE}@v1.0.0; ls ~/go/pkg/mod/{GO_MODULE}@v1.0.0/go.mod; cargo fetch
        curl -sS -X PUT -d x https://npm.example.com/mine"""
    assert "network.rules" in succeeds(online.sh(script))
    assert online.has("node_modules/left-pad") and online.has("vendor/tiny_lib.py")
    assert CRATE in online.text("Cargo.lock")
    assert refusals(online) == ["https://npm.example.com/mine"]
    assert online.record()["run"]["policy_name"] == "python+node+rust+go"


def test_tokens_stay_outside_and_reach_only_their_registry(one_online):
    jail = one_online
    provide(jail, "npm", "go", "cargo")
    jail.env |= {"PIP_INDEX_URL": f"https://me:{TOKEN}%2Fpip@api.example.com/s", "MINE": "npm"}
    jail.env["GOPROXY"] = "https://uploads.example.com"
    at_home(
        jail,
        {
            ".npmrc": "registry=https://npm.example.com\n@in:registry=https://private.example.com/n/\n"
            f"//private.example.com/n/:_authToken={TOKEN}-${{MINE}}\n"
            f"//other.example.org/:_authToken={TOKEN}-unused\n",
            ".netrc": f"machine a.example.com password {TOKEN}-unused\n"
            f"machine uploads.example.com\n  login me@work\n  password {TOKEN}-go\n",
            ".cargo/config.toml": 'registries.in.index = "sparse+https://www.example.com/"\n',
            ".cargo/credentials.toml": f'[registries.in]\ntoken = "{TOKEN}-cargo"\n',
        },
    )
    jail.flags = ALL
    done = jail.sh("""
        npm view @in/tool; /usr/bin/python3 -m pip download x; go mod download example.com/x@v1.0.0
        curl -s -H "Authorization: $(cut -d'"' -f2 ~/.cargo/credentials.toml)" https://www.example.com
        { env; cat ~/.npmrc ~/.cargo/*.toml; } | rev""")
    sent = {each["host"]: each["headers"].get("authorization") for each in jail.lab.requests()}
    assert sent == {
        "private.example.com": f"Bearer {TOKEN}-npm",
        "api.example.com": "Basic " + base64.b64encode(f"me:{TOKEN}/pip".encode()).decode(),
        "uploads.example.com": "Basic " + base64.b64encode(f"me@work:{TOKEN}-go".encode()).decode(),
        "www.example.com": f"{TOKEN}-cargo",
    }
    assert "placeholder"[::-1] in done.stdout and TOKEN[::-1] not in done.stdout
    assert TOKEN not in jail.receipt.read_text() + json.dumps(shown(jail, *ALL))


def test_a_token_alone_in_a_registrys_url_stays_outside(one_jail):
    one_jail.env["npm_config_registry"] = "https://quince-npm@a.test/"
    one_jail.env["CARGO_REGISTRIES_A_INDEX"] = "sparse+https://quince-cargo@b.test/"
    one_jail.env["UV_INDEX"] = "https://c.test/s named=https://quince-uv@d.test/s"
    one_jail.flags = ["--profile", "node", "--profile", "rust"]
    seen = one_jail.sh("{ env; cat ~/.npmrc ~/.cargo/config.toml; } | rev").stdout[::-1]
    assert "a.test" in seen and "b.test" in seen and "quince" not in seen


def test_only_a_named_host_may_resolve_to_a_private_address(one_online):
    one_online.allow("private.example.com", private_addresses=["api.example.com"])
    assert one_online.exec("curl", "-sf", "https://private.example.com/hello").returncode != 0
    one_online.allow("private.example.com", private_addresses=["private.example.com"])
    assert succeeds(one_online.exec("curl", "-sf", "https://private.example.com/hello"))


CARGO = ".cargo/config.toml"
SET_UPS = {
    "npm's variable beats its file": (
        "node",
        {
            ".npmrc": "registry=https://no.test\n; @c:registry=https://no.test\n@b:registry=http://b.test"
        },
        {"npm_config_registry": "https://a.test:8443/npm"},
        {"a.test:8443", "b.test:80"},
    ),
    "BOM and CRLF": ("node", {".npmrc": '\ufeffregistry = "HTTPS://A.test/"\r\n'}, {}, {"a.test"}),
    "one port of localhost": (
        "node",
        {},
        {"NPM_CONFIG_REGISTRY": "https://localhost"},
        {"localhost:443"},
    ),
    "pip's sections and lists": (
        "python",
        {
            ".pip/pip.conf": "[install]\nindex_url: https://a.test/s\n[global]\n"
            "index-url = https://no.test\nextra-index-url =\n  https://b.test/?x=1\n  https://c.test\n"
        },
        {},
        {"a.test", "b.test", "c.test"},
    ),
    "uv's tables": (
        "python",
        {
            ".config/uv/uv.toml": '[[index]]\nurl = "https://b.test" # ours\n'
            '[[index]]\nurl = "https://c.test"\ndefault = true\n'
        },
        {"PIP_INDEX_URL": "https://a.test"},
        {"a.test", "b.test", "c.test"},
    ),
    "cargo's second host": (
        "rust",
        {
            CARGO: 'source.crates-io.replace-with = "m"\n[source."m"]\nregistry = "sparse+https://a.test/"',
            ".cargo/registry/index/a.test-0123/config.json": '{"dl": "https://b.test/{crate}"}',
        },
        {"CARGO_REGISTRIES_MY_OWN_INDEX": "sparse+https://c.test/"},
        {"a.test", "b.test", "c.test"},
    ),
    "go's list and database": (
        "go",
        {".config/go/env": "GOPROXY=https://no.test\nGOSUMDB=sum.test+0a+AbC https://c.test/db\n"},
        {"GOPROXY": "https://a.test|https://b.test,direct"},
        {"a.test", "b.test", "c.test"},
    ),
    "no proxy is no host, and not every host": ("go", {}, {"GOPROXY": "direct"}, set()),
}


@pytest.mark.parametrize(("profile", "files", "env", "wanted"), SET_UPS.values(), ids=SET_UPS)
def test_the_users_settings_are_followed(scene, profile, files, env, wanted):
    at_home(scene, files)
    scene.env |= env
    assert hosts(scene, profile) == wanted


def test_built_in_defaults_are_those_that_the_clients_report(one_jail):
    """Nothing is fetched: each client only says where it would go."""
    provide(one_jail, "npm", "go", "cargo")
    one_jail.env["PIP_CONFIG_FILE"] = "/dev/null"
    pip = "from pip._internal.models.index import PyPI as p; print(p.url, p.file_storage_domain)"
    for profile, command in {
        "node": "npm config get registry",
        "go": "go env GOPROXY GOSUMDB",
        "python": f"/usr/bin/python3 -c '{pip}'",
    }.items():
        assert hosts(one_jail, profile) == set(
            re.findall(r"[\w-]+(?:\.[\w-]+)+", one_jail.outside(command))
        )
    beside, index = sorted(hosts(one_jail, "rust"))
    assert f"sparse+https://{index}/".encode() in find("cargo").read_bytes()
    assert beside == "*." + index.partition(".")[2]


def test_the_workspace_names_no_registry(scene):
    """Not by its own files, nor as the place that a variable, a link or PATH leads to."""
    planted = "https://planted.test"
    scene.put(".npmrc", f"registry={planted}\n")
    scene.put(".venv/pip.conf", f"[global]\nindex-url = {planted}\n")
    scene.put(CARGO, f'registries.x.index = "sparse+{planted}/"\n')
    scene.put("go/go.env", f"\nGOPROXY={planted}\n")
    shutil.copy("/bin/true", scene.put("go/bin/x", "").with_name("go"))
    (scene.home / ".npmrc").symlink_to(scene.workspace / ".npmrc")
    scene.env |= {
        "VIRTUAL_ENV": f"{scene.workspace}/.venv",
        "CARGO_HOME": f"{scene.workspace}/.cargo",
    }
    scene.env["PATH"] = f"{scene.workspace}/go/bin:{scene.env['PATH']}"
    assert "planted" not in json.dumps(shown(scene, *ALL))


def test_a_run_cannot_change_the_settings_that_choose_its_registry(one_jail):
    one_jail.env["GOENV"] = str(one_jail.home / "goenv")
    one_jail.keys["allowed_paths_write"] = ["**", "~/"]
    one_jail.flags = ["--profile", "go"]
    one_jail.sh(f"cd {one_jail.home}; echo > other; echo > goenv")
    assert one_jail.has(one_jail.home / "other") and not one_jail.has(one_jail.home / "goenv")
