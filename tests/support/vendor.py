"""Vendors' servers on loopback, and the spec keys that point at them."""

import json

from support import stand_ins
from support.servers import Server, sha256

VERSIONS = {
    "openssh": "9.8.3.0p2-Preview",
    "vc_redist": "14.44.35211.0",
    "visual_studio": "17.14.41",
    "git": "2.55.0.5",
    "aws_cli": "2.33.10",
    "driver": "580.95.05",
    "github": "2.338.0",
    "gitlab": "19.5.1",
}
_CUDA_13 = {
    "cuda_nvcc": ["bin/nvcc.exe"],
    "cuda_crt": ["include/crt/host_config.h"],
    "cuda_cccl": ["include/nv/target"],
    "libnvvm": ["nvvm/bin/cicc.exe"],
    "cuda_cudart": ["bin/x64/cudart64_13.dll", "include/cuda_runtime.h", "lib/x64/cudart.lib"],
    "cuda_nvrtc": ["bin/x64/nvrtc64_130_0.dll", "lib/x64/nvrtc.lib"],
    "libcublas": ["bin/x64/cublas64_13.dll", "lib/cublas.lib"],
    "visual_studio_integration": ["visual_studio_integration/MSBuildExtensions/CUDA 13.0.props"],
}


def _file(item, windows):
    version = VERSIONS[item]
    match item:
        case "openssh":
            return "OpenSSH-Win64.zip", stand_ins.openssh()
        case "vc_redist":
            return "VC_redist.x64.exe", stand_ins.vc_redist()
        case "visual_studio":
            return "vs_BuildTools.exe", stand_ins.visual_studio()
        case "git":
            return "Git-64-bit.exe", stand_ins.git(version)
        case "aws_cli" if windows:
            return "AWSCLIV2.msi", stand_ins.windows_aws_cli(version)
        case "aws_cli":
            return "awscli-exe-linux-x86_64.zip", stand_ins.linux_aws_cli(version)
        case "driver" if windows:
            return "driver.exe", stand_ins.windows_driver(version)
        case "driver":
            return "NVIDIA-Linux-x86_64.run", stand_ins.linux_driver(version)
        case "github":
            return "actions-runner" + (".zip" if windows else ".tar.gz"), stand_ins.github_runner(version, windows)
    return "gitlab-runner" + (".exe" if windows else ""), stand_ins.gitlab_runner(version, windows)


def vendor_files(url, family, *items):
    """The files to serve at `url`, by path, and the spec keys that name them.

    `items` are keys of `VERSIONS`. A Windows machine always needs `openssh` and `vc_redist`, so they come unasked.
    """
    files, spec = {}, {}
    for item in [*(["openssh", "vc_redist"] if family == "windows" else []), *items]:
        name, data = _file(item, family == "windows")
        files[f"/{family}/{name}"] = data
        entry = {"version": VERSIONS[item], "url": f"{url}/{family}/{name}"}
        if item in ("openssh", "vc_redist"):
            spec.setdefault("windows", {})[item] = entry
        elif item in ("github", "gitlab"):
            spec["runner"] = entry | {"kind": item}
        else:
            spec[item] = entry | ({"toolset": "14.44", "sdk": "10.0.26100"} if item == "visual_studio" else {})
        if item == "visual_studio":
            files["/windows/vs_installer.opc"] = b"installer"
            spec[item]["installer_url"] = f"{url}/windows/vs_installer.opc"
    return files, spec


class Vendors(Server):
    def fragment(self, family, *items):
        files, spec = vendor_files(self.url, family, *items)
        self.files |= files
        return spec

    def add_cuda(self, release="13.0.2", platform="windows-x86_64"):
        """NVIDIA's redist tree, for a `cuda` entry with `redist` set to this server's URL."""
        manifest = {
            name: {"version": "13.0.88", platform: self._archive("cuda", name, f"{release}.88", paths)}
            for name, paths in _CUDA_13.items()
        }
        self._manifest("cuda", release, manifest)

    def add_cudnn(self, release="9.13.0", variants=("12", "13")):
        paths = ["bin/cudnn64_9.dll", "include/cudnn.h", "lib/x64/cudnn.lib"]
        archives = {f"cuda{v}": self._archive("cudnn", "cudnn", f"{release}.50_cuda{v}", paths) for v in variants}
        entry = {"version": f"{release}.50", "cuda_variant": list(variants), "windows-x86_64": archives}
        self._manifest("cudnn", release, {"cudnn": entry})

    def _archive(self, product, name, version, paths):
        stem = f"{name}-windows-x86_64-{version}-archive"
        data = stand_ins.zipped({f"{stem}/{path}": stem for path in [*paths, "LICENSE"]})
        path = f"{name}/windows-x86_64/{stem}.zip"
        self.files[f"/{product}/redist/{path}"] = data
        return {"relative_path": path, "sha256": sha256(data), "size": str(len(data))}

    def _manifest(self, product, release, components):
        folder, name = f"/{product}/redist/", f"redistrib_{release}.json"
        self.files[folder + name] = json.dumps({"release_label": release, **components}).encode()
        self.files[folder] = self.files.get(folder, b"") + f"<a href='{name}'>{name}</a>".encode()
