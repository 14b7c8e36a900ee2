"""An SSH server on loopback that makes a Wine prefix look like Windows with OpenSSH."""

import asyncio
import os
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cibake.guest.probes.facts import Skipped
from cibake.host.tools import logged
from cibake.targets.wine.prefix import Prefix
from cibake.targets.wine.skips import skips_of
from cibake.transport.skips import Log

with warnings.catch_warnings(action="ignore"):  # it names ciphers that its own dependency has deprecated
    import asyncssh


@dataclass(frozen=True)
class Endpoint:
    port: int
    host_key: str  # public, as in known_hosts


class _DriveC(asyncssh.SFTPServer):
    """Serves C:, taking `C:/x`, `/C:/x` and `C:\\x` in any case."""

    def __init__(self, drive: Path, channel: asyncssh.SSHServerChannel[bytes]) -> None:
        super().__init__(channel, chroot=os.fsencode(drive))
        self._drive = drive

    def map_path(self, path: bytes) -> bytes:
        inside = os.path.normpath("/" + re.sub(r"(?i)^/?c:", "", os.fsdecode(path).replace("\\", "/")))
        found = self._drive
        for name in filter(None, inside.split("/")):
            if not (found / name).exists() and found.is_dir():
                name = next((other for other in os.listdir(found) if other.lower() == name.lower()), name)
            found /= name
        return os.fsencode(found)


async def _pump(source: Any, sink: Any) -> None:
    with suppress(OSError, asyncssh.Error):
        while data := await source.read(65536):
            sink.write(data)
            await sink.drain()


async def _watch(source: Any, sink: Any, log: Log) -> bool:
    """As `_pump`, but returns False as soon as Wine has skipped a program that would have changed something."""
    with suppress(OSError, asyncssh.Error):
        while data := await source.read(65536):
            log.feed(data)
            if log.fatal:
                return False
            sink.write(data)
            await sink.drain()
    return True


async def _execute(prefix: Prefix, skipped: list[Skipped] | None, session: asyncssh.SSHServerProcess[bytes]) -> None:
    argv, env = prefix.shell(session.command or "exit")
    process = await asyncio.create_subprocess_exec(
        *logged(argv),
        env=env,
        cwd=prefix.folder / "drive_c",
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        start_new_session=True,
    )

    async def feed() -> None:
        assert process.stdin
        try:
            await _pump(session.stdin, process.stdin)
        finally:
            process.stdin.close()

    feeding = asyncio.create_task(feed())
    printing = asyncio.create_task(_pump(process.stdout, session.stdout))
    log = Log([] if skipped is None else skips_of(prefix.folder))
    try:
        complete = await _watch(process.stderr, session.stderr, log)
        if skipped is not None:
            skipped += log.skipped
        if complete:
            await printing
        session.exit(await process.wait() if complete else 1)
    finally:
        feeding.cancel()
        printing.cancel()
        if process.returncode is None:
            process.kill()
        # Its children may still hold the pipes, and asyncio has no public way to close those.
        process._transport.close()  # type: ignore[attr-defined]
        await process.wait()


@contextmanager
def serving(prefix: Prefix, public_key: str, skipped: list[Skipped] | None = None) -> Iterator[Endpoint]:
    """Serve a running prefix to the holder of that one key.

    With `skipped`, that list gets what Wine only pretends to run, and a command fails once it is more than a query.
    """
    host_key = asyncssh.generate_private_key("ssh-ed25519")

    async def listen() -> asyncssh.SSHAcceptor:
        return await asyncssh.listen(
            "127.0.0.1",
            0,
            config=None,
            server_host_keys=[host_key],
            authorized_client_keys=asyncssh.import_authorized_keys(public_key),
            process_factory=partial(_execute, prefix, skipped),
            sftp_factory=partial(_DriveC, prefix.folder / "drive_c"),
            encoding=None,
            agent_forwarding=False,
            allow_pty=False,
            gss_host=None,
        )

    async def close(server: asyncssh.SSHAcceptor) -> None:
        server.close()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        if others:
            await asyncio.wait(others, timeout=5)

    loop = asyncio.new_event_loop()
    server = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield Endpoint(server.get_port(), host_key.export_public_key().decode())
    finally:
        asyncio.run_coroutine_threadsafe(close(server), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
