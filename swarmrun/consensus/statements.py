"""PBFT's signed statements, and the certificate that a quorum of commits makes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct
from msgspec.structs import replace

Kind = Literal["pre-prepare", "prepare", "dissent", "commit", "view-change"]


class Statement(Struct, frozen=True, gc=False):
    kind: Kind
    view: int
    replica: int
    digest: str = ""
    # Both in hexadecimal, and empty where signatures are off.
    key: str = ""
    signature: str = ""

    def signed_bytes(self, subject: str) -> bytes:
        """The subject names the run and the task, so that a statement is of no use for another."""
        return msgspec.json.encode(
            ["swarmrun/pbft", subject, self.kind, self.view, self.replica, self.digest]
        )


class Signer:
    """A replica's key. The private half never leaves the process that made it."""

    def __init__(self) -> None:
        self._private = Ed25519PrivateKey.generate()
        self.key = self._private.public_key().public_bytes_raw().hex()

    def sign(self, statement: Statement, subject: str) -> Statement:
        signature = self._private.sign(statement.signed_bytes(subject))
        return replace(statement, key=self.key, signature=signature.hex())


# An agent that hosts several replicas would check each statement once for each.
@lru_cache(maxsize=8192)
def is_signed(statement: Statement, subject: str) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(statement.key))
        key.verify(bytes.fromhex(statement.signature), statement.signed_bytes(subject))
    except (InvalidSignature, ValueError):
        return False
    return True


def certificate_fault(
    commits: Sequence[Statement], digest: str, quorum: int, genuine: Callable[[Statement], bool]
) -> str | None:
    """Why these commits do not prove that the digest was decided, if they do not."""
    if (signers := len({each.replica for each in commits})) < quorum:
        return f"it has the commits of {signers} replicas, and needs {quorum}"
    for each in commits:
        if (each.kind, each.view, each.digest) != ("commit", commits[0].view, digest):
            return f"replica {each.replica} did not commit to this result"
        if not genuine(each):
            return f"the signature of replica {each.replica} is not valid"
    return None
