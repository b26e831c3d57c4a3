"""Takes an upload on standard input, in the monitor's pod: `python -m swarmrun.cluster.receive PATH SIZE`."""

import sys
import tempfile
from pathlib import Path

from swarmrun.inputs.uploads import file_hash


def receive(path: Path, size: int) -> None:
    """The file appears only once it is whole."""
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        with (draft := Path(scratch, "draft")).open("wb") as file:
            while size and (chunk := sys.stdin.buffer.read(min(size, 2**20))):
                size -= file.write(chunk)
        if file_hash(draft) != path.name:
            sys.exit("the upload was cut off or damaged")
        draft.replace(path)


if __name__ == "__main__":
    receive(Path(sys.argv[1]), int(sys.argv[2]))
