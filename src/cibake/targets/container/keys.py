"""What a container's last two stages read. One that reads nothing of a change is reused over it."""

from collections.abc import Collection
from typing import Any

from cibake.base.model import digest
from cibake.build.builder import LAST_PART, Stage
from cibake.build.stages import code_of_part
from cibake.build.staging import Inputs
from cibake.build.variables import playbook_variables
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.targets.container.payload_layers import CUDA_READS, Unpacking, meets
from cibake.targets.container.stack import Stack

# The last part's variables that only say what to set. Any other brings work that may read or change any file.
_SETTINGS = {
    *("path", "late_path", "user_path", "env", "service_env", "activates"),
    *("container", "image_user", "git_configs", "home_folders", "writable"),
}


class Reading:
    def __init__(self, project: Project, plan: Plan) -> None:
        self._plan, inputs = plan, Inputs(project, plan)
        common, given = (playbook_variables(plan, inputs, parts) for parts in ([], ["cuda", "python"]))
        self.environments: list[dict[str, Any]] = given["environments"]
        kits = [each for kit in given["toolkits"] for each in (*kit["archives"], *kit["environments"])]
        self._under, self._toolcache = [*kits, *self.environments], given["toolcache"]
        finish = playbook_variables(plan, inputs, [LAST_PART])
        self._manifest, self._tools = finish.pop("manifest")["path"], [*finish.pop("tools"), *finish.pop("downloads")]
        self._settings = {name: value for name, value in finish.items() if name not in common}

    def runs_no_script(self, placed: Collection[Unpacking], paths: Collection[str] = ()) -> bool:
        """Then the `python` stage only has each environment's own Python write into that environment."""
        if self._plan.activates or self._plan.early_steps or self._toolcache:
            return False
        return _all_placed(self._under, placed) and not any("-post-link." in path for path in paths)

    def only_sets(self, placed: Collection[Unpacking]) -> bool:
        """Whether the last stage has nothing to do but write settings, outside every payload."""
        plan, settings = self._plan, self._settings
        if plan.spec.roles or any(value for name, value in settings.items() if name not in _SETTINGS):
            return False
        if not _all_placed(self._tools, placed):
            return False
        places = [plan.state, *(each["to"] for each in (*self._under, *self._tools))]
        places += CUDA_READS if plan.toolkits else ()
        return not any(meets(place, [*settings["git_configs"], *settings["writable"]]) for place in places)

    def finish_key(self, system: Stage, under: Stage, stack: Stack) -> str | None:
        """None if the stage must run in every build. With a key, it leaves the manifest to the host."""
        if not (self.only_sets(stack.placed) and stack.can_add(self._manifest)):
            return None
        read = system if self.runs_no_script(stack.placed, stack.unpacked) else under
        return digest([read.key, stack.system_layers, self._settings, code_of_part(self._plan, LAST_PART)])[:32]


def _all_placed(payloads: list[dict[str, Any]], placed: Collection[Unpacking]) -> bool:
    """Not by their files alone, since one download may go to two places."""
    return all(any(each.payload.items() <= payload.items() for each in placed) for payload in payloads)
