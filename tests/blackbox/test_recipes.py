"""Runs the policies and commands of docs/recipes.md as they are written there."""

import json
import re
import shlex
import subprocess
import sys

import pytest
import yaml
from jail import SECRET
from lab import HOST, PROXY
from lab_clients import provide, succeeds
from lab_content import GIT_LOGIN
from scene import REPOSITORY

pytest_plugins = "lab_fixtures"

SECTIONS = (REPOSITORY / "docs/recipes.md").read_text().split("\n## ")[1:]
RECIPES = {
    text.partition("\n")[0]: re.findall(r"```\w+\n(.*?)```", text, re.S) for text in SECTIONS
}
TRIED = set()
KEY = SECRET.replace(" ", "-")


def recipe(title):
    """Gives a test the recipe's command, with its policy in place."""
    TRIED.add(title)
    return pytest.mark.parametrize("command", [title], indirect=True, ids=["page"])


@pytest.fixture
def command(request, online):
    policy, text = RECIPES[request.param]
    online.put("agent.yaml", policy)
    words = shlex.join(map(str, [*online.prefix, online.program]))
    online.put(online.root / "bin/agent-sandbox", f'#!/bin/sh\nexec {words} "$@"\n').chmod(0o755)
    online.env["PATH"] += f":{online.root}/bin"
    return text


def test_every_recipe_is_tried():
    assert set(RECIPES) == TRIED
    assert all(yaml.safe_load(policy)["network"] for policy, _ in RECIPES.values())


@recipe("A model's API, with the key outside")
def test_model(online, command):
    agent = """#!/bin/sh
        echo "$API_KEY" > seen
        curl -sS -H "Authorization: Bearer $API_KEY" -d '{}' https://api.example.com/v1/messages
        curl -sS -H "Authorization: Bearer $API_KEY" -d '{}' https://api.example.com/admin >> seen
    """
    online.put("agent", agent).chmod(0o755)
    online.env["API_KEY"] = KEY
    # The refusal of the second request is a finding.
    output = online.outside(f"{command.strip()} || test $? = 123")
    [request] = online.lab.requests()
    assert request["headers"]["authorization"] == f"Bearer {KEY}"
    assert json.loads(output)["target"] == "/v1/messages"
    assert KEY not in online.text("seen")


@recipe("npm and pip from a registry")
def test_packages(online, command):
    provide(online, "node", "npm")
    online.put("package.json", "{}")
    online.outside(command)
    assert "1.0.0" in online.text("node_modules/left-pad/index.js")
    assert "2.0.0" in online.text("node_modules/@acme/tool/index.js")
    assert "1.0.0" in online.text("vendor/tiny_app.py")
    assert "2.0.0" in online.text("vendor/tiny_lib.py")


def commit(jail, remote):
    jail.outside(
        f"git init -q -b topic; git remote add origin {remote}; git commit --allow-empty -qm pushed"
    )


@recipe("git push over HTTPS")
def test_git_over_https(online, command):
    name = online.lab.repository("project.git")
    commit(online, f"https://git.example.com/{name}")
    online.env["GIT_TOKEN"] = GIT_LOGIN[1]
    online.outside(command)
    assert online.lab.last_commit(name, "topic") == "pushed"


@recipe("git push over SSH")
def test_git_over_ssh(online, command):
    name = online.lab.repository()
    commit(online, f"git@git.example.com:{name}")
    online.put(online.home / ".ssh/known_hosts", online.lab.known_hosts.read_text())
    online.env["SSH_AUTH_SOCK"] = socket = str(online.root / "agent.socket")
    online.spawn(["ssh-agent", "-D", "-a", socket]).stdout.readline()
    succeeds(
        online.finish(
            online.spawn(["ssh-add", "-"], stdin=subprocess.PIPE), online.lab.ssh_key.read_text()
        )
    )
    online.outside(command)
    assert online.lab.last_commit(name, "topic") == "pushed"


DATABASE = """
import socket
listeners = [socket.create_server(("127.0.0.1", port)) for port in (5432, 5433)]
print(flush=True)
connection, _ = listeners[0].accept()
connection.sendall(connection.recv(99).upper())
"""
MIGRATE = """#!/usr/bin/python3
import socket, sys
connection = socket.create_connection((sys.argv[2], sys.argv[4]))
connection.sendall(b"select 1;")
print(connection.recv(99).decode(), socket.socket().connect_ex(("127.0.0.1", 5433)) != 0)
"""


@recipe("A database on the host")
def test_database(online, command):
    online.put("migrate", MIGRATE).chmod(0o755)
    online.spawn([sys.executable, "-c", DATABASE]).stdout.readline()
    assert online.outside(f"{command.strip()} || test $? = 123") == "SELECT 1; True\n"


@recipe("A dev server, published")
def test_dev_server(online, command):
    online.put("index.html", "my page\n")
    online.env["PYTHONUNBUFFERED"] = "1"
    server = online.spawn(["sh", "-c", f"exec {command}"])
    assert b"Serving" in server.stdout.readline(), server.stderr.read()
    assert online.outside("curl -sS http://localhost:3000") == "my page\n"
    assert online.outside(f"curl -s http://{HOST}:3000 || echo $?") == "7\n"
    server.terminate()
    online.finish(server)


@recipe("Behind a company proxy")
def test_company_proxy(online, command):
    online.put("company-ca.crt", online.lab.company_ca.read_text())
    status, company = online.outside(command).splitlines()
    assert (json.loads(status)["peer"], company) == (PROXY, f"company, for {HOST}")
