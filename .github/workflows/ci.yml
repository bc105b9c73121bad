name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      # The tests make namespaces and mounts, and leave orphans for an init to reap.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  archive:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1.95-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # It builds the archive with scripts/archive, and tries it.
      - run: scripts/test-install
      - uses: actions/upload-artifact@v4
        with:
          name: recado
          path: target/archive/
          if-no-files-found: error
