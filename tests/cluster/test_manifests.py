"""config/kubernetes and the compose file, by their own tools; see `make test-manifests`."""

import json
import os
import re
import shutil
import subprocess

import pytest

from tests.cluster.kubernetes import PROGRAMS, api_server
from tests.conftest import lacking
from tests.support.daemon import BIN, ROOT, environment

MANIFESTS = ROOT / "config/kubernetes"
APPLY = ("--namespace=trial", "--warnings-as-errors", "apply", "--validate=strict")


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(f"there is no {program} (make test-manifests)", "SMALTI_REQUIRE_KUBERNETES")


def check_settings(variables, tmp_path):
    """Each is a setting, and the daemon accepts them together."""
    settings = {name: value for name, value in variables.items() if name.startswith("SMALTI_")}
    if "SMALTI_API_KEYS_FILE" in settings:
        (tmp_path / "keys").write_text("k" * 32)
        settings["SMALTI_API_KEYS_FILE"] = tmp_path / "keys"
    settings["SMALTI_DEVICES"] = "cpu"
    flags = [f"--{name[7:].lower().replace('_', '-')}={value}" for name, value in settings.items()]
    check = subprocess.run(
        [BIN / "smaltid", "--check", *flags], env=environment(), capture_output=True, check=False
    )
    assert check.returncode == 0, check.stderr


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    require(*PROGRAMS)
    with api_server(tmp_path_factory.mktemp("kubernetes")) as run:
        run("create", "namespace", "trial")
        run("label", "namespace", "trial", "pod-security.kubernetes.io/warn=restricted")
        yield run


def test_kubernetes_accepts_the_manifests_and_they_fit_together(kubectl, cpu, tmp_path):
    applied = kubectl(*APPLY, "--kustomize", MANIFESTS, "--output=json")
    assert (applied.returncode, applied.stderr) == (0, "")
    specs = {item["kind"]: item["spec"] for item in json.loads(applied.stdout)["items"]}
    pod, scaler = specs["Deployment"]["template"], specs["HorizontalPodAutoscaler"]
    (container,) = pod["spec"]["containers"]
    assert specs["Service"]["selector"] == pod["metadata"]["labels"]
    assert specs["PodDisruptionBudget"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert specs["Service"]["ports"][0]["targetPort"] == container["ports"][0]["name"]
    target = scaler["scaleTargetRef"]
    assert kubectl("--namespace=trial", "get", target["kind"], target["name"]).returncode == 0
    assert scaler["metrics"][0]["pods"]["metric"]["name"].removeprefix("smalti_") in cpu.metrics()
    assert container["resources"]["limits"]["nvidia.com/gpu"] == "1"
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert cpu.get(container[probe]["httpGet"]["path"]).status == 200
    supplied = {"SMALTI_THREADS": "8", "SMALTI_DATABASE": "postgresql://127.0.0.1/smalti"}
    variables = {each["name"]: each.get("value") for each in container["env"]}
    check_settings({name: value or supplied[name] for name, value in variables.items()}, tmp_path)


def test_kubernetes_accepts_the_lines_for_other_nodes(kubectl):
    chosen = re.sub(r"(?m)^( +)# (\w+: )", r"\1\2", (MANIFESTS / "deployment.yaml").read_text())
    applied = kubectl(*APPLY, "--dry-run=server", "--filename=-", "--output=json", text=chosen)
    assert (applied.returncode, applied.stderr) == (0, "")
    pod = json.loads(applied.stdout)["spec"]["template"]["spec"]
    assert pod["runtimeClassName"] == "nvidia"
    assert pod["securityContext"]["supplementalGroups"] == [44]


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [("livenessProbe", "lifeProbe", "unknown field"), ("[ALL]", "[]", "PodSecurity")],
)
def test_kubernetes_would_notice_a_mistake(kubectl, right, wrong, complaint):
    spoilt = (MANIFESTS / "deployment.yaml").read_text().replace(right, wrong)
    applied = kubectl(*APPLY, "--dry-run=server", "--filename=-", text=spoilt)
    assert applied.returncode != 0 and complaint in applied.stderr


@pytest.mark.parametrize("profile", ["cuda", "cpu"])
def test_compose_accepts_its_file(profile, tmp_path):
    require("docker-compose")
    file = ROOT / "docker/compose.cluster.yaml"
    read = subprocess.run(
        ["docker-compose", f"--file={file}", f"--profile={profile}", "config", "--format=json"],
        env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), "POSTGRES_PASSWORD": "secret"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (read.returncode, read.stderr) == (0, "")
    services = json.loads(read.stdout)["services"]
    assert set(services) == {"postgres", "haproxy", profile}
    name = services["haproxy"]["environment"]["REPLICA_NAME"].partition(":")[0]
    assert services[profile]["networks"]["default"]["aliases"] == [name]
    assert os.path.samefile(
        services["haproxy"]["volumes"][0]["source"], ROOT / "config/haproxy.cfg"
    )
    check_settings(services[profile]["environment"], tmp_path)
