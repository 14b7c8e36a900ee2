packer {
  required_plugins {
    amazon = {
      source  = "github.com/hashicorp/amazon"
      version = "~> 1"
    }
    ansible = {
      source  = "github.com/hashicorp/ansible"
      version = "~> 1"
    }
  }
}

source "amazon-ebs" "ami" {
  region = "us-east-1"
  custom_endpoint_ec2 = "http://127.0.0.1:PORT"
  source_ami = "ami-ID"
  instance_type = "g4dn.xlarge"
  security_group_ids = ["sg-ID"]
  ssh_keypair_name = "cibake-BUILD"
  ssh_private_key_file = "PRIVATE/key"
  user_data_file = "PRIVATE/user-data"
  disable_stop_instance = true
  shutdown_behavior = "stop"
  ami_name = "cibake/windows-ami DATE BUILD"
  run_tags = {"Name" = "cibake windows-ami", "team" = "ci", "cibake:catalog" = "cibake-tests/cibake", "cibake:workspace" = "BUILD", "cibake:image" = "windows-ami", "cibake:expires" = "DATE"}
  run_volume_tags = {"Name" = "cibake windows-ami", "team" = "ci", "cibake:catalog" = "cibake-tests/cibake", "cibake:workspace" = "BUILD", "cibake:image" = "windows-ami", "cibake:expires" = "DATE"}
  tags = {"team" = "ci", "cibake:catalog" = "cibake-tests/cibake", "cibake:workspace" = "BUILD", "cibake:image" = "windows-ami", "cibake:os" = "windows-2022", "cibake:base" = "ami-ID", "cibake:lock" = "DIGEST", "cibake:version" = "0.1.0", "cibake:sysprep" = "true"}
  snapshot_tags = {"team" = "ci", "cibake:catalog" = "cibake-tests/cibake", "cibake:workspace" = "BUILD", "cibake:image" = "windows-ami", "cibake:os" = "windows-2022", "cibake:base" = "ami-ID", "cibake:lock" = "DIGEST", "cibake:version" = "0.1.0", "cibake:sysprep" = "true"}
  communicator               = "none"
  skip_credential_validation = true
  skip_profile_validation    = true
  skip_region_validation     = true

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1
  }

  launch_block_device_mappings {
    device_name = "/dev/sda1"
    volume_size = 100
    volume_type = "gp3"
    delete_on_termination = true
  }

  # Two hours: the snapshot of a large volume can outlast Packer's usual wait.
  aws_polling {
    delay_seconds = 3
    max_attempts  = 2400
  }
}

build {
  sources = ["source.amazon-ebs.ami"]

  provisioner "shell-local" {
    inline = ["echo cibake-launched ${build.ID}", "until [ -e go ]; do [ ! -e stop ] || exit 1; sleep 0.2; done"]
  }

  provisioner "ansible" {
    command            = "PRIVATE/bin/ansible-playbook"
    playbook_file      = "PRIVATE/playbooks/windows.yml"
    inventory_file     = "PRIVATE/inventory.json"
    extra_arguments    = ["--extra-vars", "@PRIVATE/variables.yml", "--tags", "system,cuda,python,finish"]
    user               = "Administrator"
    use_proxy          = true
    skip_version_check = true

    ssh_host_key_file       = "PRIVATE/proxy"
    ssh_authorized_key_file = "PRIVATE/proxy.pub"
  }

  provisioner "shell-local" {
    inline = ["echo cibake-waits sealing", "until [ -e sealing ]; do [ ! -e stop ] || exit 1; sleep 0.2; done"]
  }

  provisioner "ansible" {
    command            = "PRIVATE/bin/ansible-playbook"
    playbook_file      = "PRIVATE/playbooks/seal.yml"
    inventory_file     = "PRIVATE/inventory.json"
    extra_arguments    = ["--extra-vars", "@PRIVATE/variables.yml", "--tags", "system,cuda,python,finish"]
    user               = "Administrator"
    use_proxy          = true
    skip_version_check = true

    ssh_host_key_file       = "PRIVATE/proxy"
    ssh_authorized_key_file = "PRIVATE/proxy.pub"
  }

  error-cleanup-provisioner "shell-local" {
    inline = ["echo cibake-waits failed", "until [ -e failed ]; do [ ! -e stop ] || exit 1; sleep 0.2; done"]
  }
}
