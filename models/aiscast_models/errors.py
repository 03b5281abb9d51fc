"""The one kind of error that a user is meant to read."""


class UserError(Exception):
    """A problem that the user can put right. The message is one line, and names the cause."""
