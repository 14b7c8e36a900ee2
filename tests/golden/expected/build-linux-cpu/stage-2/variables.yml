cibake: !unsafe 
 {
  "windows": false,
  "machine": false,
  "state": "/var/lib/cibake",
  "hold": "/var/lib/cibake/hold",
  "user": {"name": "ci", "uid": null, "groups": [], "sudo": false, "home": "/home/ci", "system": false},
  "tools": [
   {
    "group": "tool:cmake",
    "name": "cmake",
    "version": "3.31.10",
    "file": "/run/cibake/payloads/df71163e4d077cd1c727522cec47b27808b0c4ad6da23eeb6c4aa288a27a417c/cmake-3.31.10-py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64.whl",
    "sha256": "df71163e4d077cd1c727522cec47b27808b0c4ad6da23eeb6c4aa288a27a417c",
    "to": "/opt/cmake",
    "rename": [["cmake/data/(.+)", "\\1"], ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/cmake/\\1"]]
   },
   {
    "group": "tool:ninja",
    "name": "ninja",
    "version": "1.13.2",
    "file": "/run/cibake/payloads/273df0597bdaa58dd930a42ef1e792e1c21159f814f558a6b66a13e6313721fd/ninja-1.13.2-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
    "sha256": "273df0597bdaa58dd930a42ef1e792e1c21159f814f558a6b66a13e6313721fd",
    "to": "/opt/ninja",
    "rename": [["(?:[^/]+\\.data/scripts|ninja/data/bin)/(ninja(?:\\.exe)?)", "bin/\\1"], ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/ninja/\\1"]]
   }
  ],
  "agent": null,
  "docker": null,
  "home_folders": [],
  "downloads": [],
  "files": [],
  "path": ["/opt/cmake/bin", "/opt/ninja/bin", "/opt/python/bin"],
  "late_path": [],
  "protected": [],
  "sshd": null,
  "user_path": ["/home/ci/.local/bin"],
  "activates": false,
  "env": {"CIBAKE_MANIFEST": "/var/lib/cibake/manifest.json", "LANG": "C.UTF-8"},
  "service_env": {"PATH": "/opt/cmake/bin:/opt/ninja/bin:/opt/python/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "CIBAKE_MANIFEST": "/var/lib/cibake/manifest.json", "LANG": "C.UTF-8"},
  "image_user": "root",
  "git_configs": ["/etc/gitconfig"],
  "services": [],
  "writable": [],
  "run": [],
  "container": {"entrypoint": null, "cmd": null, "workdir": null, "labels": {}, "keep": []},
  "manifest": {
   "path": "/var/lib/cibake/manifest.json",
   "content": {
    "format": 1,
    "name": "linux-cpu",
    "os": "debian-12",
    "arch": "x86_64",
    "target": "container",
    "tools": {"cmake": {"version": "3.31.10", "path": "/opt/cmake/bin/cmake"}, "ninja": {"version": "1.13.2", "path": "/opt/ninja/bin/ninja"}, "python": {"version": "3.11.17", "path": "/opt/python/bin/python"}},
    "cuda": [],
    "environments": {"default": {"prefix": "/opt/python", "python": "/opt/python/bin/python"}},
    "packages": [
     {"group": "apt", "kind": "apt", "name": "g++", "version": "4:12.2.0-3", "sha256": "8a91dce3e218585b894d7e2907bd1ece6fbcca10b5f3fca3af50735d440817b9"},
     {"group": "apt", "kind": "apt", "name": "git", "version": "1:2.39.5-0+deb12u3", "sha256": "54ee2a7d8d0405acee01a914f2822b9ce759c12b2b40b91dc5ec5aa683bc9367"},
     {"group": "apt", "kind": "apt", "name": "make", "version": "4.3-4.1", "sha256": "1ed58489db92c10c83f8f9a369c3e6602c1ebfaaccaa3c0da2f33616a3a40952"},
     {"group": "base", "kind": "apt", "name": "base-files", "version": "12.4+deb12u15", "sha256": "d0347d9258871886ecabe739b1e38c37ea4db0184e983862229cdfd896a6014e"},
     {"group": "environment:default", "kind": "conda", "name": "python", "version": "3.11.17", "sha256": "71346b4f3e92884e29dd8b6e58e3d2a84926a8a79e79ee435b11eeb2257e9109"},
     {"group": "tool:cmake", "kind": "pypi", "name": "cmake", "version": "3.31.10", "sha256": "df71163e4d077cd1c727522cec47b27808b0c4ad6da23eeb6c4aa288a27a417c"},
     {"group": "tool:ninja", "kind": "pypi", "name": "ninja", "version": "1.13.2", "sha256": "273df0597bdaa58dd930a42ef1e792e1c21159f814f558a6b66a13e6313721fd"}
    ]
   }
  },
  "guest": ["/run/cibake/guest/python/bin/python3", "-I", "-B", "/run/cibake/guest/code"],
  "user_roles": null,
  "apt_sources": "deb https://mirror.example.com/debian bookworm main\ndeb https://mirror.example.com/debian bookworm-updates main\ndeb https://mirror.example.com/debian-security bookworm-security main\n",
  "layers": {"finish": {"folder": "/run/cibake/layers/finish", "prefixes": ["/opt/python"], "dated": false, "last": true, "manifest": true, "listing": false, "discard": false}}
 }
