cibake: !unsafe 
 {
  "windows": false,
  "machine": false,
  "state": "/var/lib/cibake",
  "hold": "/var/lib/cibake/hold",
  "user": {"name": "ci", "uid": null, "groups": [], "sudo": false, "home": "/home/ci", "system": false},
  "debs": ["/run/cibake/payloads/archives/git_1%3a2.39.5-0+deb12u3_amd64.deb", "/run/cibake/payloads/archives/make_4.3-4.1_amd64.deb"],
  "vc_runtime": [],
  "vc_redist": null,
  "git": null,
  "aws_cli": null,
  "debuggers": null,
  "visual_studio": null,
  "driver": null,
  "auto_updates": false,
  "defender_exclusions": [],
  "long_paths": true,
  "guest": ["/run/cibake/guest/python/bin/python3", "-I", "-B", "/run/cibake/guest/code"],
  "user_roles": null,
  "apt_sources": "deb https://mirror.example.com/debian bookworm main\ndeb https://mirror.example.com/debian bookworm-updates main\ndeb https://mirror.example.com/debian-security bookworm-security main\n",
  "layers": {"system": {"folder": "/run/cibake/layers/system", "prefixes": ["/opt/python"], "dated": false, "last": false, "manifest": false, "listing": true, "discard": false}},
  "apt_archives": "/run/cibake/payloads/archives"
 }
