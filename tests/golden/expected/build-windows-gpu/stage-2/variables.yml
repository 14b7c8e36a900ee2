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
  "toolkits": [
   {
    "prefix": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
    "default": true,
    "archives": [
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cublas",
      "version": "13.1.0.3",
      "file": "P:\\31e97a637da5fc5e24ddfa58558153256d1a5c95aea491f311fa9ec5bdfee548\\nvidia_cublas-13.1.0.3-py3-none-win_amd64.whl",
      "sha256": "31e97a637da5fc5e24ddfa58558153256d1a5c95aea491f311fa9ec5bdfee548",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cublas/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cuda-cccl",
      "version": "13.0.85",
      "file": "P:\\8e4dd77c95cc8cd7e7dcb2b06e4fc8edcb945d37f0c54e576c6fb0bf3d7a4670\\nvidia_cuda_cccl-13.0.85-py3-none-win_amd64.whl",
      "sha256": "8e4dd77c95cc8cd7e7dcb2b06e4fc8edcb945d37f0c54e576c6fb0bf3d7a4670",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cuda-cccl/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cuda-crt",
      "version": "13.0.88",
      "file": "P:\\1cb240cc96e6bf68a6df63a9a49f6ffdc6075b1bbf80525dc0f312c8704df2ff\\nvidia_cuda_crt-13.0.88-py3-none-win_amd64.whl",
      "sha256": "1cb240cc96e6bf68a6df63a9a49f6ffdc6075b1bbf80525dc0f312c8704df2ff",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cuda-crt/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cuda-nvcc",
      "version": "13.0.88",
      "file": "P:\\b1e097ecfa68fe7f0ec4de7a6d41c6573117d96f2d7d56dc9e572f72d348fb52\\nvidia_cuda_nvcc-13.0.88-py3-none-win_amd64.whl",
      "sha256": "b1e097ecfa68fe7f0ec4de7a6d41c6573117d96f2d7d56dc9e572f72d348fb52",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cuda-nvcc/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cuda-nvrtc",
      "version": "13.0.88",
      "file": "P:\\feb83c917cfc116120adee2d81ffb2ebdb12777339fab27b8dbc90e1c78ba26c\\nvidia_cuda_nvrtc-13.0.88-py3-none-win_amd64.whl",
      "sha256": "feb83c917cfc116120adee2d81ffb2ebdb12777339fab27b8dbc90e1c78ba26c",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cuda-nvrtc/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cuda-runtime",
      "version": "13.0.96",
      "file": "P:\\13106153ae3edfcd7ef79375780a80100d06ccc71ace31b0bcd216730dfc3112\\nvidia_cuda_runtime-13.0.96-py3-none-win_amd64.whl",
      "sha256": "13106153ae3edfcd7ef79375780a80100d06ccc71ace31b0bcd216730dfc3112",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cuda-runtime/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cudnn-cu13",
      "version": "9.29.0.40",
      "file": "P:\\e62de128cf5cf8224c9aa1c4553ce8a7746bdc9eceb6749d62bd1b56f10cb5d8\\nvidia_cudnn_cu13-9.29.0.40-py3-none-win_amd64.whl",
      "sha256": "e62de128cf5cf8224c9aa1c4553ce8a7746bdc9eceb6749d62bd1b56f10cb5d8",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-cudnn-cu13/\\1"]
      ]
     },
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-nvvm",
      "version": "13.0.88",
      "file": "P:\\9e1f76e6a55dee23a0f0e8a09793eaf8087e88b8c8515548d665a180c34a1590\\nvidia_nvvm-13.0.88-py3-none-win_amd64.whl",
      "sha256": "9e1f76e6a55dee23a0f0e8a09793eaf8087e88b8c8515548d665a180c34a1590",
      "to": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-nvvm/\\1"]
      ]
     }
    ],
    "environments": [],
    "libraries": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0\\lib"
   }
  ],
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
   "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0\\bin",
   "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0\\bin\\x64",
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
  "env": {
   "CIBAKE_MANIFEST": "C:\\ProgramData\\cibake\\manifest.json",
   "CUDA_PATH_V13_0": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
   "CUDA_PATH": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0",
   "CUDA_HOME": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0"
  },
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
    "name": "windows-gpu",
    "os": "windows-2022",
    "arch": "x86_64",
    "target": "wine",
    "tools": {
     "cmake": {"version": "3.31.10", "path": "C:\\tools\\cmake\\bin\\cmake.exe"},
     "ninja": {"version": "1.13.2", "path": "C:\\tools\\ninja\\bin\\ninja.exe"},
     "pwsh": {"version": "7.5.4", "path": "C:\\tools\\pwsh\\powershell\\pwsh.exe"},
     "python": {"version": "3.11.16", "path": "C:\\tools\\python\\python.exe"},
     "nvcc": {"version": "13.0.88", "path": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0\\bin\\nvcc.exe"}
    },
    "cuda": [{"version": "13.0.2", "prefix": "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v13.0", "default": true}],
    "environments": {"default": {"prefix": "C:\\tools\\python", "python": "C:\\tools\\python\\python.exe"}},
    "packages": [
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cublas", "version": "13.1.0.3", "sha256": "31e97a637da5fc5e24ddfa58558153256d1a5c95aea491f311fa9ec5bdfee548"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-cccl", "version": "13.0.85", "sha256": "8e4dd77c95cc8cd7e7dcb2b06e4fc8edcb945d37f0c54e576c6fb0bf3d7a4670"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-crt", "version": "13.0.88", "sha256": "1cb240cc96e6bf68a6df63a9a49f6ffdc6075b1bbf80525dc0f312c8704df2ff"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-nvcc", "version": "13.0.88", "sha256": "b1e097ecfa68fe7f0ec4de7a6d41c6573117d96f2d7d56dc9e572f72d348fb52"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-nvrtc", "version": "13.0.88", "sha256": "feb83c917cfc116120adee2d81ffb2ebdb12777339fab27b8dbc90e1c78ba26c"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-runtime", "version": "13.0.96", "sha256": "13106153ae3edfcd7ef79375780a80100d06ccc71ace31b0bcd216730dfc3112"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cudnn-cu13", "version": "9.29.0.40", "sha256": "e62de128cf5cf8224c9aa1c4553ce8a7746bdc9eceb6749d62bd1b56f10cb5d8"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-nvvm", "version": "13.0.88", "sha256": "9e1f76e6a55dee23a0f0e8a09793eaf8087e88b8c8515548d665a180c34a1590"},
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
