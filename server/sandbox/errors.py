"""The error for a host on which the sandbox cannot run."""

from cogmatch.protocol.errors import InvalidInputError


class SandboxUnavailableError(InvalidInputError):
    """The host is at fault, never the bot."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the sandbox cannot run: {cause}")
        self.cause = cause


class SandboxSetupError(SandboxUnavailableError):
    """bubblewrap could not create the namespaces or the mounts."""
