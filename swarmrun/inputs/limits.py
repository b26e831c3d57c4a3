"""The limits on what an input may hold. docs/limits.md states them."""

from swarmrun.errors import InputError

MAX_ROW_CHARS = 32 * 2**20
MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_COLUMNS = 20_000
MAX_REPOSITORY_FILES = MAX_ARCHIVE_FILES = 500_000
# The decompressor holds a window of the content in memory. This is 128 MiB, the most that `zstd -22` needs.
MAX_ZSTD_WINDOW_LOG = 27
# Real data compresses to about a tenth. A file that compresses far better is accepted only if it is small.
_FREE_UNPACKED_BYTES, MAX_RATIO = 256 * 2**20, 200


class UnpacksTooFar(InputError):
    """A file is over the limit on its unpacked size, and need not be damaged."""


def check_unpacked(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(_FREE_UNPACKED_BYTES, MAX_RATIO * packed):
        raise UnpacksTooFar(
            f"{name} unpacks to over {_FREE_UNPACKED_BYTES // 2**20} MiB and over {MAX_RATIO} times "
            "its size; if that is right, give it unpacked or in parts"
        )
