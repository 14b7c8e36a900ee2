packer {
  required_plugins {
    ansible = {
      source  = "github.com/hashicorp/ansible"
      version = "~> 1"
    }
    docker = {
      source  = "github.com/hashicorp/docker"
      version = "~> 1"
    }
  }
}

source "docker" "container" {
  image         = "localhost/cibake-base:debian-12-01946146ce95c990"
  pull          = false
  discard       = true
  communicator  = "none"
  container_dir = "/run/packer-files"
  run_command   = ["--detach", "--rm", "--stop-timeout=0", "--http-proxy=false", "--security-opt=label=disable", "--name=cibake-BUILD", "--user=0", "--network=none", "--unsetenv=TERM", "--env-file=PRIVATE/env", "--tmpfs=/run:exec", "--volume=PRIVATE/guest:/run/cibake/guest:ro", "--volume=PRIVATE/payloads:/run/cibake/payloads:ro", "--volume=PRIVATE/layers:/run/cibake/layers:rw", "--volume=PRIVATE/shared:/run/cibake/shared", "--entrypoint=/run/cibake/guest/python/bin/python3", "localhost/cibake-base:debian-12-01946146ce95c990", "-I", "-B", "/run/cibake/guest/code", "/run/cibake/shared/socket"]
}

build {
  sources = ["source.docker.container"]

  provisioner "ansible" {
    command            = "PRIVATE/bin/ansible-playbook"
    playbook_file      = "PRIVATE/playbooks/linux.yml"
    inventory_file     = "PRIVATE/inventory.json"
    extra_arguments    = ["--extra-vars", "@PRIVATE/variables.yml", "--tags", "system,finish"]
    user               = "root"
    use_proxy          = true
    skip_version_check = true

    ssh_host_key_file       = "PRIVATE/proxy"
    ssh_authorized_key_file = "PRIVATE/proxy.pub"
  }

  error-cleanup-provisioner "shell-local" {
    inline = ["echo cibake-waits failed", "until [ -e failed ]; do [ ! -e stop ] || exit 1; sleep 0.2; done"]
  }
}
