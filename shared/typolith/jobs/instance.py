"""A worker's EC2 instance: scale-in protection and the spot notice. Off without TYPOLITH_METADATA_URL."""

import logging
import threading
from functools import cached_property

import boto3
import httpx

from typolith.jobs.aws import answering, connect
from typolith.jobs.refusals import UnavailableError

NOTICE_SECONDS = 5
log = logging.getLogger(__name__)


class Instance:
    def __init__(self, metadata_url: str, group: str | None, session: boto3.Session | None = None) -> None:
        self._metadata = httpx.Client(base_url=metadata_url, timeout=2, trust_env=False)
        self._group = group
        self._auto_scaling = connect("autoscaling", session or boto3.Session())
        # Unknown at first: a worker that was killed may have left the instance protected.
        self._protected: bool | None = None

    def protect(self, busy: bool) -> None:
        """If this fails the work goes on: a worker that is scaled in hands its job back."""
        if self._group is None or busy == self._protected:
            return
        try:
            with answering("Auto Scaling"):
                self._auto_scaling.set_instance_protection(
                    InstanceIds=[self._id], AutoScalingGroupName=self._group, ProtectedFromScaleIn=busy
                )
            self._protected = busy
        except (UnavailableError, httpx.HTTPError) as error:
            log.warning("Scale-in protection was not changed: %s", error)

    def watch_for_interruption(self, stop: threading.Event) -> None:
        """Set `stop` when EC2 gives its two minutes' notice, against which protection does not help."""
        while not stop.is_set():
            try:
                if self._ask("spot/instance-action").is_success:
                    log.warning("The spot instance is being taken back")
                    stop.set()
            except httpx.HTTPError as error:
                log.warning("The metadata service did not answer: %s", error)
            stop.wait(NOTICE_SECONDS)

    @cached_property
    def _id(self) -> str:
        return self._ask("instance-id").raise_for_status().text

    def _ask(self, path: str) -> httpx.Response:
        token = self._metadata.put(
            "/latest/api/token", headers={"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        )
        headers = {"X-aws-ec2-metadata-token": token.raise_for_status().text}
        return self._metadata.get(f"/latest/meta-data/{path}", headers=headers)
