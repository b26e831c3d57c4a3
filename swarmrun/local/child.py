"""A child process that cannot outlive the launcher, however the launcher ends."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

# The command takes the shell's place. A subshell waits on a pipe from the launcher and, when that closes,
# kills the process group, with anything that a handler has started.
_TETHER = 'exec 3<&0; (read -r _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str], log: Path) -> None:
        # In a session of its own, so that Ctrl-C reaches the launcher alone, which stops things in order.
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=environment,
                start_new_session=True,
            )
        self.stopping = False

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    def stop(self) -> None:
        self.stopping = True
        self._process.send_signal(signal.SIGTERM)

    def kill(self) -> None:
        self._process.kill()
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.wait()
