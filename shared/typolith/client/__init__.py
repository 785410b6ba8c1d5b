"""The Python client of the service."""

from typolith.client.client import Client

__all__ = ["Client"]
