"""The exceptions of the public API."""

from vqa_rmu.redaction import redact_text


class VqaError(Exception):
    """The base class of this package's exceptions. URL credentials in messages are redacted."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(redact_text(arg) if isinstance(arg, str) else arg for arg in args))


class UsageError(VqaError):
    """An option has an invalid value, or two options conflict."""


class VideoError(VqaError):
    """A video cannot be read or scored."""


class DataError(VqaError):
    """Labels, a feature table, traces or saved results cannot be used."""


class ModelError(VqaError):
    """A model cannot be found, read, or applied to this input."""


class OutputError(VqaError):
    """A result cannot be written."""
