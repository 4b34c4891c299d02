name: pitchspec
description: Check OpenCL kernels, audit a library or sanitize a program, with no GPU.

inputs:
  command:
    description: The words after `pitchspec`, such as `check kernels` or `audit ggml . --known-failures known.txt`.
    required: true
  shard:
    description: I/N, to do the Ith of N shares of the work. A last job joins them with `merge`.
    default: ""
  name:
    description: Tells this use from others in the repository, in the names of caches, artifacts and alerts.
    default: pitchspec
  alerts:
    description: "Whether findings are shown on their lines. That needs code scanning, and `security-events: write`."
    default: "true"

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
      with:
        python-version: "3.12"
    # The runtime, built kernels and counterexamples. A cache is never overwritten, so each run saves a new one.
    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: |
          ~/.cache/pip
          ~/.cache/pitchspec
          ~/.local/share/pitchspec
        key: ${{ inputs.name }}-(${{ inputs.command == 'merge' && 'merge' || inputs.shard }})-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-(${{ inputs.command == 'merge' && 'merge' || inputs.shard }})-
    - name: Install pitchspec
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: pip install "$GITHUB_ACTION_PATH" && { [ "$COMMAND" = merge ] || pitchspec setup; }
    - if: inputs.command == 'merge'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.name }}-shard-*
        path: ${{ runner.temp }}/${{ inputs.name }}-shards
    - id: run
      name: Run pitchspec
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SHARD: ${{ inputs.shard }}
        FOLDER: ${{ runner.temp }}/${{ inputs.name }}
      run: |
        echo "artifact=${SHARD:+shard-}${SHARD:-report}" | tr / - >> "$GITHUB_OUTPUT"
        mapfile -t words < <(xargs -n 1 printf '%s\n' <<< "$COMMAND")
        mkdir -p "$FOLDER" && shopt -s globstar
        flags=(--json "$FOLDER/report.json" --junit "$FOLDER/report.xml" --html "$FOLDER/report.html" --sarif "$FOLDER/report.sarif")
        case "${words[0]}" in
          check | run) flags+=(--jobs "$(nproc)") ;;
          merge) flags+=("$FOLDER"-shards/**/report.json) ;;
        esac
        pitchspec "${words[0]}" "${flags[@]}" ${SHARD:+--shard "$SHARD"} "${words[@]:1}"
    # Saved after a failure too, so that the next run tries the counterexample first.
    - if: ${{ !cancelled() }}
      uses: actions/cache/save@v5
      with:
        path: |
          ~/.cache/pip
          ~/.cache/pitchspec
          ~/.local/share/pitchspec
        key: ${{ steps.restore.outputs.cache-primary-key }}
    - if: ${{ !cancelled() && steps.run.outputs.artifact }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}-${{ steps.run.outputs.artifact }}
        path: ${{ runner.temp }}/${{ inputs.name }}
        overwrite: true
    - if: ${{ !cancelled() && steps.run.outputs.artifact == 'report' && inputs.alerts == 'true' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ runner.temp }}/${{ inputs.name }}/report.sarif
        category: ${{ inputs.name }}
