"""Create or update the stack: python infra/deploy.py PARAMETERS.json

The file holds the parameters of typolith.yaml. The account and the region are those of boto3's settings.
"""

import hashlib
import json
import re
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

INFRA = Path(__file__).parent


def deploy(session: boto3.Session, parameters: dict[str, Any]) -> dict[str, str]:
    """The stack, which takes the deployment's name, and its outputs once it stands."""
    name, formation = parameters["Deployment"], session.client("cloudformation")
    request: dict[str, Any] = {
        "StackName": name,
        "TemplateBody": _packaged(session, f"{name}-templates"),
        "Parameters": [
            {"ParameterKey": key, "ParameterValue": str(value)} for key, value in parameters.items()
        ],
        "Capabilities": ["CAPABILITY_IAM"],
    }
    try:
        (formation.update_stack if _stack(formation, name) else formation.create_stack)(**request)
    except ClientError as error:
        if "No updates are to be performed" not in str(error):
            raise
    else:
        _await(formation, name)
    return {output["OutputKey"]: output["OutputValue"] for output in _stack(formation, name)["Outputs"]}


def _packaged(session: boto3.Session, bucket: str) -> str:
    """The main template, with each nested one uploaded and named by its address."""
    s3, region = session.client("s3"), session.region_name
    place: Any = (
        {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
    )
    with suppress(s3.exceptions.BucketAlreadyOwnedByYou):
        s3.create_bucket(Bucket=bucket, **place)

    def uploaded(nested: re.Match[str]) -> str:
        text = (INFRA / nested[1]).read_bytes()
        key = f"{hashlib.sha256(text).hexdigest()[:16]}/{nested[1]}"
        s3.put_object(Bucket=bucket, Key=key, Body=text)
        return f'TemplateURL: "{s3.meta.endpoint_url}/{bucket}/{key}"'

    return re.sub(
        r"TemplateURL: ([\w-]+\.yaml)", uploaded, (INFRA / "typolith.yaml").read_text(encoding="utf-8")
    )


def _stack(formation: Any, name: str) -> dict[str, Any]:
    try:
        return dict(formation.describe_stacks(StackName=name)["Stacks"][0])
    except ClientError as error:
        if "does not exist" in str(error):
            return {}
        raise


def _await(formation: Any, name: str) -> None:
    while (status := _stack(formation, name)["StackStatus"]).endswith("IN_PROGRESS"):
        time.sleep(2)
    if status not in ("CREATE_COMPLETE", "UPDATE_COMPLETE"):
        events = formation.describe_stack_events(StackName=name)["StackEvents"]
        faults = [
            f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}"
            for event in events
            if event["ResourceStatus"].endswith("FAILED")
        ]
        sys.exit("\n".join([f"The stack ended as {status}.", *faults]))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        outputs = deploy(boto3.Session(), json.loads(Path(sys.argv[1]).read_bytes()))
    except (BotoCoreError, ClientError, OSError) as refusal:
        sys.exit(f"Error: {refusal}")
    print("\n".join(f"{key}: {value}" for key, value in outputs.items()))
