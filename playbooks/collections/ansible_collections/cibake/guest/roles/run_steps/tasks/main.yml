---
- name: Run the spec's steps
  cibake.guest.watch:
    watch: "{{ item.watch | default(none) }}"
    step: run
    arguments:
      once: "{{ item.name }}"
      command: "{{ item.command }}"
      timeout: "{{ item.timeout }}"
      env: "{{ item.env }}"
      path: "{{ run_steps_path }}"
      shell: "{{ item.shell | default(none) }}"
      file: "{{ item.file | default(none) }}"
      user: "{{ item.user | default(none) }}"
      ok_codes: "{{ item.ok_codes | default([0]) }}"
      reboot: "{{ item.reboot | default(false) }}"
      secrets: "{{ item.secrets | default([]) }}"
      pwsh: "{{ item.pwsh | default(none) }}"
  loop: "{{ run_steps_list }}"
  register: __run_steps_result
  loop_control:
    label: "{{ item.name }}"
    break_when: __run_steps_result is failed  # a loop would otherwise go on to the later steps
