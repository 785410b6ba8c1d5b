"""A queue on SQS."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from typolith.jobs.aws import answering, error_code
from typolith.jobs.queues import Message

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

_NO_LONGER_OURS = {
    "AWS.SimpleQueueService.MessageNotInflight",
    "InvalidParameterValue",
    "ReceiptHandleIsInvalid",
}


class SqsQueue:
    def __init__(self, client: "SQSClient", name: str) -> None:
        self._sqs, self._name = client, name

    @cached_property
    def _url(self) -> str:
        return self._sqs.get_queue_url(QueueName=self._name)["QueueUrl"]

    def send(self, body: str) -> None:
        with answering(f"SQS queue {self._name}"):
            self._sqs.send_message(QueueUrl=self._url, MessageBody=body)

    def receive(self, wait: int, hide: int) -> Message | None:
        with answering(f"SQS queue {self._name}"):
            answer = self._sqs.receive_message(
                QueueUrl=self._url, WaitTimeSeconds=wait, VisibilityTimeout=hide
            )
        messages = answer.get("Messages")
        return Message(messages[0]["Body"], messages[0]["ReceiptHandle"]) if messages else None

    def hide(self, message: Message, seconds: int) -> None:
        with self._holding(message) as place:
            self._sqs.change_message_visibility(**place, VisibilityTimeout=seconds)

    def delete(self, message: Message) -> None:
        with self._holding(message) as place:
            self._sqs.delete_message(**place)

    def depth(self) -> int:
        names: Any = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
        with answering(f"SQS queue {self._name}"):
            counts = self._sqs.get_queue_attributes(QueueUrl=self._url, AttributeNames=names)["Attributes"]
        return sum(int(counts[name]) for name in names)

    @contextmanager
    def _holding(self, message: Message) -> Iterator[dict[str, Any]]:
        with answering(f"SQS queue {self._name}"):
            try:
                yield {"QueueUrl": self._url, "ReceiptHandle": message.receipt}
            except ClientError as error:
                if error_code(error) not in _NO_LONGER_OURS:
                    raise
