"""Every error that Pramana raises on purpose. The message names the cause; commands exit with `exit_code`."""


class PramanaError(Exception):
    exit_code = 1


class UsageError(PramanaError):
    """A mistaken argument or setting, or a ref that names nothing."""

    exit_code = 2


class FormatTooNewError(PramanaError):
    exit_code = 6


class DamagedError(PramanaError):
    """Stored or received bytes are not what was written."""


class ChainError(DamagedError):
    """The chain breaks at record `seq`, which is either missing or altered."""

    def __init__(self, seq: int, reason: str, *, missing: bool = False) -> None:
        super().__init__(f"record {seq} {reason}")
        self.seq = seq
        self.missing = missing


class UnavailableError(PramanaError):
    """A store or endpoint cannot be used now. Nothing was lost, and trying again may work."""


class UnrecordableError(PramanaError):
    """A value cannot be captured. The message names its type and never its content."""
