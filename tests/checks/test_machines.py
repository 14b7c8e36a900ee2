"""States that no local guest can hold. The probes' output is written from the vendors' documentation."""

import base64
import json
from datetime import date
from pathlib import Path

import pytest
from support import pwsh
from support.local_guest import payload, recipe_of

from cibake.checks import agent, driver, environment, files, leftovers, system, temp
from cibake.checks.audit import soften
from cibake.checks.system import judge_windows_account
from cibake.guest import probes
from cibake.plan.plan import Plan
from cibake.platforms.agents import History
from cibake.records.finding import Finding
from cibake.reports.text import explanation
from cibake.spec.machine import Service

JOB_TEMP = r"C:\Users\ci\AppData\Local\Temp"


def errors(findings):
    """As the terminal shows them."""
    return "\n".join("\n".join([each.problem, *explanation(each)]) for each in findings if each.severity == "error")


def assert_says(findings, *words):
    shown = errors(findings)
    assert [word for word in words if word not in shown] == [], shown


def ran(stdout="", code=0):
    return {"code": code, "timed_out": False, "timeout": 60, "error": None, "stdout": stdout, "stderr": ""}


def gpu_plan(pinned=None, cuda="12.4.1", **spec):
    locked = [payload("vendor:driver", "driver", pinned, "url")] if pinned else []
    spec |= {"cuda": [cuda], "driver": pinned}
    return Plan(recipe_of(*locked, target="ami", versions={f"cuda:{cuda}": cuda}, **spec))


@pytest.fixture
def windows():
    locked = [payload("vendor:github-runner", "github-runner", "2.320.0", "url")]
    locked.append(payload("vendor:visual_studio", "visual_studio", "17.14.41", "url"))
    studio = {"version": "17.14.41", "toolset": "14.44", "sdk": "10.0.26100"}
    runner = {"kind": "github", "version": "2.320.0"}
    return Plan(recipe_of(*locked, target="ami", os="windows-2022", runner=runner, visual_studio=studio))


def driver_facts(module, cuda, nvml, folder="/usr/lib/x86_64-linux-gnu", smi=None):
    banner = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {module}  Thu Feb 22 01:44:30 UTC 2024\nGCC version: 12"
    libraries = {
        "libcuda.so.1": {"path": f"{folder}/libcuda.so.{cuda}", "version": cuda},
        "libnvidia-ml.so.1": {"path": f"/usr/lib/x86_64-linux-gnu/libnvidia-ml.so.{nvml}", "version": nvml},
    }
    return {"module": banner, "libraries": libraries, "smi": smi or ran(f"{module}\n")}


def test_a_loaded_module_and_its_libraries_must_be_of_one_release():
    plan, old, new = gpu_plan("550.54.14"), "550.54.14", "550.90.07"
    mismatch = ran("Failed to initialize NVML: Driver/library version mismatch", 18)
    assert_says(
        driver.judge_driver(driver_facts(old, old, new, smi=mismatch), plan), old, f"nvidia-ml.so.{new}", "updates"
    )
    assert_says(driver.judge_driver(driver_facts(new, new, new), plan), f"is {new}, but the lock has {old}")
    assert driver.judge_driver(driver_facts(old, old, old), plan) == []


def test_a_module_may_fail_to_load_only_for_want_of_a_gpu():
    def judged(**changes):
        built = {"6.1": {"nvidia": "nvidia.ko", "nvidia-uvm": "nvidia-uvm.ko"}}
        facts = {"release": "6.1", "built": built, "gpu": False, "version": "535.309.01", "loaded": ran(code=1)}
        return driver.judge_modules(facts | {"logged": ["NVRM: No NVIDIA GPU found."]} | changes, "535.309.01")

    assert judged() == judged(gpu=True, loaded=ran(), logged=[]) == []
    assert_says(judged(gpu=True), "cannot load", "No NVIDIA GPU found")
    assert_says(judged(version="535.261.03"), "is 535.261.03, but the lock has 535.309.01")


def test_a_compat_libcuda_may_be_newer_than_the_driver_but_not_older():
    plan, host, compat = gpu_plan(cuda="11.0.3"), "460.32.03", "/usr/local/cuda/compat"
    stale = driver.judge_driver(driver_facts(host, "450.80.02", host, compat), plan)
    assert_says(stale, "libcuda.so.450.80.02 is older than driver 460.32.03", "remove the compat package")
    assert driver.judge_driver(driver_facts(host, "470.57.02", host, compat), plan) == []


def test_a_stub_may_stand_for_the_driver_only_where_no_gpu_is_used():
    version = "550.54.14"
    facts = driver_facts(version, version, version)
    facts["libraries"]["libcuda.so.1"] = {"path": "/usr/local/cuda/lib64/stubs/libcuda.so", "version": None}
    for plan in gpu_plan(version), gpu_plan():
        assert_says(driver.judge_driver(facts, plan), "stubs/libcuda.so in place of the driver's libcuda.so.1")
    assert driver.judge_driver(facts, gpu_plan(version, gpu={"builds_only": True})) == []
    assert driver.judge_driver(facts | {"smi": None}, gpu_plan()) == []


def test_a_windows_driver_must_be_there_and_new_enough_for_the_toolkit():
    def judged(smi, pinned=None, **spec):
        plan = gpu_plan(pinned, os="windows-2022", **spec)
        return driver.judge_driver({"module": None, "libraries": {}, "smi": smi}, plan)

    assert_says(judged(ran("426.00\n")), "CUDA 12.4.1 needs driver", "426.00", "install driver")
    assert_says(judged(None, "551.78"), "finds no nvidia-smi")
    no_gpu = ran("NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.", 9)
    assert_says(judged(no_gpu, "551.78"), "exited with status 9")
    assert judged(no_gpu, "551.78", gpu={"builds_only": True}) == judged(ran("551.78\n"), "551.78") == []


def test_automatic_updates_may_stay_on_only_with_the_driver_held():
    on = {"periodic": {"Unattended-Upgrade": "1"}, "timers": {"apt-daily-upgrade.timer": "enabled"}, "spared": []}
    exposed = on | {"unheld": ["git", "nvidia-driver-550"]}
    assert_says(system.judge_linux_updates(exposed, allowed=True), "can replace the NVIDIA driver", "apt-mark hold")
    for safe in ({"unheld": ["git"]}, {"spared": ["nvidia-.*"]}):
        assert system.judge_linux_updates(exposed | safe, allowed=True) == []
        assert_says(system.judge_linux_updates(exposed | safe, allowed=False), "automatic updates are on")
    assert system.judge_linux_updates(exposed | {"timers": {"apt-daily-upgrade.timer": "masked"}}, allowed=False) == []


def test_a_real_windows_updates_itself_unless_a_policy_says_no():
    unset = {"NoAutoUpdate": None, "AUOptions": None}
    assert_says(system.judge_windows_updates(unset, machine=True, allowed=False), "NoAutoUpdate")
    assert system.judge_windows_updates(unset | {"NoAutoUpdate": 1}, machine=True, allowed=False) == []


def test_defender_must_spare_the_work_folder_and_temp():
    def judged(*exclusions, real_time=True):
        defender = {"exclusions": exclusions, "real_time": real_time}
        return system.judge_defender(defender, [r"C:\actions-runner"], [JOB_TEMP])

    assert_says(judged(r"C:\actions"), rf"scans C:\actions-runner and {JOB_TEMP}", "windows.defender_exclusions")
    assert_says(judged(r"C:\actions-runner"), f"scans {JOB_TEMP}, so")
    assert judged("c:\\Actions-Runner\\", r"C:\Users\ci\*") == judged(r"C:\actions-runner", real_time=False) == []


def test_a_missing_root_fails_where_windows_may_not_fetch_it():
    def judged(absent, on_demand):
        store = {"title": "the machine's root store", "path": None, "count": 9, "absent": absent, "error": None}
        return system.judge_roots([store], promised=not on_demand, on_demand=on_demand)

    assert_says(judged(["ISRG Root X1"], False), "lacks the root ISRG Root X1", "certutil -addstore")
    assert [finding.severity for finding in judged(["ISRG Root X1"], True)] == ["warning"]
    assert judged([], False) == []


@pytest.mark.parametrize(
    ("acl", "cause"),
    [
        ("D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)", "no entry grants that"),
        ("D:(D;;0x1;;;NS)(A;OICI;FA;;;WD)", "an entry denies that to S-1-5-20"),
    ],
)
def test_an_agent_under_anothers_profile_names_the_first_folder_that_denies(acl, cause):
    account = {"name": "NETWORK SERVICE", "sid": "S-1-5-20", "groups": ["S-1-1-0"], "deny_only": []}
    denial = {"action": "list", "path": r"C:\Users\admin", "wanted": r"C:\Users\admin\agent", "exists": True}
    findings = files.judge_access({"account": account, "denied": [denial | {"sddl": acl}]}, windows=True)
    assert_says(findings, "NETWORK SERVICE cannot list C:\\Users\\admin\n", r"admin\agent", cause, "icacls")
    assert files.judge_access({"account": account, "denied": []}, windows=True) == []


def test_a_temp_folder_by_its_alias_is_given_its_long_spelling():
    long = r"C:\Users\runneradmin\AppData\Local\Temp"
    folder = {"path": r"C:\Users\RUNNER~1\AppData\Local\Temp", "long": long, "variables": ["TEMP"]}
    assert_says(temp.judge_names({"folders": [folder]}), f"is a short 8.3 alias of {long}", "set TEMP and TMP")
    assert temp.judge_names({"folders": [folder | {"path": long}]}) == []


@pytest.mark.parametrize("step", ["delete a folder", "open a file by its file:// URL"])
def test_a_temp_folder_must_serve_to_the_last_step(step):
    folder = {"path": r"C:\Windows\TEMP", "variables": [], "absent": None, "failure": None}
    broken = folder | {"failure": {"step": step, "error": "Access is denied (WinError 5)", "ran": None}}
    assert_says(temp.judge_use({"account": {"name": "ci"}, "folders": [broken]}), f"ci cannot {step}", "full access")
    assert temp.judge_use({"account": {"name": "ci"}, "folders": [folder]}) == []


def test_windows_variables_must_leave_room_for_a_jobs_own():
    def judged(**lengths):
        return environment.judge_headroom({"lengths": lengths}, windows=True)

    assert_says(judged(PATH=300, BODY=30_000), "BODY is 30,000 characters long", "at most 32,767", "in a file")
    assert_says(judged(PATH=300, A=13_000, B=13_000), "too little of 32,767", "A (13,000)")
    assert judged(PATH=5000, BODY=10_000) == []


def test_long_paths_must_be_switched_on():
    assert_says(environment.judge_long_paths(0, {}), "LongPathsEnabled is not 1")


def test_an_emulated_tool_is_told_by_its_header():
    def judged(built_for, arch=None):
        return environment.judge_architecture({"processor": "arm64", "programs": {"python.exe": built_for}}, arch)

    assert_says(judged("x86-64"), "python.exe is built for x86-64, but the machine is arm64", "first on PATH")
    assert_says(judged("arm64", "x86_64"), "processor is arm64, but the image is for x86_64")
    assert judged("arm64") == []


@pytest.mark.parametrize(
    ("enabled", "good", "bad"),
    [(True, "enabled", "disabled"), (False, "masked", "enabled"), (True, 2, 3), (False, 4, 2), (True, "static", None)],
)
def test_a_service_starts_as_the_spec_says(enabled, good, bad):
    service = Service(name="docker", enabled=enabled)
    assert_says(system.judge_service(service, bad), "service docker")
    assert system.judge_service(service, good) == []


def test_visual_studio_must_hold_and_select_the_pins(windows):
    def judged(**changes):
        chosen = {"vctoolsversion": "14.44.35207", "windowssdkversion": "10.0.26100.0"}
        facts = {"toolsets": ["14.44.35207"], "sdks": ["10.0.26100.0"], "chosen": chosen, "ran": ran()}
        return system.judge_visual_studio(windows.visual_studio, facts | changes)

    assert_says(judged(toolsets=["14.43.34808"], sdks=[]), "no MSVC toolset 14.44", "14.43.34808", "no Windows SDK")
    assert_says(judged(chosen={"vctoolsversion": "14.29.30133"}), "selects the MSVC toolset 14.29.30133")
    assert_says(judged(ran=ran("The input line is too long.", 255)), "input line is too long")
    assert judged() == []


def test_what_the_first_boot_found_is_a_leftover():
    def judged(**changes):
        return leftovers.judge_leftovers({"found": [], "recorded": [], "sealing": None} | changes, machine=True)

    assert_says(
        judged(recorded=[{"kind": "authorized-key", "path": "/root/.ssh/authorized_keys"}]), "opens every runner"
    )
    assert_says(judged(recorded=None), "user data did not run", "EC2Launch")
    assert_says(judged(sealing="Access is denied."), "sealing the image failed", "Access is denied.")
    assert judged() == []


def test_an_agent_is_too_old_a_month_after_its_successor(windows):
    releases = {"2.320.0": date(2024, 10, 3), "2.321.0": date(2024, 11, 13)}
    history = History(sources=[], grace_days=30, complete_until=date(2025, 1, 1), releases=releases)
    assert_says(
        agent.judge_agents_age(windows.agent, date(2025, 1, 1), history)[0], "2.321.0 came out", "runner.version"
    )
    assert agent.judge_agents_age(windows.agent, date(2024, 12, 1), history)[0] == []


def test_an_agent_needs_its_hook_and_its_unit(windows):
    assert_says(agent.judge_agent(windows.agent, {"ran": ran("2.320.0\n"), "hook": False}), "start hook")
    assert agent.judge_agent(windows.agent, {"ran": ran("Version:      2.320.0\n"), "hook": True}) == []
    assert_says(agent.judge_unit(windows.agent, "masked"), "is masked")
    assert agent.judge_unit(windows.agent, "static") == []


@pytest.mark.slow
def test_what_powershell_set_is_read_back(windows, tmp_path):
    """The script really runs, in Linux PowerShell, against models of the cmdlets."""
    boot, name = r"C:\ProgramData\cibake\boot.ps1", windows.agent.service

    def judged(state):
        (tmp_path / "state.json").write_text(json.dumps(state))
        request = base64.b64encode(json.dumps({"user": "ci", "groups": ["builders"], "task": name}).encode()).decode()
        script = Path(probes.__file__).with_name("machine.ps1")
        done = pwsh.run(
            f". '{pwsh.CMDLETS}'; & '{script}' -Base64 {request}", {"CMDLET_STATE": f"{tmp_path}/state.json"}
        )
        assert done.returncode == 0, done.stderr
        facts = json.loads(done.stdout.removeprefix("cibake-answer "))
        return [
            *judge_windows_account(facts["account"], "ci"),
            *system.judge_defender(facts["defender"], windows.defender_exclusions, []),
            *agent.judge_task(windows.agent, facts["task"], boot),
        ]

    task = {"TaskName": name, "State": "Ready", "Principal": {"UserId": "SYSTEM"}, "Triggers": ["AtStartup"]}
    task["Actions"] = [{"Arguments": f'-File "{boot}"'}]
    groups = {group: ["ci"] for group in ("Users", "Performance Log Users", "builders")}
    healthy = {"users": {"ci": {}}, "groups": groups, "exclusions": windows.defender_exclusions, "tasks": {name: task}}
    assert judged(healthy) == []
    assert_says(judged({}), "the account ci does not exist", "Defender scans", r"C:\actions-runner", f"{name} is gone")
    broken = {"groups": groups | {"builders": []}, "tasks": {name: task | {"State": "Disabled", "Triggers": []}}}
    assert_says(judged(healthy | broken), "not in the group builders", "is disabled and does not start at boot")


def test_a_change_from_before_the_builds_end_passes_only_if_a_step_could_have_made_it():
    def judged(later, **spec):
        change = {"path": "/opt/cmake/bin/cmake", "owner": "cmake 3.31.6", "kind": "receipt", "gone": False}
        facts = {"changed": [change | {"later": later}], "link_scripts": False}
        return files.judge_changes(facts, Plan(recipe_of(**spec)))

    steps = [{"name": "patch", "command": "true"}]
    assert_says(judged(False), "has been changed")
    assert_says(judged(True, run=steps), "has been changed", "cmake 3.31.6")
    assert judged(False, run=steps) == []


def test_only_a_plug_in_of_the_base_may_lack_its_library():
    recipe = recipe_of(payload("apt", "gimp", "2", "apt"))
    lock = recipe.lock.model_copy(update={"base_packages": {"iproute2": "6", "gimp": "1"}})
    plan, folder = Plan(recipe.model_copy(update={"lock": lock})), "/usr/lib/x86_64-linux-gnu"

    def severity(file, package, *victims):
        return soften(Finding(problem="", fix="", file=file, packages=[package]), plan, victims).severity

    assert severity(f"{folder}/tc/q_atm.so", "iproute2 6") == "warning"
    assert severity(f"{folder}/tc/q_atm.so", "iproute2 6", "/usr/sbin/tc") == "error"
    assert severity(f"{folder}/libnetlink.so.1", "iproute2 6") == severity(f"{folder}/gimp/x.so", "gimp 2") == "error"
