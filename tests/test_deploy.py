import re
from pathlib import Path

import yaml

from cli.shell import foxhunt

DEPLOY = Path(__file__).parents[1] / "deploy"
TEXT = (DEPLOY / "workflow.yaml").read_text()
SPEC = yaml.safe_load(TEXT)["spec"]


def test_the_workflow_uses_the_parameters_that_it_declares():
    """Argo's linter lets a mistyped one pass."""
    declared = {parameter["name"] for parameter in SPEC["arguments"]["parameters"]}
    assert set(re.findall(r"workflow\.parameters\.([\w-]+)", TEXT)) == declared


def test_a_study_that_is_retried_resumes():
    (study,) = (each for each in SPEC["templates"] if "retryStrategy" in each)
    assert "--resume" in study["container"]["command"]
    assert study["retryStrategy"]["retryPolicy"] == "Always"  # OnError leaves out its own exit


def test_the_workflows_account_is_bound_to_a_role_that_can_report_its_steps():
    account, role, binding = yaml.safe_load_all((DEPLOY / "rbac.yaml").read_text())
    assert SPEC["serviceAccountName"] == account["metadata"]["name"]
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": SPEC["serviceAccountName"]}]
    assert binding["roleRef"]["name"] == role["metadata"]["name"]
    assert [rule["resources"] for rule in role["rules"]] == [["workflowtaskresults"]]


def test_the_workflows_commands_have_the_options_that_it_gives_them():
    containers = [each["container"] for each in SPEC["templates"] if "container" in each]
    assert [container["command"][1] for container in containers] == ["smoke", "study"]
    for container in containers:
        _, command, *words = container["command"] + container["args"]
        known = foxhunt(command, "--help").stdout.split()
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= set(known)
