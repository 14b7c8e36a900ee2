"""Answers for the Windows programs that Wine lacks, or whose stand-ins report success without doing anything."""

import json
import os
import shlex
import socketserver
import struct
import subprocess
import tarfile
import threading
import traceback
import uuid
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree

from support import pwsh

PROGRAMS = (
    *(f"windows/system32/{name}.exe" for name in ("icacls", "sc", "schtasks", "shutdown", "tar")),
    "windows/system32/WindowsPowerShell/v1.0/powershell.exe",
    "Program Files/Amazon/EC2Launch/EC2Launch.exe",
)
_RUN = """
. $env:CMDLETS
. $env:ACCESS_CMDLETS
$named = ConvertFrom-Json -AsHashtable $env:SCRIPT_ARGUMENTS
& $env:SCRIPT @named
"""
_account = threading.local()  # `name` is SYSTEM in a thread that acts for one of its tasks
SYSPREP_ERRORS = "C:/windows/system32/Sysprep/Panther/setuperr.log"


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        request = b""
        while not request.endswith(b"\0\n") and (line := self.rfile.readline()):
            request += line
        words = request.decode().split("\0")[:-1]
        _account.name = words.pop(0) if words[0] == "SYSTEM" else None
        program, *arguments = words
        name, log = PureWindowsPath(program).stem.lower(), self.server.programs.machine.log
        log.append(" ".join([name, *arguments]))
        try:
            answer = getattr(self.server.programs, name)
            code, output = answer(*([self.rfile] if name == "tar" else []), *arguments) or (0, "")
        except Exception:
            code, output = 1, traceback.format_exc()
            log.append(output)
        self.wfile.write(struct.pack("<i", code) + output.encode())


class Programs:
    """Each program is a method, which returns its exit code and output, or nothing if all went well."""

    def __init__(self, machine):
        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler)
        self._server.daemon_threads, self._server.programs = True, self
        self.machine, self.port = machine, self._server.server_address[1]
        self.state = machine.disk / "cmdlets.json"
        self.sysprep_error = None
        self.ran_as = []  # the account of each task that schtasks started
        self._tasks, self._scripts, self._started = {}, [], len(self._model("started"))

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
        for process in self._scripts:
            process.kill()

    def run_script(self, path, **named):
        env = {
            "PATH": os.defpath,
            "HOME": str(self.machine.folder),
            "DRIVE_C": str(self.machine.disk / "drive_c"),
            "PROGRAMS_PORT": str(self.port),
            "ACCESS_STATE": str(self.machine.access),
            "CMDLET_STATE": str(self.state),
            "CMDLETS": str(pwsh.CMDLETS),
            "ACCESS_CMDLETS": str(Path(__file__).with_name("access.ps1")),
            "SECURITY_GROUPS": "\n".join(self.machine.groups),
            "SCRIPT": str(path),
            "SCRIPT_ARGUMENTS": json.dumps(named),
            **pwsh.ENV,
            "RUNS_AS": getattr(_account, "name", None) or "",
            "NO_COLOR": "1",
        }
        argv = [pwsh.find_pwsh(), "-NoProfile", "-NonInteractive", "-Command", _RUN]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(argv, env=env, cwd=self.machine.folder, text=True, **streams) as process:
            self._scripts.append(process)
            output = process.communicate()[0]
        self.machine.log.append(f"{path.name} exited with {process.returncode}: {output}")
        self.machine.open_ports()
        started, self._started = self._model("started")[self._started :], len(self._model("started"))
        for name in started:
            self._start_registered(self._model("tasks")[name])
        return process.returncode, output

    def powershell(self, *arguments):
        if "-Command" in arguments:
            command, path = arguments[-2:]
            (script := self.machine.folder / f"{uuid.uuid4()}.ps1").write_text(
                f"param($Path)\n$env:PATH = $Path\n{command}"
            )
            return self.run_script(script, Path=path)
        script, *rest = arguments[arguments.index("-File") + 1 :]
        named = {name.removeprefix("-"): value for name, value in zip(rest[::2], rest[1::2], strict=True)}
        return self.run_script(self.machine.path(script), **named)

    def _model(self, part):
        """What the models of PowerShell's cmdlets have recorded."""
        recorded = json.loads(self.state.read_text()) if self.state.exists() else {}
        return recorded.get(part, [] if part == "started" else {})

    def _start_registered(self, task):
        action = task["Actions"][0]
        if not PureWindowsPath(action["Execute"]).is_absolute():  # Windows would take the first on PATH
            raise ValueError(f"the task {task['TaskName']} starts a bare {action['Execute']}")
        if PureWindowsPath(action["Execute"]).name == "powershell.exe":
            words = [word.strip('"') for word in shlex.split(action["Arguments"], posix=False)]
            threading.Thread(target=self._script_task, args=(task["Principal"]["UserId"], words), daemon=True).start()
        else:
            self._start(task["Principal"]["UserId"], action["Execute"], action.get("Arguments") or "")

    def _script_task(self, user, words):
        _account.name = user
        self.powershell(*words)

    def start_boot_tasks(self):
        for task in self._model("tasks").values():
            if "AtStartup" in task.get("Triggers", []):
                self._start_registered(task)

    def start_timed_tasks(self, now):
        """Start the tasks that are due at that time, which only a test lets come."""
        for task in self._model("tasks").values():
            for trigger in (each for each in task.get("Triggers", []) if each != "AtStartup"):
                if trigger["At"] == now or (trigger["Repeats"] and trigger["At"] < now):
                    self._start_registered(task)

    def _start(self, user, program, arguments):
        self.ran_as.append(user := "SYSTEM" if user == "S-1-5-18" else user)
        process = self.machine.start(f'"{program}" {arguments}', user)
        threading.Thread(target=lambda: self.machine.log.append(str(process.communicate())), daemon=True).start()

    def schtasks(self, verb, flag, name, *rest):
        assert flag == "/TN"
        if verb == "/Create":
            assert rest[0] == "/XML"
            task = ElementTree.fromstring(self.machine.path(rest[1]).read_bytes())
            self._tasks[name] = [task.findtext(f".//{{*}}{part}") for part in ("UserId", "Command", "Arguments")]
            if self._tasks[name][0] not in ("S-1-5-18", "Administrator"):  # another account's needs its password
                return 1, "ERROR: Access is denied."
        elif verb == "/Run":
            self._start(*self._tasks[name])
        elif verb == "/Delete":
            self._tasks.pop(name, None)
        return None

    def tar(self, stream, *arguments):
        if arguments[:3] == ("-xzf", "-", "-C"):
            with tarfile.open(fileobj=stream, mode="r|gz") as archive:
                archive.extractall(self.machine.path(arguments[3]))
            stream.read()
            return None
        stream.read()
        *words, folder = arguments
        done = subprocess.run(["tar", *words], cwd=self.machine.path(folder), input="", capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def icacls(self, path, *arguments):
        """Wine keeps no ACL, so there is only the path to check."""
        return None if self.machine.path(path).exists() else (2, "The system cannot find the file specified.")

    def sc(self, verb, name):
        assert verb == "delete"
        (self.machine.access / f"service.{name}").unlink()

    def shutdown(self, *arguments):
        delay = int(arguments[arguments.index("/t") + 1]) if "/t" in arguments else 0
        threading.Timer(delay, self.machine.power, ["restart" if "/r" in arguments else "off"]).start()

    def _write(self, name, text):
        (path := self.machine.path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def set_image_state(self, state):
        key = r"HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion\Setup\State"
        self.machine.start(f"reg add {key} /v ImageState /d {state} /f").communicate()

    def ec2launch(self, verb, *options):
        if verb == "status":
            return None if self.machine.launch_done.wait(120 if "--block" in options else 0) else (2, "running")
        assert verb in ("sysprep", "reset")
        if verb == "sysprep" and _account.name == "SYSTEM":
            return 1, "Microsoft does not support Sysprep under the SYSTEM account"
        self._write("C:/ProgramData/Amazon/EC2Launch/log/agent.log", f"Info: Running {verb}")
        self.machine.path("C:/ProgramData/Amazon/EC2Launch/state/.run-once").unlink()
        if verb == "sysprep" and self.sysprep_error:  # the exit code does not tell
            self._write(SYSPREP_ERRORS, f"Error SYSPRP {self.sysprep_error}\nError SYSPRP WinMain:Hit failure")
            return None
        if verb == "sysprep":
            self._write(SYSPREP_ERRORS, "Error SYSPRP BCD: an error that does not stop it")
            self.set_image_state("IMAGE_STATE_GENERALIZE_RESEAL_TO_OOBE")
        if "--shutdown" in options:
            self.shutdown("/s", "/t", "1")
        return None
