# Findings as code-scanning alerts. Replace OWNER/cufix by the repository that you take cufix from.
name: cufix
on: [push, pull_request]
permissions:
  actions: read  # upload-sarif needs it in a private repository
  contents: read
  security-events: write
jobs:
  scan:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/cufix@main
        with:
          args: . --format sarif
          output: cufix.sarif
          fail-on-findings: "false"
      - uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: cufix.sarif
