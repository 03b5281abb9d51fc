"""The one kind of error that a user is meant to read."""

from aiscast_models.errors import UserError

__all__ = ["UserError"]
