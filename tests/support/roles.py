"""Which test covers which role. Each of those tests checks that its build ran the roles in its set."""

ON_A_WINDOWS_MACHINE = {"account", "agent", "aws_cli", "cuda", "windows_settings", "driver", "git", "job_environment"}
ON_A_WINDOWS_MACHINE |= {"manifest", "payloads", "seal", "services", "temp", "updates", "vc_runtime"}
ON_A_WINDOWS_MACHINE |= {"debuggers", "sshd", "system_path", "visual_studio", "writable"}
ON_A_LINUX_MACHINE = {"account", "agent", "aws_cli", "downloads", "driver", "job_environment", "manifest", "payloads"}
ON_A_LINUX_MACHINE |= {"run_steps", "files", "seal", "services", "sudo", "updates"}
IN_SHIPPED_IMAGES = {"windows-cpu": {"python"}}
IN_A_FRESH_CONTAINER = {"apt", "python", "jobs", "logs"}  # a shipped container may reuse their stages
ELSEWHERE = {"docker", "dnf", "toolcache"}  # vm/test_gpu_runner.py, build/test_rpm.py and suites/test_any_tool.py
ELSEWHERE |= {"cmake"}  # test_collection.py; in a shipped image, the host has unpacked the tools already
ONLY_READ = {"activation"}  # it changes nothing; the Linux machine's test looks at what the later roles make of it
