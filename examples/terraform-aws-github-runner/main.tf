# A Linux or a Windows fleet that starts an instance of a cibake channel for each job. See docs/fleet.md.

variable "os" { type = string }     # linux or windows
variable "region" { type = string } # one that the channel serves
variable "vpc_id" { type = string }
variable "subnet_ids" { type = list(string) }

variable "github_app" {
  type      = object({ id = string, key_base64 = string, webhook_secret = string })
  sensitive = true
}

variable "channel" { default = "stable" }
variable "instance_types" { default = ["m6i.xlarge"] }

# The AMI's key in this region, if [aws] has kms_keys.
variable "kms_key_arn" {
  type    = string
  default = null
}

provider "aws" { region = var.region }

data "aws_caller_identity" "this" {}

locals {
  image     = "${var.os}-runner"
  parameter = "arn:aws:ssm:${var.region}:${data.aws_caller_identity.this.account_id}:parameter/cibake/${local.image}/${var.channel}"
}

module "runners" {
  source  = "github-aws-runners/github-runner/aws"
  version = "7.11.0"

  prefix     = "${var.os}-${var.channel}"
  aws_region = var.region
  vpc_id     = var.vpc_id
  subnet_ids = var.subnet_ids
  github_app = var.github_app

  # From the module's release of the same version.
  webhook_lambda_zip = "${path.module}/webhook.zip"
  runners_lambda_zip = "${path.module}/runners.zip"

  # EC2 reads the parameter at each launch, so a promotion or a rollback needs no apply.
  ami = { id_ssm_parameter_arn = local.parameter, kms_key_arn = var.kms_key_arn }

  # The image has the agent and its own volume. The user data only starts the agent.
  userdata_template             = "${path.module}/${var.os}.tftpl"
  enable_runner_binaries_syncer = false
  enable_cloudwatch_agent       = false
  block_device_mappings         = []

  # These two decide the jobs' account, which the spec's `user` must name.
  enable_ephemeral_runners = true
  runner_run_as            = "ci"

  runner_os                     = var.os
  runner_extra_labels           = ["${local.image}-${var.channel}"]
  runner_boot_time_in_minutes   = var.os == "windows" ? 20 : 5
  instance_types                = var.instance_types
  instance_target_capacity_type = "on-demand"
  delay_webhook_event           = 0
}

output "webhook_url" { value = module.runners.webhook.endpoint }
