# Fails a pull request on the findings that it adds, and suggests their fixes. Replace OWNER/cufix by the repository that
# you take cufix from.
name: cufix review
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/cufix@main
