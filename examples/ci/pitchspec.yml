# Checks a repository's OpenCL kernels and audits a library, with no GPU. Copy this file into .github/workflows/.
# It takes pitchspec from a submodule. For a repository on GitHub, write `uses: OWNER/pitchspec@COMMIT`.
name: pitchspec

on: [push, pull_request]

permissions:
  contents: read
  security-events: write # To show findings on their lines.

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: ./third_party/pitchspec
        with:
          command: check kernels
          shard: ${{ matrix.shard }}/${{ strategy.job-total }}

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: ./third_party/pitchspec
        with:
          command: merge

  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          submodules: true
      - uses: ./third_party/pitchspec
        with:
          name: audit
          command: audit ggml . --known-failures known.txt
