"""A container in which a task has failed."""

import os

from cibake.host.engine import Engine
from cibake.host.engines import VARIABLE
from cibake.host.workspace import FailedBuilder, Workspace
from cibake.targets.container.commands import container_name

# With other values, the engine would look in another store or ask another daemon.
_CHOOSE_A_STORE = (
    *("PATH", "HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"),
    *("CONTAINERS_CONF", "CONTAINERS_STORAGE_CONF", "STORAGE_DRIVER", "CONTAINER_HOST", "CONTAINER_CONNECTION"),
    *("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS_VERIFY"),
)


def failed_container(engine: Engine, workspace: Workspace, payloads: str) -> FailedBuilder:
    name = container_name(workspace)
    shell = engine.run("exec", name, "/bin/sh", "-c", "command -v bash || echo /bin/sh").stdout.strip()
    enter = [os.fspath(engine.path), "exec", "--interactive", "--env=HOME=/root"]
    env = {variable: engine.env.get(variable) for variable in _CHOOSE_A_STORE} | {VARIABLE: engine.name}
    return FailedBuilder([*enter, "--tty", name, shell], payloads, [*enter, name, shell], env)
