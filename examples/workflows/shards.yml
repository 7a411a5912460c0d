# A large project on four machines. Replace OWNER/cufix by the repository that you take cufix from.
name: cufix in shards
on: pull_request
permissions:
  contents: read
jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/cufix@main
        with:
          args: . --shard ${{ matrix.shard }}/4 --format json
          output: shard-${{ matrix.shard }}.json
          fail-on-findings: "false"
      - uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}.json
  merge:
    needs: shard
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          merge-multiple: true
      - uses: OWNER/cufix@main
        with:
          args: merge shard-1.json shard-2.json shard-3.json shard-4.json --format github
