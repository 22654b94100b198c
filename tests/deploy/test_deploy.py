"""The files under deploy/, as far as they can be checked without Kubernetes or Docker."""

import json
import re
from importlib.metadata import distribution

import pytest
import yaml
from helpers import ROOT

pytestmark = pytest.mark.services
DEPLOY = ROOT / "deploy"


def shipped(package, path):
    return distribution(package).locate_file(path).read_text()


def closed(schema):
    """Kubernetes drops unknown keys in silence; here they are errors."""
    if isinstance(schema, dict):
        schema = {key: closed(value) for key, value in schema.items()}
        if schema.pop("x-kubernetes-int-or-string", False):
            return {"type": ["integer", "string"]}
        if schema.get("type") == "object" and "properties" in schema:
            schema.setdefault("additionalProperties", False)
    return schema


def assert_parses(command):
    """The real command line accepts these words."""
    from distributed.cli import dask_scheduler, dask_worker
    from typer.main import get_command

    from jostle.pipeline.cli.commands import app

    known = {
        ("dask", "scheduler"): dask_scheduler.main,
        ("dask", "worker"): dask_worker.main,
        ("jostle", "run"): get_command(app).commands["run"],
        ("jostle", "refresh"): get_command(app).commands["refresh"],
    }
    assert known[tuple(command[:2])].make_context(command[1], command[2:]).params


def test_the_dask_job_fits_the_operators_schema():
    from jsonschema import ValidationError, validate

    job, policy = yaml.safe_load_all((DEPLOY / "daskjob.yaml").read_text())
    path = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskjob.yaml"
    (version,) = yaml.load(shipped("dask-kubernetes", path), yaml.CSafeLoader)["spec"]["versions"]
    schema = closed(version["schema"]["openAPIV3Schema"]["properties"]["spec"])
    assert job["apiVersion"] == f"kubernetes.dask.org/{version['name']}"
    validate(job["spec"], schema)
    cluster = job["spec"]["cluster"]["spec"]
    for pod in (job["spec"]["job"], cluster["worker"], cluster["scheduler"]):
        assert_parses(pod["spec"]["containers"][0]["args"])
    assert_fits_model(policy, "V1NetworkPolicy")
    assert cluster["scheduler"]["service"]["type"] == "ClusterIP"
    assert policy["spec"]["podSelector"]["matchLabels"] == {
        "dask.org/cluster-name": job["metadata"]["name"]
    }
    cluster["worker"]["replica"] = 1
    with pytest.raises(ValidationError):
        validate(job["spec"], schema)


def test_the_compose_file_fits_its_schema_and_publishes_nothing():
    from jsonschema import validate

    compose = yaml.safe_load((DEPLOY / "compose.yaml").read_text())
    path = "check_jsonschema/builtin_schemas/vendor/compose-spec.json"
    validate(compose, json.loads(shipped("check-jsonschema", path)))
    assert compose["networks"] == {"default": {"internal": True}}
    assert not any({"ports", "network_mode"} & set(each) for each in compose["services"].values())
    for name in ("scheduler", "worker"):
        assert_parses(compose["services"][name]["command"])


def test_the_timers_call_refresh():
    for name in ("crontab", "jostle-refresh.service"):
        (command,) = re.findall(
            r"^[^#].*/bin/(jostle .*)", (DEPLOY / name).read_text(), re.MULTILINE
        )
        assert_parses(command.split())
    job = yaml.safe_load((DEPLOY / "cronjob.yaml").read_text())
    assert_fits_model(job, "V1CronJob")
    assert_parses(job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["args"])


def assert_fits_model(value, kind):
    """Every key is one of the Kubernetes client's, and the required ones are there."""
    from kubernetes_asyncio.client import models

    if kind.lower().startswith("list["):
        for each in value:
            assert_fits_model(each, kind[5:-1])
    elif model := getattr(models, kind, None):
        names = {key: name for name, key in model.attribute_map.items()}
        model(**{names[key]: each for key, each in value.items()})
        for key, each in value.items():
            assert_fits_model(each, model.openapi_types[names[key]])
