"""Clients for AWS, and their errors in our terms."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from typolith.jobs.refusals import UnavailableError

_CONFIG = Config(
    retries={"mode": "standard"},
    connect_timeout=5,
    max_pool_connections=64,
    request_checksum_calculation="when_required",
)


def connect(service: str, session: boto3.Session, endpoint: str | None = None) -> Any:
    client = session.client(service, endpoint_url=endpoint, config=_CONFIG)  # type: ignore[call-overload]
    if service != "s3":
        return client
    # Unless told, boto3 presigns with SigV2, and for the global address, which redirects.
    style: Any = "virtual" if client.meta.endpoint_url.endswith(".amazonaws.com") else "path"
    config = _CONFIG.merge(Config(signature_version="s3v4", s3={"addressing_style": style}))
    return session.client("s3", endpoint_url=endpoint, config=config)


def error_code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def answering(what: str) -> Iterator[None]:
    """Turn an error that outlasted the client's retries into UnavailableError."""
    try:
        yield
    except (ClientError, BotoCoreError, Boto3Error) as error:
        raise UnavailableError(f"{what} failed: {error}") from error
