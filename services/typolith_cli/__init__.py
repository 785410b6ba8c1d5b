"""The `typolith` command."""
