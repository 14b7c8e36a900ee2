---
- name: Find the launch agent
  cibake.guest.require:
    any_of:
      - '%ProgramFiles%\Amazon\EC2Launch\EC2Launch.exe'
      - '%ProgramData%\Amazon\EC2-Windows\Launch\Scripts\SysprepInstance.ps1'
    otherwise: the base has no EC2Launch, so nothing could give an instance its own identity
  register: seal_launcher

- name: Write the sealing script
  cibake.guest.write:
    path: '{{ seal_state }}\seal.ps1'
    content: "{{ lookup('ansible.builtin.template', 'seal.ps1.j2') }}"

# As a task, since sshd and WinRM end a session's children, and the script removes them both.
- name: Start the sealing script, which waits for the next task
  cibake.guest.powershell:
    script: task
    request:
      name: cibake-seal
      script: '{{ seal_state }}\seal.ps1'
      when: now

- name: Run Sysprep, or only reset the launch agent
  cibake.guest.sysprep:
    launcher: "{{ seal_launcher.found }}"
    mark: '{{ seal_state }}\generalized'
    generalize: "{{ seal_sysprep | bool }}"
