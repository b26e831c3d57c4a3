"""Faults that the user can cure. Their messages name the cause and are shown without a traceback."""


class SwarmError(Exception):
    reason = "Error"


class ManifestError(SwarmError):
    reason = "InvalidManifest"


class InputError(SwarmError):
    reason = "InvalidInput"


class OutputError(SwarmError):
    reason = "UnusableOutput"


class DifferentRun(OutputError):
    reason = "DifferentRun"
