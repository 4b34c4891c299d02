# Checks a repository's OpenCL kernels and audits a library, with no GPU.
# Copy this file into .github/workflows/ and fill in `env`.
name: pitchspec

on: [push, pull_request]

permissions:
  contents: read

env:
  # pitchspec is on no package index. Give git+URL@COMMIT, or a path such as ./third_party/pitchspec.
  PITCHSPEC_SOURCE: ""
  # The folder that holds the .cl files.
  KERNELS: kernels
  # The words after `pitchspec audit`, such as `openvino --op softmax`. Paths start at the top of the repository.
  AUDIT: ggml . --known-failures known.txt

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
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install PoCL
        run: sudo apt-get update && sudo apt-get install -y --no-install-recommends pocl-opencl-icd
      # Downloads, built kernels and counterexamples. A cache is never overwritten, so each run saves a new one.
      - id: restore
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.cache/pip
            ~/.cache/pitchspec
          key: pitchspec-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pitchspec-${{ matrix.shard }}-
      - name: Install pitchspec
        run: pip install "${PITCHSPEC_SOURCE:?fill in PITCHSPEC_SOURCE}"
      - name: Check the kernels
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: pitchspec check "$KERNELS" --jobs "$(nproc)" --shard "$SHARD/$SHARDS" --json "shard-$SHARD.json"
      # Saved after a failure too, so that the next run tries the counterexample first.
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.cache/pip
            ~/.cache/pitchspec
          key: ${{ steps.restore.outputs.cache-primary-key }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
          overwrite: true

  report:
    needs: check
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install pitchspec
        run: pip install "${PITCHSPEC_SOURCE:?fill in PITCHSPEC_SOURCE}"
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          merge-multiple: true
      - name: Merge the shards
        run: pitchspec merge shard-*.json --json report.json --junit report.xml --html report.html
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: report
          path: report.*
          overwrite: true

  audit:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      # The runtime of `pitchspec setup`, the library's built host, and its built kernels.
      - id: restore
        uses: actions/cache/restore@v5
        with:
          path: |
            ~/.local/share/pitchspec
            ~/.cache/pitchspec
          key: pitchspec-audit-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: pitchspec-audit-
      # For OpenVINO add `pip install openvino`, and for CLBlast `sudo apt-get install -y libclblast1`.
      - name: Install pitchspec
        run: pip install "${PITCHSPEC_SOURCE:?fill in PITCHSPEC_SOURCE}" && pitchspec setup
      - name: Audit the library
        run: mapfile -t words < <(xargs -n 1 printf '%s\n' <<< "$AUDIT") && pitchspec audit --junit audit.xml --html audit.html "${words[@]}"
      - if: ${{ !cancelled() }}
        uses: actions/cache/save@v5
        with:
          path: |
            ~/.local/share/pitchspec
            ~/.cache/pitchspec
          key: ${{ steps.restore.outputs.cache-primary-key }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: audit
          path: audit.*
          overwrite: true
