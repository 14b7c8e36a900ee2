---
argument_specs:
  main:
    short_description: Install Debian packages from files, with no network
    options:
      apt_files:
        type: list
        elements: str
        default: []
        description: The paths of the .deb files on the host. A build takes it from C(cibake.debs).
      apt_sources:
        type: str
        description: >-
          The content of /etc/apt/sources.list. Without it, the file is left as it is. A build takes it from
          C(cibake.apt_sources).
      apt_fixed_date:
        type: bool
        default: false
        description: >-
          Gives the packages' scripts a fixed SOURCE_DATE_EPOCH, so that the accounts that they add hold no date of
          the build. A container build sets it.
      apt_archives:
        type: str
        description: >-
          A folder that holds the files under the names of apt's own cache, which spares apt hashing them. A container
          build sets it.
