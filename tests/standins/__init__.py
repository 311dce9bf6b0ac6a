"""Strict loopback stand-ins for the providers, written from their documented rules.

They share no code with the product, so one misreading of a rule does not pass on both sides.
"""

from tests.standins.answers import Reply, ToolCall
from tests.standins.server import StandIn

__all__ = ["Reply", "StandIn", "ToolCall"]
