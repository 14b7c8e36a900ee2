---
- name: Install the locked Debian packages
  cibake.guest.debs:
    files: "{{ apt_files }}"
    archives: "{{ apt_archives }}"
    fixed_date: "{{ apt_fixed_date }}"
  when: apt_files | length > 0

- name: Point apt at the mirror, for jobs that install packages
  cibake.guest.write:
    path: /etc/apt/sources.list
    content: "{{ apt_sources }}"
    mode: "0644"
  when: apt_sources is not none
