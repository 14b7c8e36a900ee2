---
# With no sources, apt can order and install the locked files but can fetch nothing else.
- name: Install the locked Debian packages
  ansible.builtin.command:
    argv: "{{ __apt_install + __apt_cache + apt_files }}"
  environment: >-
    {{ {'DEBIAN_FRONTEND': 'noninteractive', 'LC_ALL': 'C'}
       | combine({'SOURCE_DATE_EPOCH': '315532800'} if apt_fixed_date else {}) }}
  register: apt_result
  changed_when: "'Setting up' in apt_result.stdout"
  when: apt_files | length > 0

- name: Point apt at the mirror, for jobs that install packages
  cibake.guest.write:
    path: /etc/apt/sources.list
    content: "{{ apt_sources }}"
    mode: "0644"
  when: apt_sources is not none
