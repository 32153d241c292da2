"""The one kind of error that is the user's to fix."""


class UserError(ValueError):
    """A mistake in data, settings or a name. The message gives the cause and the remedy."""

    def __init__(self, message: str, quoted: str = "") -> None:
        """quoted is the part of the message that repeats a file's cells, which may be users' texts."""
        super().__init__(message)
        self.message, self.quoted = message, quoted

    def hide_quoted(self) -> None:
        """From logs and tracebacks. The whole message stays, for the user's own terminal."""
        if self.quoted:
            self.args = (self.message.replace(self.quoted, "… (`shiwake check` shows it)"),)
            self.__suppress_context__ = True
