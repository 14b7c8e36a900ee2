---
requires_ansible: ">=2.19.0"
# Each name is a step in cibake.guest.steps, and one action plugin serves them all.
plugin_routing:
  action:
    acl: {redirect: cibake.guest.step}
    activation: {redirect: cibake.guest.step}
    capture: {redirect: cibake.guest.step}
    debs: {redirect: cibake.guest.step}
    download: {redirect: cibake.guest.step}
    environment: {redirect: cibake.guest.step}
    erase_secrets: {redirect: cibake.guest.step}
    folders: {redirect: cibake.guest.step}
    installer: {redirect: cibake.guest.step}
    linker_names: {redirect: cibake.guest.step}
    powershell: {redirect: cibake.guest.step}
    protect: {redirect: cibake.guest.step}
    read_logs: {redirect: cibake.guest.step}
    reboot: {redirect: cibake.guest.step}
    registry: {redirect: cibake.guest.step}
    require: {redirect: cibake.guest.step}
    rpms: {redirect: cibake.guest.step}
    run: {redirect: cibake.guest.step}
    seal: {redirect: cibake.guest.step}
    services: {redirect: cibake.guest.step}
    toolcache: {redirect: cibake.guest.step}
    sysprep: {redirect: cibake.guest.step}
    unpack: {redirect: cibake.guest.step}
    watch: {redirect: cibake.guest.step}
    write: {redirect: cibake.guest.step}
