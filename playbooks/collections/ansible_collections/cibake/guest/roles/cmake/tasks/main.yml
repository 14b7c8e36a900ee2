---
- name: Download the archives
  ansible.builtin.include_tasks: download.yml
  when: cmake_archives is truthy

- name: Unpack the tools
  cibake.guest.unpack:
    payloads: "{{ __cmake_payloads }}"
  when: cmake_archives is truthy or cmake_payloads is truthy
