# On each change: the tests, a short seeded crash campaign, and a benchmark gate.
name: change
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: .ci/run

  crash:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    strategy:
      matrix:
        disk: [linux, posix]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make build
      - run: bin/crashtest run --seed 1 --duration 60s --min-states 1000 --faults kill,power,io,damage --disk ${{ matrix.disk }} --out crash
      - if: ${{ !cancelled() }}
        run: cat crash/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: crash-${{ matrix.disk }}
          path: crash

  # The builds take turns in one benchmark, since a shared runner's speed drifts.
  benchmark:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - run: make build && make -C base build
      - name: Measure both builds in turn
        env:
          OLD: exec:env COMMITLAB_SERVE=refstore base/bin/bench
        run: |
          bin/bench run --store "$OLD" --store refstore --workload max-1k --workload sync-64 --runs 20 --duration 1s --out both
          bin/bench compare both both --old-store "$OLD" --new-store refstore --fail-on 10%
