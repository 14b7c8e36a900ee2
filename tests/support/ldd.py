"""Compares an audit with what `ldd -r` said of the same files, wherever the two were run."""

import os
import re
import subprocess
from dataclasses import dataclass, field

# Run as `sh -c SCRIPT sh FILE...`, here or in an image, and give the output to `parse`.
SCRIPT = 'for file; do echo "== $file"; ldd -r "$file" 2>&1; done; true'
FAULTS = {"missing-library", "missing-symbol", "missing-version", "malformed", "architecture"}
ABOUT_THE_FILE = ("judged-in-host", "other-architecture", "other-system", "musl", "optional", "link-time")
ABOUT_A_LIBRARY = ("driver", "host-library", "other-wheel", "preloaded")


@dataclass
class Complaints:
    libraries: set[str] = field(default_factory=set)
    versions: set[str] = field(default_factory=set)
    symbols: set[str] = field(default_factory=set)

    def __bool__(self):
        return bool(self.libraries or self.versions or self.symbols)


@dataclass
class Comparison:
    agreed: list[str] = field(default_factory=list)
    explained: dict[str, str] = field(default_factory=dict)  # Each file, with why the two differ.
    unexplained: dict[str, str] = field(default_factory=dict)


def run(files, **environment):
    command = ["sh", "-c", SCRIPT, "sh", *map(str, files)]
    return parse(subprocess.run(command, capture_output=True, text=True, env={**os.environ, **environment}).stdout)


def parse(output):
    said = {}
    for block in re.split(r"^== ", output, flags=re.M)[1:]:
        file, _, text = block.partition("\n")
        libraries = re.findall(r"^\s*(\S+) => not found", text, re.M)
        refused = re.findall(r"error while loading shared libraries: ([^:]+):", text)
        said[file] = Complaints(
            {os.path.basename(name) for name in libraries + refused},
            set(re.findall(r": version `([^']+)' not found", text)),
            set(re.findall(r"undefined symbol: ([^\s,]+)", text)),
        )
    return said


def compare(result, said):
    """`result` is the audit's, and `said` is from `parse`. Give files by their real paths, as the audit does."""
    notes = {note.kind: note for note in result.notes}
    blamed = {victim: f for f in result.findings if f.kind in FAULTS for victim in f.victims}
    comparison = Comparison()
    for file, complaints in said.items():
        if bool(complaints) == (file in blamed):
            comparison.agreed.append(file)
        elif file in blamed and blamed[file].file != file and _noted(notes, "judged-in-host", file):
            comparison.explained[file] = "loads alone, but not in the program that uses it"
        elif file in blamed:
            comparison.unexplained[file] = f"only the audit objects: {blamed[file]}"
        elif reason := _excuse(notes, file, complaints):
            comparison.explained[file] = reason
        else:
            comparison.unexplained[file] = f"only ldd objects: {complaints}"
    return comparison


def _noted(notes, kind, file):
    return kind in notes and any(file == item or file.startswith(item + "/") for item in notes[kind].items)


def _excuse(notes, file, complaints):
    for kind in ABOUT_THE_FILE:
        if _noted(notes, kind, file):
            return notes[kind].text
    if complaints.libraries:  # Without a library, ldd lists its symbols too.
        excused = {os.path.basename(i): notes[k].text for k in ABOUT_A_LIBRARY if k in notes for i in notes[k].items}
        if complaints.libraries <= excused.keys():
            return excused[min(complaints.libraries)]
    elif not complaints.versions and _noted(notes, "host-symbols", file):
        return notes["host-symbols"].text
    return notes["in-python"].text if _noted(notes, "in-python", file) else None
