# Each night: one long campaign with a new seed, spread over four machines and merged.
name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make build
      # The merge gives the verdict, so a shard fails only if it could not run.
      - run: >
          bin/crashtest run --seed "$GITHUB_RUN_ID" --shard ${{ matrix.shard }}/4 --duration 30m
          --faults kill,power,io,damage --disk posix --out out || [ $? -ne 2 ]
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: out

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make build
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      - run: bin/crashtest merge shards/* --out merged
      - if: ${{ !cancelled() }}
        run: cat merged/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: merged
          path: merged
