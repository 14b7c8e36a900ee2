"""What follows a channel's move in each region. The move is done by then, so a failure here is a warning."""

from collections.abc import Callable

from cibake.base.errors import CibakeError
from cibake.host.aws import Session, in_each
from cibake.records.ledger import Ledger
from cibake.targets.ami import fast_launch, parameters, sharing


def follow_move(session: Session, name: str, channel: str, read_ledger: Callable[[], Ledger]) -> list[str]:
    aws = session.settings
    parameter, fast = parameters.parameter_name(aws, name, channel), aws.fast_launch
    steps: dict[str, Callable[[str], list[str]]] = {}
    if aws.share_with:
        steps[f"share {parameter}"] = lambda region: sharing.share_channel(session, region, parameter)
    if fast and (ledger := read_ledger()) and any(each.os.startswith("windows") for each in ledger.releases):
        steps["set Fast Launch"] = lambda region: fast_launch.follow(session, region, name, ledger, fast)

    def follow(region: str) -> list[str]:
        warnings = []
        for what, step in steps.items():
            try:
                warnings += step(region)
            except CibakeError as error:
                again = f"cibake promote {name}@{channel} --channel {channel}"
                warnings.append(f"cannot {what} in {region}: {error.problem}; {error.fix}; then run: {again}")
        return warnings

    return [warning for said in in_each(aws.all_regions, follow).values() for warning in said]
