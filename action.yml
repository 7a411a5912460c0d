name: cufix
description: Find and repair synchronization bugs in CUDA source, without a GPU
inputs:
  args:
    description: The words after `cufix`, quoted as for a shell. Nothing in them is expanded or run
    default: . --format github
  output:
    description: A file to write the report to, in place of the log
    default: ""
  fail-on-findings:
    description: Whether findings, and kernels that could not be analysed, fail the step
    default: "true"
  token:
    description: For `cufix pr`
    default: ${{ github.token }}
outputs:
  status:
    description: cufix's exit status
    value: ${{ steps.run.outputs.status }}
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        scripts/setup
        sources=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "key=cufix-$(dpkg-query -W libc6 libllvm22 libz3-4 | sha256sum | cut -c -16)-${sources%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/cufix
        key: ${{ steps.install.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/cufix"
    - id: run
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        OUTPUT: ${{ inputs.output }}
        FAILS: ${{ inputs.fail-on-findings }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        printf '%s\n' "$ARGS" | xargs printf '%s\0' >"$RUNNER_TEMP/cufix-args"
        mapfile -d '' words <"$RUNNER_TEMP/cufix-args"
        [ -z "$OUTPUT" ] || exec >"$OUTPUT"
        status=0
        "$RUNNER_TEMP/cufix/bin/cufix" "${words[@]}" || status=$?
        echo "status=$status" >>"$GITHUB_OUTPUT"
        case $FAILS:$status in false:1 | false:3) ;; *) exit "$status" ;; esac
