"""Turns the archives that a playbook names into payloads for `cibake.guest.unpack`."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

DOCUMENTATION = """
name: payloads
short_description: Describes archives as cibake.guest.unpack takes them
description: Says where each archive is downloaded to, and which of its files go where under the prefix.
positional: tool, prefix, folder
options:
  _input: {type: list, elements: dict, required: true, description: Archives with a C(url) and a C(sha256).}
  tool: {type: str, required: true, choices: [cmake, cuda], description: What the archives hold.}
  prefix: {type: str, required: true, description: Where they are unpacked.}
  folder: {type: str, required: true, description: Where they are downloaded to.}
"""


def payloads(archives: list[dict[str, str]], tool: str, prefix: str, folder: str) -> list[dict[str, Any]]:
    found = []
    for archive in archives:
        from cibake.build.variables import archive_layout  # half a second, and a build has no archives

        file = unquote(urlsplit(archive["url"]).path).rpartition("/")[2]
        name = re.split(r"-(?:\d|linux)", file)[0]
        layout = archive_layout(tool, name, wheel=file.endswith(".whl"))
        found.append(
            {**archive, "group": tool, "name": name, "file": f"{folder}/{file}", "to": prefix, "rename": layout}
        )
    return found


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"payloads": payloads}
