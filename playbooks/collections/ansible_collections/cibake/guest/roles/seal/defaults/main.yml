---
seal_login: "{{ cibake.login if cibake is defined else 'root' }}"
seal_paths: "{{ cibake.leftover_paths if cibake is defined else [] }}"
seal_close_access: "{{ cibake.close_access | default(none) }}"
seal_state: "{{ cibake.state if cibake is defined else '/var/lib/cibake' }}"
seal_hold: "{{ cibake.hold if cibake is defined else '/var/lib/cibake/hold' }}"
seal_windows: "{{ cibake.windows if cibake is defined else false }}"
seal_sysprep: "{{ cibake.sysprep | default(true) }}"
seal_power_off: "{{ cibake.power_off | default(false) }}"
