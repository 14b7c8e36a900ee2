description: Linux jobs under terraform-aws-github-runner
extends: linux-cpu
# main.tf gives the module this name as runner_run_as.
user: ci
# The module's start script calls these, and the AWS CLI that linux-cpu has.
packages:
  apt: [curl, jq, sudo]
