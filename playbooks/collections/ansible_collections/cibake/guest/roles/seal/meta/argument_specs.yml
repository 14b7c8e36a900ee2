---
argument_specs:
  main:
    short_description: Remove the build's access and files, and prepare a machine for its first boot
    options:
      seal_login:
        type: str
        default: root
        description: The account that the build logs in as. A build takes it from C(cibake.login).
      seal_paths:
        type: list
        elements: str
        default: []
        description: Files and folders to remove. A build takes it from C(cibake.leftover_paths).
      seal_close_access:
        type: str
        description: >-
          A PowerShell script on the host that closes SSH or WinRM. A build takes it from C(cibake.close_access).
      seal_state:
        type: str
        default: /var/lib/cibake
        description: The folder in which cibake keeps its files on the host. A build takes it from C(cibake.state).
      seal_hold:
        type: str
        default: /var/lib/cibake/hold
        description: >-
          The file that disables the agent's start hook for as long as it exists. A build takes it from C(cibake.hold).
      seal_windows:
        type: bool
        default: false
        description: Whether the host runs Windows. A build takes it from C(cibake.windows).
      seal_sysprep:
        type: bool
        default: true
        description: On Windows, whether to run Sysprep, or only reset EC2Launch. A build takes it from C(cibake.sysprep).
      seal_power_off:
        type: bool
        default: false
        description: On Linux, whether to trim the root file system and shut down afterwards.
