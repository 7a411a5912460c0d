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
  only-new:
    description: On a pull request, whether to analyse only what it can affect and report only the findings that it adds
    default: "true"
  suggest:
    description: With `only-new`, whether to post the patch as review suggestions
    default: "true"
  wheel:
    description: The path or URL of cufix's wheel. The default is that of this version's release
    default: ""
  token:
    description: For `cufix pr`, for suggestions, and to fetch the wheel and a pull request's base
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
      env:
        WHEEL: ${{ inputs.wheel }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        GITHUB_TOKEN: ${{ inputs.token }}
        ARGS: ${{ inputs.args }}
      run: python3 -B "$GITHUB_ACTION_PATH/scripts/action/install.py"

    # A version that has no release yet is built once, and kept.
    - id: source
      if: steps.install.outputs.unreleased == 'true'
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        scripts/setup
        sources=$(find . -type f -not -path './.git/*' -not -path './target/*' -print0 | sort -z | xargs -0 cat | sha256sum)
        echo "key=cufix-$(dpkg-query -W libc6 libllvm22 libz3-4 | sha256sum | cut -c -16)-${sources%% *}" >>"$GITHUB_OUTPUT"
    - id: built
      if: steps.install.outputs.unreleased == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/cufix
        key: ${{ steps.source.outputs.key }}
    - if: steps.install.outputs.unreleased == 'true' && steps.built.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/cufix"
    - if: steps.install.outputs.unreleased == 'true' && steps.built.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/cufix
        key: ${{ steps.source.outputs.key }}

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.install.outputs.cache }}
        key: ${{ steps.install.outputs.key }}-${{ github.sha }}
        restore-keys: ${{ steps.install.outputs.key }}-
    - id: run
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        OUTPUT: ${{ inputs.output }}
        FAILS: ${{ inputs.fail-on-findings }}
        ONLY_NEW: ${{ inputs.only-new }}
        SUGGEST: ${{ inputs.suggest }}
        GITHUB_TOKEN: ${{ inputs.token }}
        PROGRAM: ${{ steps.install.outputs.program }}
        CUFIX_CACHE_DIR: ${{ steps.install.outputs.cache }}
      run: python3 -B "$GITHUB_ACTION_PATH/scripts/action/run.py"
    # actions/cache itself saves nothing when the job fails, as it does with findings.
    - if: always() && steps.run.outputs.status != '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.install.outputs.cache }}
        key: ${{ steps.install.outputs.key }}-${{ github.sha }}
