"""The guest bundle: a private, pinned Python, and the code that it runs inside an image.

It is brought along for a build or a check and taken away afterwards, so an old image is checked by today's probes.
"""

import os
import re
import shutil
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cibake
from cibake.base.checked import making_checked
from cibake.base.files import sha256_of
from cibake.base.model import digest
from cibake.base.progress import Progress
from cibake.build.conda import linked
from cibake.host.tools import capture
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.records.lock import GUEST

_MAIN = """\
import sys

if sys.argv[1:]:
    from cibake.guest.listen import listen

    listen(sys.argv[1])
else:
    from cibake.guest.serve import serve

    serve()
"""
_UNUSED_PACKAGES = re.compile(r"tk|ncurses|readline|libsqlite|icu|libstdcxx.*|libgomp|ld_impl.*|tzdata|xorg-.*|pip")
_UNUSED_LIBRARY = re.compile(r"(test|idlelib|tkinter|turtledemo|ensurepip|lib2to3|pydoc_data|venv|config-.*)")
_UNUSED_MODULES = re.compile(r"_?(test|xx|tkinter|sqlite3|curses|readline|ctypes_test|msi).*")
_WINDOWS_DLLS = re.compile(r"(ffi-\d+|libbz2|liblzma|libcrypto-.*|libssl-.*|libexpat|zlib)\.dll")


@dataclass(frozen=True)
class Bundle:
    folder: Path
    windows: bool

    def python(self, place: str) -> str:
        """The interpreter, once the bundle is at `place` in the guest."""
        return f"{place}\\python\\python.exe" if self.windows else f"{place}/python/bin/python3"

    def command(self, place: str) -> list[str]:
        """What starts `cibake.guest.serve`, or with a socket's path added, `cibake.guest.listen`."""
        return [self.python(place), "-I", "-B", f"{place}\\code" if self.windows else f"{place}/code"]


def planned_bundle(project: Project, plan: Plan) -> Bundle:
    """The one that `guest_bundle` makes or checks."""
    python, code = _python_entry(project, plan), {name: sha256_of(path) for name, path in _code().items()}
    return Bundle(python.with_name(digest([python.name, _MAIN, code])[:20]), plan.windows)


def _python_entry(project: Project, plan: Plan) -> Path:
    return project.cache / "guest" / f"python-{digest([4, [each.sha256 for each in plan.lock.group(GUEST)]])[:20]}"


def guest_bundle(project: Project, plan: Plan, progress: Progress, *, offline: bool = False) -> Bundle:
    bundle, python = planned_bundle(project, plan), _python_entry(project, plan)
    with making_checked(bundle.folder, progress) as partial:
        if partial:
            _have_python(project, plan, python, progress, offline)
            shutil.copytree(python, partial / "python", symlinks=True, copy_function=os.link)
            for name, path in _code().items():
                (partial / "code" / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, partial / "code" / name)
            (partial / "code" / "__main__.py").write_text(_MAIN)
            (partial / "code" / "cibake" / "__init__.py").touch()
            if not plan.windows:
                _compile(partial)
            _open_to_all(partial)
    return bundle


def _compile(bundle: Path) -> None:
    """Each step is a new process, and cannot write bytecode."""
    options = ["-I", "-B", "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", f"-s{bundle}"]
    with suppress(OSError):  # it may be for another processor
        capture([bundle / "python/bin/python3", *options, bundle / "code"])


def _code() -> dict[str, Path]:
    package = Path(cibake.__file__).parent
    paths = [*(package / "guest").rglob("*"), *(package / "loader").rglob("*")]
    wanted = (path for path in paths if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(package.parent).as_posix(): path for path in wanted}


def _open_to_all(folder: Path) -> None:
    """The job's user reads the bundle, whatever this user's umask is."""
    for path in [folder, *folder.rglob("*")]:
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path.stat().st_mode & 0o100 else 0o644)


def _have_python(project: Project, plan: Plan, python: Path, progress: Progress, offline: bool) -> None:
    from cibake.downloads.fetch import fetch  # every target imports this module, and most commands download nothing

    with making_checked(python, progress) as partial:
        if partial:
            used = [package for package in plan.lock.group(GUEST) if not _UNUSED_PACKAGES.fullmatch(package.name)]
            options = {"name": plan.recipe.name, "target": plan.recipe.target}
            files = fetch(project, plan.spec, used, progress, offline=offline, **options)
            place = "C:\\cibake-guest" if plan.windows else "/cibake-guest"
            with linked(project.cache, used, files, place, plan.windows) as prefix:
                (_trim_for_windows if plan.windows else _trim_for_linux)(prefix, partial)
            _open_to_all(partial)  # now, since a bundle shares these files and their modes


def _trim_for_linux(prefix: Path, out: Path) -> None:
    def unused(folder: str, names: list[str]) -> list[str]:
        pattern = _UNUSED_MODULES if folder.endswith("lib-dynload") else _UNUSED_LIBRARY
        return [name for name in names if pattern.fullmatch(name) or re.search(r"\.a$|^libpython|^lib.*san\.", name)]

    shutil.copytree(prefix / "lib", out / "lib", symlinks=True, ignore=unused)
    (out / "bin").mkdir()
    shutil.copy2(prefix / "bin" / "python3", out / "bin" / "python3")


def _trim_for_windows(prefix: Path, out: Path) -> None:
    """Few files, since each is a round trip to upload: the standard library goes into one zip."""
    (out / "DLLs").mkdir(parents=True)
    for path in [prefix / "python.exe", *prefix.glob("*.dll")]:
        if re.fullmatch(r"python.*|vcruntime140(_1)?\.dll|ucrtbase\.dll|zlib\.dll", path.name):
            shutil.copy2(path, out)
    modules = [path for path in prefix.glob("DLLs/*.pyd") if not _UNUSED_MODULES.fullmatch(path.name)]
    for path in [*modules, *(path for path in prefix.glob("Library/bin/*") if _WINDOWS_DLLS.fullmatch(path.name))]:
        shutil.copy2(path, out / "DLLs")
    stem = max(path.stem for path in prefix.glob("python3*.dll"))
    with zipfile.ZipFile(out / f"{stem}.zip", "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for source in sorted((prefix / "Lib").rglob("*.py")):
            name = source.relative_to(prefix / "Lib")
            if not _UNUSED_LIBRARY.fullmatch(name.parts[0]):
                compiled = source.parent / "__pycache__" / f"{source.stem}.cpython-{stem.removeprefix('python')}.pyc"
                archive.write(*((compiled, name.with_suffix(".pyc")) if compiled.is_file() else (source, name)))
    (out / f"{stem}._pth").write_text(f"{stem}.zip\nDLLs\n")
