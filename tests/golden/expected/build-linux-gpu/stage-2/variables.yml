cibake: !unsafe 
 {
  "windows": false,
  "machine": false,
  "state": "/var/lib/cibake",
  "hold": "/var/lib/cibake/hold",
  "user": {"name": "ci", "uid": null, "groups": [], "sudo": false, "home": "/home/ci", "system": false},
  "toolkits": [
   {
    "prefix": "/usr/local/cuda-13.0",
    "default": true,
    "archives": [
     {
      "group": "cuda:13.0.2",
      "name": "nvidia-cublas",
      "version": "13.1.0.3",
      "file": "/run/cibake/payloads/8b9441977cd4ed5b34725886c8fea1e70c1c6c3b090d6b923e62569a2e725bad/nvidia_cublas-13.1.0.3-py3-none-manylinux_2_27_x86_64.whl",
      "sha256": "8b9441977cd4ed5b34725886c8fea1e70c1c6c3b090d6b923e62569a2e725bad",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/74f010d2229fc306ba14c4344f88b2290efc6f8aee8138956e60dd98799d1e1d/nvidia_cuda_cccl-13.0.85-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
      "sha256": "74f010d2229fc306ba14c4344f88b2290efc6f8aee8138956e60dd98799d1e1d",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/b4cbfe6403c598626a3352636c94bb39ac9357023a8c53c4138a0ecadae032ce/nvidia_cuda_crt-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
      "sha256": "b4cbfe6403c598626a3352636c94bb39ac9357023a8c53c4138a0ecadae032ce",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/3b7cf7205c3bfc5f8bd9b270a757097ff7b5c7d5861ead78244c33c825a78608/nvidia_cuda_nvcc-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
      "sha256": "3b7cf7205c3bfc5f8bd9b270a757097ff7b5c7d5861ead78244c33c825a78608",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/4bccc26afb4060e4c1a89b9f25de68f2fba509c37618e436dbb66d7a006bf1e8/nvidia_cuda_nvrtc-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl",
      "sha256": "4bccc26afb4060e4c1a89b9f25de68f2fba509c37618e436dbb66d7a006bf1e8",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/e9a164c5c0f88d8e1d3f8ec890447854c38c1d14d8fd49f9297630c17e22b384/nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
      "sha256": "e9a164c5c0f88d8e1d3f8ec890447854c38c1d14d8fd49f9297630c17e22b384",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/7c13ed905bb226c4f49dd139fa045857f5c77fd186259b9af306aca2f267ba65/nvidia_cudnn_cu13-9.29.0.40-py3-none-manylinux_2_27_x86_64.whl",
      "sha256": "7c13ed905bb226c4f49dd139fa045857f5c77fd186259b9af306aca2f267ba65",
      "to": "/usr/local/cuda-13.0",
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
      "file": "/run/cibake/payloads/e7a89e27b01e37991d3d2711bd426561321eedf340862b6101132aa7ec00f535/nvidia_nvvm-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl",
      "sha256": "e7a89e27b01e37991d3d2711bd426561321eedf340862b6101132aa7ec00f535",
      "to": "/usr/local/cuda-13.0",
      "rename": [
       ["nvidia/[^/]+/include/(?!.*__init__\\.py$)(.+)", "include/\\1"],
       ["nvidia/[^/]+/bin/x86_64/(.+)", "bin/x64/\\1"],
       ["nvidia/[^/]+/(?!.*__init__\\.py$)(.+)", "\\1"],
       ["(?i)[^/]+\\.dist-info/(?:licenses/)?(licen[sc]e[^/]*)", "licenses/nvidia-nvvm/\\1"]
      ]
     }
    ],
    "environments": [],
    "libraries": "/usr/local/cuda-13.0/lib"
   }
  ],
  "early": {},
  "environments": [
   {
    "file": "",
    "to": "/opt/python",
    "group": "environment:default",
    "name": "default",
    "sha256": "8d2e4fb39d36360a4ab0c4d7aec48e103f964fc2254201a835c28ca516cc4898",
    "path": ["/opt/python/bin"],
    "packages": [["python", "3.11.17"]],
    "wheels": [],
    "python": "/opt/python/bin/python",
    "activate": false
   }
  ],
  "toolcache": null,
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
  "path": ["/opt/cmake/bin", "/opt/ninja/bin", "/usr/local/cuda-13.0/bin", "/opt/python/bin"],
  "late_path": [],
  "protected": [],
  "sshd": null,
  "user_path": ["/home/ci/.local/bin"],
  "activates": false,
  "env": {"CIBAKE_MANIFEST": "/var/lib/cibake/manifest.json", "LANG": "C.UTF-8", "CUDA_PATH_V13_0": "/usr/local/cuda-13.0", "CUDA_PATH": "/usr/local/cuda-13.0", "CUDA_HOME": "/usr/local/cuda-13.0"},
  "service_env": {
   "PATH": "/opt/cmake/bin:/opt/ninja/bin:/usr/local/cuda-13.0/bin:/opt/python/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
   "CIBAKE_MANIFEST": "/var/lib/cibake/manifest.json",
   "LANG": "C.UTF-8",
   "CUDA_PATH_V13_0": "/usr/local/cuda-13.0",
   "CUDA_PATH": "/usr/local/cuda-13.0",
   "CUDA_HOME": "/usr/local/cuda-13.0"
  },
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
    "name": "linux-gpu",
    "os": "debian-12",
    "arch": "x86_64",
    "target": "container",
    "tools": {
     "cmake": {"version": "3.31.10", "path": "/opt/cmake/bin/cmake"},
     "ninja": {"version": "1.13.2", "path": "/opt/ninja/bin/ninja"},
     "python": {"version": "3.11.17", "path": "/opt/python/bin/python"},
     "nvcc": {"version": "13.0.88", "path": "/usr/local/cuda-13.0/bin/nvcc"}
    },
    "cuda": [{"version": "13.0.2", "prefix": "/usr/local/cuda-13.0", "default": true}],
    "environments": {"default": {"prefix": "/opt/python", "python": "/opt/python/bin/python"}},
    "packages": [
     {"group": "apt", "kind": "apt", "name": "g++", "version": "4:12.2.0-3", "sha256": "8a91dce3e218585b894d7e2907bd1ece6fbcca10b5f3fca3af50735d440817b9"},
     {"group": "apt", "kind": "apt", "name": "git", "version": "1:2.39.5-0+deb12u3", "sha256": "54ee2a7d8d0405acee01a914f2822b9ce759c12b2b40b91dc5ec5aa683bc9367"},
     {"group": "apt", "kind": "apt", "name": "make", "version": "4.3-4.1", "sha256": "1ed58489db92c10c83f8f9a369c3e6602c1ebfaaccaa3c0da2f33616a3a40952"},
     {"group": "base", "kind": "apt", "name": "base-files", "version": "12.4+deb12u15", "sha256": "d0347d9258871886ecabe739b1e38c37ea4db0184e983862229cdfd896a6014e"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cublas", "version": "13.1.0.3", "sha256": "8b9441977cd4ed5b34725886c8fea1e70c1c6c3b090d6b923e62569a2e725bad"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-cccl", "version": "13.0.85", "sha256": "74f010d2229fc306ba14c4344f88b2290efc6f8aee8138956e60dd98799d1e1d"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-crt", "version": "13.0.88", "sha256": "b4cbfe6403c598626a3352636c94bb39ac9357023a8c53c4138a0ecadae032ce"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-nvcc", "version": "13.0.88", "sha256": "3b7cf7205c3bfc5f8bd9b270a757097ff7b5c7d5861ead78244c33c825a78608"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-nvrtc", "version": "13.0.88", "sha256": "4bccc26afb4060e4c1a89b9f25de68f2fba509c37618e436dbb66d7a006bf1e8"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cuda-runtime", "version": "13.0.96", "sha256": "e9a164c5c0f88d8e1d3f8ec890447854c38c1d14d8fd49f9297630c17e22b384"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-cudnn-cu13", "version": "9.29.0.40", "sha256": "7c13ed905bb226c4f49dd139fa045857f5c77fd186259b9af306aca2f267ba65"},
     {"group": "cuda:13.0.2", "kind": "pypi", "name": "nvidia-nvvm", "version": "13.0.88", "sha256": "e7a89e27b01e37991d3d2711bd426561321eedf340862b6101132aa7ec00f535"},
     {"group": "environment:default", "kind": "conda", "name": "python", "version": "3.11.17", "sha256": "71346b4f3e92884e29dd8b6e58e3d2a84926a8a79e79ee435b11eeb2257e9109"},
     {"group": "tool:cmake", "kind": "pypi", "name": "cmake", "version": "3.31.10", "sha256": "df71163e4d077cd1c727522cec47b27808b0c4ad6da23eeb6c4aa288a27a417c"},
     {"group": "tool:ninja", "kind": "pypi", "name": "ninja", "version": "1.13.2", "sha256": "273df0597bdaa58dd930a42ef1e792e1c21159f814f558a6b66a13e6313721fd"}
    ]
   }
  },
  "guest": ["/run/cibake/guest/python/bin/python3", "-I", "-B", "/run/cibake/guest/code"],
  "user_roles": null,
  "apt_sources": "deb https://mirror.example.com/debian bookworm main\ndeb https://mirror.example.com/debian bookworm-updates main\ndeb https://mirror.example.com/debian-security bookworm-security main\n",
  "layers": {
   "cuda": {"folder": "/run/cibake/layers/cuda", "prefixes": ["/opt/python"], "dated": false, "last": false, "manifest": false, "listing": false, "discard": false},
   "python": {"folder": "/run/cibake/layers/python", "prefixes": ["/opt/python"], "dated": false, "last": false, "manifest": false, "listing": false, "discard": false},
   "finish": {"folder": "/run/cibake/layers/finish", "prefixes": ["/opt/python"], "dated": false, "last": true, "manifest": true, "listing": false, "discard": false}
  }
 }
