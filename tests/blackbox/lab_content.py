"""What the lab's registries and git server hold."""

import base64
import gzip
import hashlib
import io
import json
import subprocess
import tarfile
import zipfile
from pathlib import Path

GIT_LOGIN = ("x-access-token", "marmalade-on-toast")
VERSIONS = ["1.0.0", "2.0.0"]
# Each has both versions. A package's module exports its version.
NPM = {"left-pad": {}, "@acme/tool": {"left-pad": "1.0.0"}, "unlisted": {}}
PYPI = {"tiny-lib": [], "tiny-app": ["tiny-lib"], "unlisted": []}
GO_MODULE = "example.com/greeting"
CRATE = "greeting"


def tarball(files: dict[str, str]) -> bytes:
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return gzip.compress(out.getvalue(), mtime=0)


def zipped(files: dict[str, str]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return out.getvalue()


def npm_tarball(name: str, version: str) -> bytes:
    manifest = json.dumps({"name": name, "version": version, "dependencies": NPM[name]})
    code = f"module.exports = '{version}'"
    return tarball({"package/package.json": manifest, "package/index.js": code})


def npm_integrity(name: str, version: str) -> str:
    digest = hashlib.sha512(npm_tarball(name, version)).digest()
    return "sha512-" + base64.b64encode(digest).decode()


def wheel(name: str, version: str) -> bytes:
    module = name.replace("-", "_")
    about = f"{module}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {other}\n" for other in PYPI[name])
    files = {
        f"{module}.py": f"VERSION = '{version}'\n",
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{about}/RECORD": "",
    }
    return zipped(files)


def wheel_sha256(name: str, version: str) -> str:
    return hashlib.sha256(wheel(name, version)).hexdigest()


def npm_files() -> dict[str, bytes | str]:
    files: dict[str, bytes | str] = {}
    for name, dependencies in NPM.items():
        versions = {}
        for version in VERSIONS:
            path = f"npm.example.com/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
            files[path] = npm_tarball(name, version)
            dist = {"tarball": f"https://{path}", "integrity": npm_integrity(name, version)}
            versions[version] = {"name": name, "version": version, "dist": dist}
            versions[version]["dependencies"] = dependencies
        document = {"name": name, "dist-tags": {"latest": VERSIONS[-1]}, "versions": versions}
        files[f"npm.example.com/{name}/index.html"] = json.dumps(document)
    return files


def pypi_files() -> dict[str, bytes | str]:
    """As on the public index, the files are on a host of their own."""
    files: dict[str, bytes | str] = {}
    for name in PYPI:
        links = ""
        for version in VERSIONS:
            file = f"{name.replace('-', '_')}-{version}-py3-none-any.whl"
            path = f"files.example.com/packages/ab/cd/{file}"
            files[path] = wheel(name, version)
            links += f'<a href="https://{path}#sha256={wheel_sha256(name, version)}">{file}</a>\n'
        files[f"pypi.example.com/simple/{name}/index.html"] = f"<!DOCTYPE html>\n{links}"
    return files


def go_files() -> dict[str, bytes | str]:
    place, manifest = f"go.example.com/{GO_MODULE}/@v", f"module {GO_MODULE}\n"
    return {
        f"{place}/list": "v1.0.0\n",
        f"{place}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{place}/v1.0.0.mod": manifest,
        f"{place}/v1.0.0.zip": zipped({f"{GO_MODULE}@v1.0.0/go.mod": manifest}),
    }


def crate_files() -> dict[str, bytes | str]:
    manifest = f'[package]\nname = "{CRATE}"\nversion = "1.0.0"\n'
    crate = tarball({f"{CRATE}-1.0.0/Cargo.toml": manifest, f"{CRATE}-1.0.0/src/lib.rs": ""})
    entry = {"name": CRATE, "vers": "1.0.0", "deps": [], "features": {}}
    entry["cksum"] = hashlib.sha256(crate).hexdigest()
    return {
        "crates.example.com/config.json": '{"dl": "https://crates.example.com/crates"}',
        f"crates.example.com/{CRATE[:2]}/{CRATE[2:4]}/{CRATE}": json.dumps(entry),
        f"crates.example.com/crates/{CRATE}/1.0.0/download": crate,
    }


def publish(folder: Path) -> None:
    for name, content in (npm_files() | pypi_files() | go_files() | crate_files()).items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def make_repository(path: Path) -> None:
    history = "commit refs/heads/main\ncommitter Lab <lab@example.com> 0 +0000\ndata 5\nfirst\n"
    history += "M 644 inline README\ndata 6\nhello\n\n"
    subprocess.run(["git", "init", "-q", "--bare", "--template=", "-b", "main", path], check=True)
    subprocess.run(
        ["git", "-C", path, "fast-import", "--quiet"], input=history.encode(), check=True
    )
