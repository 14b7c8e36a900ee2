description: Windows jobs under terraform-aws-github-runner
extends: windows-cpu
# The module starts an ephemeral agent as the account that runs its script, whatever runner_run_as says.
user: SYSTEM
