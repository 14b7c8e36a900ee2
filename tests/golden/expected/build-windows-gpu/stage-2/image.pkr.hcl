packer {
  required_plugins {
    ansible = {
      source  = "github.com/hashicorp/ansible"
      version = "~> 1"
    }
  }
}

source "null" "wine" {
  ssh_host                     = "127.0.0.1"
  ssh_port                     = PORT
  ssh_username                 = "ci"
  ssh_private_key_file         = "PRIVATE/key"
  ssh_file_transfer_method     = "sftp"
  ssh_disable_agent_forwarding = true
}

build {
  sources = ["source.null.wine"]

  provisioner "ansible" {
    command            = "PRIVATE/bin/ansible-playbook"
    playbook_file      = "PRIVATE/playbooks/windows.yml"
    inventory_file     = "PRIVATE/inventory.json"
    extra_arguments    = ["--extra-vars", "@PRIVATE/variables.yml", "--tags", "system,cuda,python,finish"]
    user               = "ci"
    use_proxy          = false
    skip_version_check = true
  }

  error-cleanup-provisioner "shell-local" {
    inline = ["echo cibake-waits failed", "until [ -e failed ]; do [ ! -e stop ] || exit 1; sleep 0.2; done"]
  }
}
