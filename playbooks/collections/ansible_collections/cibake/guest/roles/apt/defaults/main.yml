---
apt_files: "{{ cibake.debs if cibake is defined else [] }}"
apt_sources: "{{ cibake.apt_sources | default(none) }}"
apt_fixed_date: "{{ cibake.layers is defined }}"
apt_archives: "{{ cibake.apt_archives | default(none) }}"
