---
# Runs on a builder that is to be kept, if a step there had secrets.
- name: Erase the steps' secrets
  hosts: all
  gather_facts: false
  tasks:
    - name: Overwrite them in the files that this build wrote
      cibake.guest.erase_secrets:
        secrets: "{{ erase_names }}"
        seconds: "{{ erase_seconds }}"
      register: erased

    - name: Hand the files' names to cibake
      ansible.builtin.copy:
        content: "{{ {'files': erased.files} | to_json }}"
        dest: "{{ inventory_dir }}/erased.json"
        mode: "0600"
      delegate_to: localhost
