"""`cibake aws template`, and the settings that it reads. tests/cloud judges its policies."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cibake import api
from cibake.base.errors import InputError
from cibake.settings import REVIEW_VARIABLE

LEAST = '[aws]\nregion = "us-east-1"\nbucket = "images"\n'
MOST = """\
regions = ["eu-west-1", "ap-south-1"]
prefix = "9.teams/ci"
subnet = "subnet-0123456789abcdef0"
security_groups = ["sg-0123456789abcdef0"]
instance_profile = "builder"
fast_launch = true
share_with = [111122223333, "0123-4567-8901", "arn:aws:organizations::111122223333:organization/o-abcdefghij",
              "arn:aws:organizations::111122223333:ou/o-abcdefghij/ou-ab12-cdefgh34"]
[aws.kms_keys]
us-east-1 = "alias/runners"
eu-west-1 = "arn:aws:kms:eu-west-1:111122223333:key/mrk-1234abcd"
ap-south-1 = "1234abcd-12ab-34cd-56ef-1234567890ab"
"""


def template(scratch, more="", **options):
    scratch.write("cibake.toml", LEAST + more)
    return api.aws_template(project=scratch.project, **options)


@pytest.mark.slow
def test_cfn_lint_finds_nothing(scratch):
    texts = {
        "least.yml": template(scratch, oidc=False).text,
        "gitlab.yml": template(scratch, MOST, gitlab="git.example.com/a/b/c").text,
        "github.yml": scratch.run("aws", "template", "--github", "acme/images").stdout,
        "github.json": json.dumps(scratch.json("aws", "template", "--github", "acme/images")),
    }
    assert max(map(len, texts.values())) < 51200  # the most that CloudFormation takes without a bucket
    files = [scratch.write(name, text) for name, text in texts.items()]
    options = ["--include-checks", "I", "--regions", "us-east-1", "eu-west-1", "--template", *files]
    done = subprocess.run([Path(sys.executable).with_name("cfn-lint"), *options], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_it_is_deployed_only_where_it_has_something_to_make(scratch):
    regions = 'regions = ["eu-west-1", "ap-south-1"]\n'
    assert template(scratch, regions, oidc=False).regions == ["us-east-1"]
    assert template(scratch, regions + 'kms_keys.ap-south-1 = "alias/a"', oidc=False).regions == [
        "us-east-1",
        "ap-south-1",
    ]
    most = template(scratch, MOST, oidc=False)
    assert (len(most.regions), most.stack) == (3, "cibake-9-teams-ci")
    assert most.document["Resources"]["ChannelShare"]["Properties"]["Principals"][:2] == [
        "111122223333",
        "012345678901",
    ]


@pytest.mark.parametrize(
    ("origin", "whom"),
    [
        ("git@github.com:Acme/images.git", "Acme/images at token.actions.githubusercontent.com"),
        ("https://someone:secret@github.com/acme/images/", "acme/images at token.actions.githubusercontent.com"),
        ("ssh://git@gitlab.example.com:2222/a/b/c.git", "a/b/c at gitlab.example.com"),
    ],
)
def test_the_repository_and_its_branch_come_from_origin(scratch, origin, whom):
    head = ["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/release/trunk"]
    for words in (["init", "-q"], ["remote", "add", "origin", origin], head):
        subprocess.run(["git", *words], cwd=scratch.root, check=True)
    text = template(scratch).text
    assert f"trust {whom}, and release from release/trunk" in text and "secret" not in text


@pytest.mark.parametrize(
    ("more", "options", "said"),
    [
        ("", {}, "found no git remote"),
        ("", {"github": ""}, "names no repository"),
        ("", {"github": "acme/*"}, "names no repository"),
        ("", {"gitlab": "images"}, "names no project"),
        ("", {"github": "a/b", "gitlab": "a/b"}, "one repository"),
        ("", {"github": "a/b", "branch": "*"}, "not one branch"),
        ('kms_keys.us-east-1 = "my key"', {"oidc": False}, "names no key"),
        ('instance_profile = "${x}"', {"oidc": False}, "neither an id nor a name"),
        (f'prefix = "{"a" * 60}"', {"oidc": False}, "shorten `prefix` by 4"),
        ('share_with = ["1234"]', {}, "cibake.toml:4: '1234' is not an account"),
        ('encrypt = true\nshare_with = ["111122223333"]', {}, "cibake.toml:5: .* cannot be shared"),
        (
            'regions = ["eu-west-1"]\nkms_keys.us-east-1 = "a"\nshare_with = [111122223333]',
            {},
            "in eu-west-1 would get",
        ),
        ('volume_type = "gp2"\nvolume_throughput = 500', {}, "cibake.toml:5: a gp2 volume"),
        ("volume_initialization_rate = 500", {}, "less than or equal to 300"),
        ("[aws.fast_launch]\nsnapshot = 2", {}, "did you mean `snapshots`"),
    ],
)
def test_wrong_input_is_explained(scratch, more, options, said):
    with pytest.raises(InputError, match=said):
        template(scratch, more, **options)


def test_a_review_job_has_a_catalog_of_its_own_and_no_stack(scratch, monkeypatch):
    monkeypatch.setenv(REVIEW_VARIABLE, "True")
    with pytest.raises(InputError, match=f"unset {REVIEW_VARIABLE}"):
        template(scratch, MOST, oidc=False)
    aws = scratch.project.settings.aws
    assert (aws.prefix, aws.all_regions, aws.share_with) == ("9.teams/ci-review", ["us-east-1"], [])
    monkeypatch.setenv(REVIEW_VARIABLE, "please")
    with pytest.raises(InputError, match="neither true nor false"):
        template(scratch)
