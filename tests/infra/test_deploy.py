"""Deployments that fail, with CloudFormation's answers scripted."""

import runpy
from datetime import UTC, datetime
from types import SimpleNamespace

import boto3
import pytest
from botocore.stub import Stubber

from service_kit import ROOT

STACK = "AWS::CloudFormation::Stack"
deploy = runpy.run_path(str(ROOT / "infra/deploy.py"))["deploy"]


@pytest.fixture
def formation(moto):
    with Stubber(boto3.client("cloudformation", endpoint_url=moto.url)) as stubber:
        yield stubber
        stubber.assert_no_pending_responses()


@pytest.fixture
def session(moto, formation):
    clients = {"cloudformation": formation.client, "s3": boto3.client("s3", endpoint_url=moto.url)}
    return SimpleNamespace(client=clients.get, region_name="us-east-1")


def at(minute):
    return datetime(2026, 1, 1, 0, minute, tzinfo=UTC)


def is_in(formation, *statuses):
    for status in statuses:
        stack = {"StackName": "acme", "CreationTime": at(0), "StackStatus": status}
        outputs = [{"OutputKey": "Deployment", "OutputValue": "acme"}]
        formation.add_response("describe_stacks", {"Stacks": [stack | {"Outputs": outputs}]})


def has_events(formation, stack, *events):
    listed = [
        {"StackId": stack, "StackName": stack, "EventId": str(minute), "Timestamp": at(minute)}
        | {"LogicalResourceId": name, "PhysicalResourceId": name, "ResourceType": kind}
        | {"ResourceStatus": status, "ResourceStatusReason": f"at {minute}"}
        for minute, name, kind, status in events
    ]
    formation.add_response("describe_stack_events", {"StackEvents": listed}, {"StackName": stack})


def test_a_stack_whose_creation_was_rolled_back_is_made_anew(formation, session):
    is_in(formation, "ROLLBACK_COMPLETE")
    formation.add_response("delete_stack", {}, {"StackName": "acme"})
    for _ in range(2):
        formation.add_client_error("describe_stacks", "ValidationError", "Stack with id acme does not exist")
    formation.add_response("create_stack", {})
    is_in(formation, "CREATE_COMPLETE", "CREATE_COMPLETE")
    assert deploy(session, {"Deployment": "acme"}) == {"Deployment": "acme"}


def test_a_failure_shows_this_deployments_faults_and_those_of_nested_stacks(formation, session):
    is_in(formation, "UPDATE_ROLLBACK_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")
    formation.add_response("update_stack", {})
    is_in(formation, "UPDATE_ROLLBACK_COMPLETE")
    events = [
        (9, "acme", STACK, "UPDATE_ROLLBACK_COMPLETE"),
        (8, "Workers", STACK, "UPDATE_FAILED"),
        (6, "Workers", STACK, "UPDATE_IN_PROGRESS"),
        (5, "acme", STACK, "UPDATE_IN_PROGRESS"),
        (2, "Gateway", STACK, "UPDATE_FAILED"),
    ]
    for _ in range(2):
        has_events(formation, "acme", *events)
    group = "Group", "AWS::AutoScaling::AutoScalingGroup", "UPDATE_FAILED"
    has_events(formation, "Workers", (7, *group), (1, *group))
    with pytest.raises(SystemExit) as ended:
        deploy(session, {"Deployment": "acme"})
    assert ended.value.code.splitlines()[1:] == ["Workers: at 8", "  Group: at 7"]
