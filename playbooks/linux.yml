---
# Each block is a part of the build, which may run as a stage of its own. A role sees only its part's variables.
# The roles' inputs come from a spec that is already validated, so their argument specs would only add a task each.
# A role of several tasks that is seldom needed is included, since each task of an imported one is skipped by itself.
- name: Make a Linux runner image
  hosts: all
  gather_facts: false
  tasks:
    - name: Stop what would get in the build's way
      tags: system
      block:
        - name: Turn automatic updates off
          ansible.builtin.import_role: {name: cibake.guest.updates, public: false, rolespec_validate: false}
          when: cibake.machine

    - name: Download the files of whichever parts run
      tags: always
      block:
        - name: Download a build's files to a machine
          ansible.builtin.import_role: {name: cibake.guest.payloads, public: false, rolespec_validate: false}

    - name: Set the system up
      tags: system
      block:
        - name: Install Debian packages from files
          ansible.builtin.import_role: {name: cibake.guest.apt, public: false, rolespec_validate: false}
        - name: Install RPM packages from files
          ansible.builtin.import_role: {name: cibake.guest.dnf, public: false, rolespec_validate: false}
        - name: Create the account that jobs run as
          ansible.builtin.import_role: {name: cibake.guest.account, public: false, rolespec_validate: false}
        - name: Let every user write to the temp folders
          ansible.builtin.import_role: {name: cibake.guest.temp, public: false, rolespec_validate: false}
        - name: Install the AWS CLI
          ansible.builtin.import_role: {name: cibake.guest.aws_cli, public: false, rolespec_validate: false}
          when: cibake.aws_cli is truthy
        - name: Install NVIDIA's driver
          ansible.builtin.include_role: {name: cibake.guest.driver, public: false, rolespec_validate: false}
          when: cibake.driver is truthy
        - name: Save the system as a container's layers
          cibake.guest.capture:
            layers: "{{ cibake.layers.system }}"
          when: cibake.layers.system is defined

    - name: Install CUDA
      tags: cuda
      block:
        - name: Install CUDA toolkits
          ansible.builtin.import_role: {name: cibake.guest.cuda, public: false, rolespec_validate: false}
          when: cibake.toolkits is truthy
        - name: Save CUDA as a container's layers
          cibake.guest.capture:
            layers: "{{ cibake.layers.cuda }}"
          when: cibake.layers.cuda is defined

    - name: Run the early steps
      tags: early
      when: cibake.early is truthy
      block:
        - name: Place their inputs
          ansible.builtin.import_role: {name: cibake.guest.downloads, public: false, rolespec_validate: false}
          vars:
            downloads_payloads: "{{ cibake.early.downloads | default([]) }}"
            downloads_home_folders: "{{ cibake.early.home_folders | default([]) }}"
        - name: Run them
          ansible.builtin.import_role: {name: cibake.guest.run_steps, public: false, rolespec_validate: false}
          vars:
            run_steps_list: "{{ cibake.early.run | default([]) }}"
            run_steps_path: "{{ cibake.early.path | default([]) }}"
        - name: Save their work as a container's layers
          cibake.guest.capture:
            layers: "{{ cibake.layers.early }}"
          when: cibake.layers.early is defined

    - name: Install Python
      tags: python
      block:
        - name: Install conda environments and their pip packages
          ansible.builtin.import_role: {name: cibake.guest.python, public: false, rolespec_validate: false}
        - name: Lay out the tool cache of GitHub's setup actions
          ansible.builtin.import_role: {name: cibake.guest.toolcache, public: false, rolespec_validate: false}
          when: cibake.toolcache is truthy
        - name: Let jobs add versions and packages to the tool cache
          ansible.builtin.include_role: {name: cibake.guest.writable, public: false, rolespec_validate: false}
          vars: {writable_paths: ["{{ cibake.toolcache.root }}"]}
          when: cibake.toolcache is truthy
        - name: Save Python as a container's layers
          cibake.guest.capture:
            layers: "{{ cibake.layers.python }}"
          when: cibake.layers.python is defined

    - name: Finish the image
      tags: finish
      block:
        - name: Add conda's activation to the job's variables
          ansible.builtin.import_role: {name: cibake.guest.activation, public: false, rolespec_validate: false}
          when: cibake.activates
        - name: Install the pinned tools
          ansible.builtin.import_role: {name: cibake.guest.cmake, public: false, rolespec_validate: false}
        - name: Install the CI agent
          ansible.builtin.include_role: {name: cibake.guest.agent, public: false, rolespec_validate: false}
          when: cibake.agent is truthy
        - name: Make the folder in which a container starts
          cibake.guest.run:
            command: install -d -o "$OWNER" -g "$(id -g "$OWNER")" "$FOLDER"
            creates: "{{ cibake.container.workdir }}"
            env: {OWNER: "{{ cibake.user.name }}", FOLDER: "{{ cibake.container.workdir }}"}
          when: cibake.container.workdir is truthy
        - name: Unpack archives and run installers
          ansible.builtin.import_role: {name: cibake.guest.downloads, public: false, rolespec_validate: false}
        - name: Install the spec's files
          ansible.builtin.import_role: {name: cibake.guest.files, public: false, rolespec_validate: false}
        - name: Start Docker, with NVIDIA's runtime if there is a driver
          ansible.builtin.include_role: {name: cibake.guest.docker, public: false, rolespec_validate: false}
          when: cibake.docker is truthy
        - name: Set PATH and the variables that jobs get
          ansible.builtin.import_role: {name: cibake.guest.job_environment, public: false, rolespec_validate: false}
        - name: Let the job's account use sudo
          ansible.builtin.import_role: {name: cibake.guest.sudo, public: false, rolespec_validate: false}
          when: cibake.user.sudo
        - name: Gather facts for the spec's roles
          ansible.builtin.setup:
          when: cibake.user_roles is truthy
        - name: Apply the spec's roles
          ansible.builtin.include_tasks: "{{ cibake.user_roles }}"
          when: cibake.user_roles is truthy
        - name: Let steps that run as the job's account write where it will
          ansible.builtin.include_role: {name: cibake.guest.writable, public: false, rolespec_validate: false}
          when: cibake.run | selectattr('user') | list is truthy
        - name: Run the spec's commands
          ansible.builtin.import_role: {name: cibake.guest.run_steps, public: false, rolespec_validate: false}
        - name: Make the image fit the ways in which jobs start
          ansible.builtin.import_role: {name: cibake.guest.jobs, public: false, rolespec_validate: false}
        - name: Let the job's account write to some folders
          ansible.builtin.include_role: {name: cibake.guest.writable, public: false, rolespec_validate: false}
          when: cibake.writable is truthy
        - name: Remove the build's logs
          ansible.builtin.import_role: {name: cibake.guest.logs, public: false, rolespec_validate: false}
          when: not cibake.machine
        - name: Write the manifest that tells a job what the image holds
          ansible.builtin.import_role: {name: cibake.guest.manifest, public: false, rolespec_validate: false}
          when: cibake.manifest is truthy
        - name: Set which services start at boot
          ansible.builtin.include_role: {name: cibake.guest.services, public: false, rolespec_validate: false}
          when: cibake.services is truthy

# A play of its own, so that it follows the handlers, and runs even if a role ends the play above.
- name: Save a container
  hosts: all
  gather_facts: false
  tasks:
    - name: Save the rest as a container's layers
      tags: finish
      cibake.guest.capture:
        layers: "{{ cibake.layers.finish }}"
      when: cibake.layers.finish is defined
