"""Every error that webcars raises on purpose. A message names the cause and the remedy."""

from .privacy import without_credentials
from .reasons import Reason


class WebcarsError(Exception):
    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(without_credentials(message))


class InputError(WebcarsError):
    """A file, name or setting cannot be used as given."""

    exit_code = 2


class MissingContactError(InputError):
    """The web is about to be asked for something, and nobody has said who is asking."""


class NotReadyError(WebcarsError):
    """An earlier stage has to run first."""


class WorkspaceError(WebcarsError):
    """The workspace is busy, or is not one that this version can open."""


class DamagedError(WorkspaceError):
    """A stored image is cut short, altered or gone."""


class DiskError(OSError):
    """A folder is full or read-only."""

    def __str__(self) -> str:
        return self.strerror or ""


class SourceError(WebcarsError):
    """A search service failed or refused."""


class ModelError(WebcarsError):
    """The weights or the device are not available."""


class Rejected(WebcarsError):
    """One file or URL gave no image. `reason` is the word that the manifest shows."""

    def __init__(
        self, reason: Reason, detail: str = "", *, retryable: bool = False, shorter_side: int | None = None
    ) -> None:
        super().__init__(f"{reason} ({detail})" if detail else str(reason))
        self.reason = reason
        self.retryable = retryable
        self.shorter_side = shorter_side  # of an image that is too small


class WorkerFinished(SystemExit):
    """Ends a `torchrun` process that only served rank 0. Uncaught, it keeps that process out of later stages."""
