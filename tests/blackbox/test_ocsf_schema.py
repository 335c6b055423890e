"""The OCSF export, against the published schema."""

import functools
import json
import os
from pathlib import Path

import pytest
from test_reports import EVERY_KIND, hostile_report, show
from test_reports_network import EVERYTHING, IDENTITY


@pytest.fixture
def faults(monkeypatch):
    """Gives what the schema of its class, version and profiles has against an event."""
    tools = Path(os.environ.get("ASB_TOOLS", "/nonexistent/bin"))
    monkeypatch.syspath_prepend(tools.parent / "python-libraries")
    ocsf = pytest.importorskip("ocsf_json_schema", reason="scripts/install-checkers gets it")
    jsonschema = pytest.importorskip("jsonschema")

    @functools.cache
    def schemas(version):
        return ocsf.OcsfJsonSchemaEmbedded(ocsf.get_ocsf_schema(version=version))

    @functools.cache
    def validator(version, number, *profiles):
        name = schemas(version).lookup_class_name_from_uid(class_uid=number)
        schema = schemas(version).get_class_schema(class_name=name, profiles=list(profiles))
        return jsonschema.Draft202012Validator(schema)

    def find(event):
        about = event["metadata"]
        judge = validator(about["version"], event["class_uid"], *about.get("profiles", []))
        return [f"{error.json_path}: {error.message[:200]}" for error in judge.iter_errors(event)]

    return find


def test_every_kind_of_event_is_valid(scene, faults):
    text = show(scene, EVERY_KIND, "--format", "ocsf") + hostile_report(scene, "ocsf")
    text += show(scene, EVERYTHING, "--format", "ocsf", identity=IDENTITY)
    events = [json.loads(line) for line in text.splitlines()]
    assert len({event["class_uid"] for event in events}) >= 9
    assert [(e["type_uid"], fault) for e in events for fault in faults(e)] == []
    assert faults(events[0] | {"severity_id": 77}) and faults(events[0] | {"novel": 1})
