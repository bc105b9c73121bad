name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        command: [.ci/run, scripts/cross portable]
    container:
      image: rust:1.95-bookworm
      # The tests make namespaces and mounts, and leave orphans for an init to reap.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: ${{ matrix.command }}

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - name: Install the GNU programs that the tests' own scripts use
        run: |
          brew install bash coreutils gnu-sed util-linux
          for formula in coreutils gnu-sed; do
            echo "$(brew --prefix "$formula")/libexec/gnubin" >>"$GITHUB_PATH"
          done
          ln -s "$(brew --prefix util-linux)/bin/setsid" "$(brew --prefix)/bin/"
      - run: scripts/test
