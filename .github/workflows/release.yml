name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RECADO_RELEASE_URL: ${{ github.server_url }}/${{ github.repository }}/releases/download/${{ github.ref_name }}

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  packages:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.95-bookworm
      options: --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - run: scripts/test-install
      - run: scripts/cross test-arm
      - run: scripts/package all
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/packages/recado*
          if-no-files-found: error

  try-on-macos:
    needs: packages
    runs-on: macos-15
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: brew install tmux && python3 -m venv env && env/bin/pip install --no-index ./*macosx*.whl
      - run: env/bin/recado demo && env/bin/recado doctor | grep 'both stages'

  publish:
    needs: [test, try-on-macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    environment: release
    permissions:
      contents: write
      # PyPI and npm trust this workflow by its identity, so no token is stored.
      id-token: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" ./*.tar.gz ./*.sha256 recado.rb
        env:
          GH_TOKEN: ${{ github.token }}
      - run: mkdir dist && mv ./*.whl dist/
      - uses: pypa/gh-action-pypi-publish@release/v1
      - name: Publish each system's npm package, and then the one that needs them
        run: for package in ./recado-{darwin,linux}-*.tgz ./recado-[0-9]*.tgz; do npm publish "$package"; done
