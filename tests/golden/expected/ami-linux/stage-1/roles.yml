---
- name: Note the state before the role
  cibake.guest.watch:
    step: before
    watch: !unsafe {"by": "the role `extra`", "prefixes": ["/opt/python"], "user": "ci", "home": "/home/ci", "temp": ["/tmp", "/var/tmp"]}
- name: Apply a role of the spec's own
  ansible.builtin.include_role:
    name: "FOLDER/project/roles/extra"
  vars:
    "greeting": "hello"
- name: Run the role's handlers, before the steps and the clean-up
  ansible.builtin.meta: flush_handlers
- name: Record what the role changed
  cibake.guest.watch:
    step: after
    watch: !unsafe {"by": "the role `extra`", "prefixes": ["/opt/python"], "user": "ci", "home": "/home/ci", "temp": ["/tmp", "/var/tmp"]}
