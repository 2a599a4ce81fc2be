"""One pandoc process for many conversions, and a memory of their results."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
from pathlib import Path

from nbpress._base.files import digest, encode, make_private_folder, write_atomically

_SERVER = Path(__file__).with_name("convert.lua")


class PandocFailed(Exception):
    pass


class Pandoc:
    def __init__(self) -> None:
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self.version = ""
        if self.convert("*a*", "markdown", "rst").strip() != "*a*":
            raise PandocFailed("this pandoc cannot convert from Lua")

    def convert(self, text: str, source_format: str, target_format: str) -> str:
        # The command line expands tabs before it parses; the Lua interface does not.
        data = encode(
            text if source_format == "json" else text.replace("\r", "").expandtabs(4) + "\n\n"
        )
        try:
            process = self._process()
            assert process.stdin and process.stdout
            process.stdin.write(f"{source_format} {target_format} {len(data)}\n".encode() + data)
            process.stdin.flush()
            status, size = process.stdout.readline().split()
            result = process.stdout.read(int(size)).decode()
        except (OSError, ValueError):
            self.close()
            raise PandocFailed("this pandoc cannot be kept running") from None
        if status != b"ok":
            raise PandocFailed(result)
        return result

    def close(self) -> None:
        if process := self._processes.pop(os.getpid(), None):
            process.kill()
            with contextlib.suppress(OSError), process:
                pass

    def _process(self) -> subprocess.Popen[bytes]:
        # A forked reader must not talk over its parent's pipes. Its pandoc ends when it does.
        if os.getpid() not in self._processes:
            process = self._processes[os.getpid()] = subprocess.Popen(
                ["pandoc", "--from=markdown", "--to=plain", f"--lua-filter={_SERVER}", os.devnull],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            assert process.stdout
            self.version = process.stdout.readline().decode().strip()
        return self._processes[os.getpid()]


class Conversions:
    """One page's conversions. Only those used last time are kept, which bounds the file."""

    def __init__(self, pandoc: Pandoc, cache_folder: Path, docname: str) -> None:
        self._pandoc, self._cache_folder = pandoc, cache_folder
        self._path = cache_folder / "markdown" / f"{digest(docname)}.json"
        self._used: dict[str, str] = {}
        self._known: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError):
            checksum, _, content = self._path.read_bytes().partition(b"\n")
            if checksum.decode() == digest(content):
                self._known = json.loads(content)

    def convert(self, text: str, source_format: str, target_format: str) -> str:
        key = digest(f"{self._pandoc.version} {source_format} {target_format}\n{text}")
        if key not in self._known:
            self._known[key] = self._pandoc.convert(text, source_format, target_format)
        self._used[key] = self._known[key]
        return self._used[key]

    def save(self) -> None:
        content = json.dumps(self._used).encode()
        with contextlib.suppress(OSError):  # A full disk costs only speed.
            make_private_folder(self._cache_folder)
            write_atomically(self._path, digest(content).encode() + b"\n" + content)
