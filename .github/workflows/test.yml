name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: make test and make test-full
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: read # to check the code out
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Make room for the images
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      # The tests compare with Debian 12's glibc and Wine, and need root to start containers and namespaces.
      # They mount overlays under the volumes, which Docker's own overlay could not hold.
      - name: Run the tests on Debian 12
        run: |
          docker run --rm --init --privileged --volume "$PWD:/checkout:ro" \
            --volume /root --volume /tmp --volume /var/tmp --volume /var/lib/containers \
            debian:12 sh -ec 'cp -R /checkout /root/cibake; /root/cibake/.ci/run'
