# Pull requests with fixes. Replace OWNER/cufix by the repository that you take cufix from.
# The repository's settings must allow GitHub Actions to create pull requests.
name: cufix pull requests
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: write
  pull-requests: write
concurrency: cufix-pr
jobs:
  propose:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: OWNER/cufix@main
        with:
          args: pr
