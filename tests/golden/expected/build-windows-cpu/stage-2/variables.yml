cibake: !unsafe 
 {
  "windows": true,
  "machine": false,
  "state": "C:\\ProgramData\\cibake",
  "hold": "C:\\ProgramData\\cibake\\hold",
  "user": {"name": "ci", "uid": null, "groups": [], "sudo": false, "home": "C:\\Users\\ci", "system": false},
  "debs": [],
  "vc_runtime": [
   {
    "group": "vc-runtime",
    "name": "vc14_runtime",
    "version": "14.51.36247",
    "file": "P:\\DIGEST\\environment.tar",
    "sha256": "d8f719dc27dff7c8bd7753d167484bc604a124052d381e982d158c6d85803062",
    "to": "C:\\Windows\\System32",
    "rename": [["[^/]+\\.dll", "\\g<0>"]]
   }
  ],
  "vc_redist": null,
  "git": null,
  "aws_cli": null,
  "debuggers": null,
  "visual_studio": null,
  "driver": null,
  "auto_updates": false,
  "defender_exclusions": [],
  "long_paths": true,
  "toolkits": [],
  "early": {},
  "environments": [
   {
    "file": "P:\\DIGEST\\environment.tar",
    "sha256": "af7f44f012e04741617e51af5075ab81e5dbe1f52baa5e138cabc54e128ca438",
    "to": "C:\\tools\\python",
    "group": "environment:default",
    "name": "default",
    "path": ["C:\\tools\\python", "C:\\tools\\python\\Library\\mingw-w64\\bin", "C:\\tools\\python\\Library\\usr\\bin", "C:\\tools\\python\\Library\\bin", "C:\\tools\\python\\Scripts"],
    "packages": [["python", "3.11.16"], ["vc14_runtime", "14.51.36247"]],
    "wheels": [],
    "python": "C:\\tools\\python\\python.exe",
    "activate": false
   }
  ],
  "toolcache": null,
  "tools": [
   {
    "group": "tool:cmake",
    "name": "cmake",
    "version": "3.31.10",
    "file": "P:\\05f6f48889ccf07455994a67582995f91afe4a362c6519f6243995dc0870c061\\cmake-3.31.10-py3-none-win_amd64.whl",
    "sha256": "05f6f48889ccf07455994a67582995f91afe4a362c6519f6243995dc0870c061",
    "to": "C:\\tools\\cmake",
    "rename": [["cmake/data/(.+)", "\\1"], ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/cmake/\\1"]]
   },
   {
    "group": "tool:ninja",
    "name": "ninja",
    "version": "1.13.2",
    "file": "P:\\ded8538b41962f78229f9eed0b7374e2752115e618dd4991947d6d25708f92ad\\ninja-1.13.2-py3-none-win_amd64.whl",
    "sha256": "ded8538b41962f78229f9eed0b7374e2752115e618dd4991947d6d25708f92ad",
    "to": "C:\\tools\\ninja",
    "rename": [["(?:[^/]+\\.data/scripts|ninja/data/bin)/(ninja(?:\\.exe)?)", "bin/\\1"], ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/ninja/\\1"]]
   },
   {
    "file": "P:\\DIGEST\\environment.tar",
    "sha256": "a43cb084cc6d8cc9720f22b265463fe5b729c0822a0763aa7d7a78c9e8586dd4",
    "to": "C:\\tools\\pwsh",
    "group": "tool:pwsh",
    "name": "pwsh",
    "version": "7.5.4",
    "links": {},
    "texts": {}
   }
  ],
  "agent": null,
  "docker": null,
  "home_folders": [],
  "downloads": [],
  "files": [],
  "path": [
   "C:\\tools\\cmake\\bin",
   "C:\\tools\\ninja\\bin",
   "C:\\tools\\pwsh\\powershell",
   "C:\\tools\\python",
   "C:\\tools\\python\\Library\\mingw-w64\\bin",
   "C:\\tools\\python\\Library\\usr\\bin",
   "C:\\tools\\python\\Library\\bin",
   "C:\\tools\\python\\Scripts"
  ],
  "late_path": [],
  "protected": [],
  "sshd": null,
  "user_path": [],
  "activates": false,
  "env": {"CIBAKE_MANIFEST": "C:\\ProgramData\\cibake\\manifest.json"},
  "service_env": {},
  "image_user": "ci",
  "git_configs": [],
  "services": [],
  "writable": [],
  "run": [],
  "container": {"entrypoint": null, "cmd": null, "workdir": null, "labels": {}, "keep": []},
  "manifest": {
   "path": "C:\\ProgramData\\cibake\\manifest.json",
   "content": {
    "format": 1,
    "name": "windows-cpu",
    "os": "windows-2022",
    "arch": "x86_64",
    "target": "wine",
    "tools": {
     "cmake": {"version": "3.31.10", "path": "C:\\tools\\cmake\\bin\\cmake.exe"},
     "ninja": {"version": "1.13.2", "path": "C:\\tools\\ninja\\bin\\ninja.exe"},
     "pwsh": {"version": "7.5.4", "path": "C:\\tools\\pwsh\\powershell\\pwsh.exe"},
     "python": {"version": "3.11.16", "path": "C:\\tools\\python\\python.exe"}
    },
    "cuda": [],
    "environments": {"default": {"prefix": "C:\\tools\\python", "python": "C:\\tools\\python\\python.exe"}},
    "packages": [
     {"group": "environment:default", "kind": "conda", "name": "python", "version": "3.11.16", "sha256": "6f1b905e315664f83e7d9cd89f794432b93e2da7041151b2a3a9efe5c3d8925e"},
     {"group": "environment:default", "kind": "conda", "name": "vc14_runtime", "version": "14.51.36247", "sha256": "d8f719dc27dff7c8bd7753d167484bc604a124052d381e982d158c6d85803062"},
     {"group": "tool:cmake", "kind": "pypi", "name": "cmake", "version": "3.31.10", "sha256": "05f6f48889ccf07455994a67582995f91afe4a362c6519f6243995dc0870c061"},
     {"group": "tool:ninja", "kind": "pypi", "name": "ninja", "version": "1.13.2", "sha256": "ded8538b41962f78229f9eed0b7374e2752115e618dd4991947d6d25708f92ad"},
     {"group": "tool:pwsh", "kind": "conda", "name": "powershell", "version": "7.5.4", "sha256": "ab38607b8fc68f5fd6f5f7992184e1587e450c41ea2938fc27caa4d79d67c03b"},
     {"group": "vc-runtime", "kind": "conda", "name": "vc14_runtime", "version": "14.51.36247", "sha256": "d8f719dc27dff7c8bd7753d167484bc604a124052d381e982d158c6d85803062"}
    ]
   }
  },
  "guest": ["C:\\cibake-guest\\python\\python.exe", "-I", "-B", "C:\\cibake-guest\\code"],
  "user_roles": null
 }
