"""Builds small real ELF and PE files with gcc and mingw-w64."""

import struct
import subprocess
import tempfile
from pathlib import Path

MINGW = "x86_64-w64-mingw32-"


def _run(command, folder, source=None):
    done = subprocess.run(list(map(str, command)), cwd=folder, input=source, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr


def _prepare(path):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def _functions(defines, uses, entry):
    lines = [f"int {name}(void) {{ return 0; }}" for name in defines]
    lines += [f"int {name}(void);" for name in uses]
    return "\n".join([*lines, f"{entry} {{ return {' + '.join([f'{name}()' for name in uses] or '0')}; }}\n"])


def _elf(path, source, links, rpath, runpath, flags):
    path = _prepare(path)
    if rpath or runpath:
        flags = [*flags, f"-Wl,--{'enable' if runpath else 'disable'}-new-dtags,-rpath,{runpath or rpath}"]
    allow = "-Wl,--no-as-needed,--allow-shlib-undefined"
    _run(["gcc", "-fPIC", "-xc", "-", "-xnone", "-o", path, allow, *links, *flags], path.parent, source)
    return path


def shared_object(
    path, defines=(), uses=(), *, links=(), rpath=None, runpath=None, versions=None, soname=True, code="", flags=()
):
    """`versions` maps each version to the functions in it. `soname` is a name, or whether to use the file's."""
    flags = ["-shared", *flags]
    if soname:
        flags.append(f"-Wl,-soname,{Path(path).name if soname is True else soname}")
    with tempfile.NamedTemporaryFile("w", suffix=".map") as script:
        if versions:
            script.writelines(f"{v} {{ {''.join(f'{n};' for n in names)} }};\n" for v, names in versions.items())
            script.flush()
            defines = [*defines, *(name for names in versions.values() for name in names)]
            flags.append(f"-Wl,--version-script,{script.name}")
        source = code + "\n" + _functions(defines, uses, "__attribute__((used)) static int use(void)")
        return _elf(path, source, links, rpath, runpath, flags)


def program(path, uses=(), *, defines=(), links=(), rpath=None, runpath=None, code="", flags=()):
    """A program that calls `uses`, and exports `defines` to its plug-ins."""
    source = code + "\n" + _functions(defines, uses, "int main(void)")
    return _elf(path, source, links, rpath, runpath, [*flags, *(["-rdynamic"] if defines else [])])


def dll(path, exports=(), imports=None, *, delayed=None, linker=None, version=None, machine=None):
    """A DLL with no C runtime.

    An export is a line of a .def file: "name", "name @7 NONAME" or "name = other.name".
    `imports` and `delayed` map a DLL's name to names and ordinals; the DLL need not exist.
    `linker` and `version` are tuples of numbers. `machine` overwrites the header's field.
    """
    return _pe(path, ["-shared"], exports, imports or {}, delayed or {}, linker, version, machine)


def exe(path, imports=None, *, exports=(), delayed=None, linker=None):
    """A console program that exits with 0 once it has loaded, and calls none of its imports."""
    return _pe(path, [], exports, imports or {}, delayed or {}, linker, None, None)


def _pe(path, flags, exports, imports, delayed, linker, version, machine):
    path = _prepare(path)
    with tempfile.TemporaryDirectory() as folder:
        inputs, uses = [], []
        for number, (library, symbols) in enumerate(imports.items()):
            names = [f"ordinal_{number}_{s}" if isinstance(s, int) else s for s in symbols]
            lines = [f"{n} @{s} NONAME" if isinstance(s, int) else n for n, s in zip(names, symbols, strict=True)]
            Path(folder, "i.def").write_text("\n".join([f'LIBRARY "{library}"', "EXPORTS", *lines, ""]))
            _run([MINGW + "dlltool", "-d", "i.def", "-l", f"lib{number}.a"], folder)
            inputs.append(f"lib{number}.a")
            uses += names
        if exports:
            Path(folder, "e.def").write_text("\n".join(["EXPORTS", *exports, ""]))
            inputs.append("e.def")
        if version:
            numbers = ",".join(map(str, (*version, 0, 0)[:4]))
            Path(folder, "v.rc").write_text(f"1 VERSIONINFO FILEVERSION {numbers} BEGIN END\n")
            _run([MINGW + "windres", "v.rc", "v.o"], folder)
            inputs.append("v.o")
        if delayed:
            Path(folder, "d.s").write_text(_delay_table(delayed))
            inputs.append("d.s")
        source = _functions([line.split()[0] for line in exports if "=" not in line], uses, "int use(void)")
        source += f"int start(void) {{ return {int('-shared' in flags)}; }}\n"
        command = [MINGW + "gcc", "-nostdlib", "-fno-builtin", "-s", "-Wl,-e,start,--exclude-all-symbols", *flags]
        _run([*command, "-xc", "-", "-xnone", *inputs, "-o", path], folder, source)
    _patch(path, linker, machine)
    return path


def _delay_table(delayed):
    """GNU ld leaves the delay directory empty, so the table gets a section that `_patch` can point at."""
    rows, rest = [], []
    for number, (library, names) in enumerate(delayed.items()):
        rows.append(f".long 1\n.rva name{number}, slots{number}, slots{number}, thunks{number}\n.long 0, 0, 0")
        rest.append(f'name{number}: .asciz "{library}"\n.balign 8\nslots{number}: .fill {len(names) + 1}, 8, 0')
        rest += [f"thunks{number}:", *(f".rva hint_{name}\n.long 0" for name in names), ".quad 0"]
        rest += [f'.balign 2\nhint_{name}: .short 0\n.asciz "{name}"' for name in names]
    return "\n".join(['.section .delay,"dw"', *rows, ".fill 32, 1, 0", *rest, ""])


def _patch(path, linker, machine):
    data = bytearray(path.read_bytes())
    (header,) = struct.unpack_from("<I", data, 0x3C)
    if linker:
        data[header + 26 : header + 28] = bytes(linker)
    if machine:
        struct.pack_into("<H", data, header + 4, machine)
    if (section := data.find(b".delay\0", header, 0x400)) > 0:
        size, address = struct.unpack_from("<II", data, section + 8)
        struct.pack_into("<II", data, header + 24 + 112 + 8 * 13, address, size)
    path.write_bytes(data)


def overwrite(path, offset, raw):
    data = bytearray(Path(path).read_bytes())
    data[offset : offset + len(raw)] = raw
    Path(path).write_bytes(data)
    return path
