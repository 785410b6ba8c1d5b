"""The papers' learners: Ryu, Truong and Kannala's for elements, and Narock et al.'s for buildings."""

from typolith.learn.learner import Fitted


def describe(fitted: Fitted) -> str:
    """What was fitted, in words."""
    return str(fitted.settings["description"])
