"""The one kind of error that is the user's to fix."""


class UserError(ValueError):
    """A mistake in data, settings or a name. The message gives the cause and the remedy."""
