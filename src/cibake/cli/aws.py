"""`aws template`."""

import click

from cibake import api
from cibake.cli.output import emit, json_option


@click.group("aws")
def aws_command() -> None:
    """Prepare an AWS account for the [aws] table of cibake.toml."""


@aws_command.command("template")
@click.option("--github", metavar="OWNER/REPOSITORY", help="Trust this repository's workflows.")
@click.option("--gitlab", metavar="[HOST/]GROUP/PROJECT", help="Trust this project's pipelines.")
@click.option("--branch", metavar="NAME", help="The one branch whose jobs may release. By default origin's, or main.")
@click.option("--no-oidc", is_flag=True, help="Trust the account's own users and roles, and no repository.")
@json_option
def template_command(github: str | None, gitlab: str | None, branch: str | None, no_oidc: bool, as_json: bool) -> None:
    """Print CloudFormation for the bucket, the keys, OIDC trust and the roles. Nothing is changed in AWS.

    The repository defaults to the git remote `origin`. The template's first lines say how to deploy it.

    \b
    Example:
      cibake aws template --github acme/images > cibake-stack.yml
      aws cloudformation deploy --stack-name cibake \\
        --capabilities CAPABILITY_NAMED_IAM --template-file cibake-stack.yml
    """
    template = api.aws_template(github=github, gitlab=gitlab, branch=branch, oidc=not no_oidc)
    emit(as_json, template.document, template.text.rstrip("\n"))
