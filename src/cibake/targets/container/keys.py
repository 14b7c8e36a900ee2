"""The keys of a container's last two stages. One that reads nothing of a stage under it is reused when that changes."""

from collections.abc import Sequence

from cibake.base.model import digest
from cibake.build.builder import LAST_PART, Stage
from cibake.build.stages import code_of_part
from cibake.build.staging import Inputs
from cibake.build.variables import PARTS
from cibake.plan.plan import Plan
from cibake.project import Project
from cibake.targets.container.payload_layers import meets
from cibake.targets.container.stack import Stack

# The last part's variables that only say what to set. Any other brings work that may read or change any file.
_SETTINGS = {
    *("path", "late_path", "user_path", "env", "service_env", "activates"),
    *("container", "image_user", "git_configs", "home_folders", "writable"),
}


def python_key(project: Project, plan: Plan, stage: Stage, stack: Stack) -> str:
    """Unless a script runs, the stage only has each environment's own Python write into that environment."""
    given = PARTS["python"](plan, Inputs(project, plan))
    scripts = plan.activates or plan.early_steps or any("-post-link." in name for name in stack.unpacked)
    alone = not (scripts or given["toolcache"]) and all(
        each["file"] in stack.in_place for each in given["environments"]
    )
    return stage.own_key if alone else stage.key


def finish_key(project: Project, plan: Plan, under: Sequence[Stage], stack: Stack) -> str | None:
    """None if the stage must run in every build. With a key, it leaves the manifest to the host."""
    given = PARTS[LAST_PART](plan, Inputs(project, plan))
    manifest, payloads = given.pop("manifest"), [*given.pop("tools"), *given.pop("downloads")]
    places = [plan.state, *(each.prefix for each in plan.environments), *(each["to"] or "/" for each in payloads)]
    if (
        plan.spec.roles
        or any(value for name, value in given.items() if name not in _SETTINGS)
        or any(each["file"] not in stack.in_place for each in payloads)
        or any(meets(place, [*given["git_configs"], *given["writable"]]) for place in places)
        or not stack.can_add(manifest["path"])
    ):
        return None
    keys = [stage.key for stage in under if stage.key != stage.own_key]
    return digest([keys, stack.system_layers, given, code_of_part(plan, LAST_PART)])[:32]
