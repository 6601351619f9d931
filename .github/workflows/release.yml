# Pushing a tag such as v0.1.0 makes a draft release with a binary for each platform.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: write

jobs:
  draft:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: taiki-e/create-gh-release-action@v1
        with:
          draft: true
          token: ${{ github.token }}

  binary:
    needs: draft
    strategy:
      fail-fast: false
      matrix:
        include:
          # An older image, so that the binary also runs on an older glibc.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-latest, target: x86_64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    steps:
      # The crate reaches the WIT and the SDKs through symbolic links.
      - run: git config --global core.symlinks true
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - uses: taiki-e/upload-rust-binary-action@v1
        with:
          bin: cattery
          target: ${{ matrix.target }}
          locked: true
          include: LICENSE,README.md
          checksum: sha256
          token: ${{ github.token }}
