"""One running QEMU and its serial console."""

import itertools
import os
import re
import shlex
import subprocess
import threading
import time
from pathlib import Path
from typing import Self

from .assets import TARGET, fetched
from .commands import run

LOGS = TARGET / "test-logs"
# Seconds. A busy machine can be ten times slower than an idle one.
PATIENCE = 300.0
LIFETIME = 1800

_launches = itertools.count()


class ConsoleError(AssertionError):
    """The guest did not print what it should have."""


def load(path: Path, address: int) -> list[str]:
    """QEMU's arguments to put a file into memory as it is."""
    return ["-device", f"loader,file={path},addr={address:#x},force-raw=on"]


def poke(address: int, word: int) -> list[str]:
    """QEMU's arguments to put a 32-bit word into memory."""
    return ["-device", f"loader,addr={address:#x},data={word:#x},data-len=4"]


def program(arch: str, backports: bool = False) -> str:
    """The emulator for `aarch64` or `arm`: the system's, or the newer one of Debian 13."""
    name = f"qemu-system-{arch}"
    return str(fetched(f"qemu-trixie/{name}")) if backports else name


def single_step(backports: bool = False) -> list[str]:
    """QEMU's arguments to translate one instruction at a time, which version 8.1 renamed."""
    is_new = "one-insn-per-tb" in run(program("aarch64", backports), "-help").stdout
    return ["-accel", "tcg,thread=single,one-insn-per-tb=on"] if is_new else ["-singlestep"]


class Qemu:
    """Use it in a `with` block. All that the guest prints is kept in target/test-logs/.

    `serial` says which of the machine's UARTs is the console. A guest's reset ends QEMU,
    unless `reboot` is set.
    """

    def __init__(
        self,
        *arguments: object,
        arch: str = "aarch64",
        backports: bool = False,
        serial: int = 0,
        reboot: bool = False,
    ) -> None:
        command = ["timeout", "--foreground", "--kill-after=5", str(LIFETIME)]
        command += [program(arch, backports), "-nic", "none", "-display", "none"]
        command += ["-monitor", "none", *["-serial", "null"] * serial, "-serial", "stdio"]
        command += [] if reboot else ["-no-reboot"]
        command += [str(argument) for argument in arguments]

        test = os.environ.get("PYTEST_CURRENT_TEST", "qemu").split("/")[-1].split(" (")[0]
        LOGS.mkdir(parents=True, exist_ok=True)
        self.log = LOGS / (re.sub(r"\W+", "-", f"{test[:150]}-{next(_launches)}") + ".log")
        self.log.write_text(shlex.join(command) + "\n")

        self.output = ""
        """Everything printed so far, without carriage returns."""
        self._consumed = 0
        self.ended = False
        self._changed = threading.Condition()
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, "QEMU_AUDIO_DRV": "none"},
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        assert self._process.stdout
        received = bytearray()
        with self.log.open("ab", buffering=0) as log:
            while chunk := os.read(self._process.stdout.fileno(), 1 << 16):
                log.write(chunk)
                received += chunk.replace(b"\r", b"")
                with self._changed:
                    self.output = received.decode(errors="replace")
                    self._changed.notify_all()
                # QEMU writes a byte at a time, and each wake-up searches the output again.
                time.sleep(0.005)
        with self._changed:
            self.ended = True
            self._changed.notify_all()

    def _failure(self, what: str) -> ConsoleError:
        tail = "\n".join(self.output.splitlines()[-40:])
        return ConsoleError(f"{what}. The end of {self.log}:\n{tail}")

    def expect(self, pattern: str, timeout: float = PATIENCE) -> re.Match[str]:
        """Waits for a regular expression to match, after the previous match."""
        regex = re.compile(pattern, re.MULTILINE)
        with self._changed:
            self._changed.wait_for(
                lambda: self.ended or regex.search(self.output, self._consumed), timeout
            )
            match = regex.search(self.output, self._consumed)
        if not match:
            reason = "QEMU ended" if self.ended else f"{timeout:.0f} s passed"
            raise self._failure(f"{reason} before /{pattern}/")
        self._consumed = match.end()
        return match

    def send(self, line: str) -> None:
        """Types a line on the console."""
        assert self._process.stdin
        os.write(self._process.stdin.fileno(), line.encode() + b"\n")

    def wait(self, timeout: float = PATIENCE) -> int:
        """Waits for the guest to end QEMU, and gives the exit status."""
        self._reader.join(timeout)
        if self._reader.is_alive():
            raise self._failure(f"QEMU still runs after {timeout:.0f} s")
        return self._process.wait()

    def close(self) -> None:
        # `timeout` passes the signal on, and kills a QEMU that ignores it.
        self._process.terminate()
        self._reader.join()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
