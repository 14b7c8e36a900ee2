import os

import pytest

pytest_plugins = ["support.images"]

# No test may reach Debian's snapshot archive; those of the fallback point it at their own server.
os.environ["CIBAKE_DEBIAN_SNAPSHOT"] = ""
# Nor may one fail because a cache in front of Debian is a week behind. Those of expiry unset this.
os.environ["CIBAKE_CHECK_VALID_UNTIL"] = "false"
# Most tests share the user's cache, which a test of gc must not trim.
os.environ["CIBAKE_CACHE_LIMIT"] = "none"
# What a command prints must not depend on where the tests run.
for name in ("GITHUB_ACTIONS", "GITLAB_CI", "CIBAKE_DEBUG"):
    os.environ.pop(name, None)


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="Fail whatever is skipped, as CI does.")
    parser.addoption("--gpu", action="store_true", help="Select the tests that need an NVIDIA GPU too.")


def pytest_collection_modifyitems(config, items):
    """Start the slow tests first, so that the quick ones fill the other workers' time."""
    if not config.getoption("gpu"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("gpu")])
        items[:] = [item for item in items if not item.get_closest_marker("gpu")]
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


def _fail_if_skipped(report, config):
    if report.skipped and not hasattr(report, "wasxfail") and config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"{report.longrepr[-1]}, and --no-skips is given"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)
