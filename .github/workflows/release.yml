# A tag such as v0.1.0 builds the wheel, tests it in a bare root, and attaches it to a release, where the Action finds it.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    # The wheel needs a glibc about as new as the one that it is built with, so this is older than the runner.
    container: rust:1-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make wheel
      - name: Check that the tag is the wheel's version
        if: github.ref_type == 'tag'
        run: ls target/wheels/cufix-"${GITHUB_REF_NAME#v}"-*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel
          path: target/wheels/*.whl
          if-no-files-found: error
  test:
    needs: build
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: wheel
          path: target/wheels
      - run: sudo apt-get update && sudo apt-get install -y debootstrap debian-archive-keyring
      - run: sudo tests/wheel/in-bare-root target/wheels/cufix-*.whl
  release:
    if: github.ref_type == 'tag'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: wheel
      - run: gh release create "$GITHUB_REF_NAME" ./*.whl --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
