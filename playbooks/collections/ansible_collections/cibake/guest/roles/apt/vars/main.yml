---
__apt_install:
  - apt-get
  - install
  - --yes
  - --no-install-recommends
  - --allow-downgrades
  - --no-remove
  - -oDir::Etc::SourceList=/dev/null
  - -oDir::Etc::SourceParts=/dev/null
  - -oDir::Cache::pkgcache=
  - -oDir::Cache::srcpkgcache=
  - -oAPT::Sandbox::User=root
  - -oDPkg::Lock::Timeout=600
  - -oDpkg::Use-Pty=false
  - -oDpkg::Options::=--force-unsafe-io
  - -oDpkg::Options::=--force-confold
__apt_cache: "{{ ['-oDir::Cache::archives=' ~ apt_archives] if apt_archives else [] }}"
