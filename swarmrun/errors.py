"""Faults that the user can cure. Their messages name the cause and are shown without a traceback."""


class SwarmError(Exception):
    reason = "Error"


class Forbidden(SwarmError):
    """The cluster denies the user a right, so trying again is of no use."""


class ManifestError(SwarmError):
    reason = "InvalidManifest"


class InputError(SwarmError):
    reason = "InvalidInput"


class OutputError(SwarmError):
    reason = "UnusableOutput"


class DifferentRun(OutputError):
    reason = "DifferentRun"
