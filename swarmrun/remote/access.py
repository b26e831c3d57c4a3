"""Remote addresses, and the credentials that go with them."""

import os
import re

from swarmrun.spec.base import ObjectRef

BUCKET_SCHEMES = ("s3", "s3a", "gs", "az", "abfs", "abfss")


def is_bucket(location: object) -> bool:
    return isinstance(location, str) and location.startswith(tuple(f"{each}://" for each in BUCKET_SCHEMES))


def without_secrets(uri: str) -> str:
    """The address as ids, messages and the audit trail show it: with no password or signed query."""
    if "://" not in uri or is_bucket(uri):
        return uri
    return re.sub(r"(?<=//)[^/]*@|[?#].*", "", uri)


def secret_prefix(secret: ObjectRef) -> str:
    """On a cluster each Secret's keys are variables under a prefix, so that two Secrets can share a key."""
    return f"SWARMRUN_SECRET_{secret.name}_"


def secret_keys(secret: ObjectRef | None) -> dict[str, str]:
    """Empty when local, where the same names are ordinary variables."""
    if not secret:
        return {}
    prefix = secret_prefix(secret)
    return {
        name.removeprefix(prefix): value.strip()
        for name, value in os.environ.items()
        if name.startswith(prefix)
    }
