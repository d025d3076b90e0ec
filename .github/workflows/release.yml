# Before a release: a whole broker on damaged folders, the long property run and the planted bugs, then the archives.
name: release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read

jobs:
  broker-start:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - uses: actions/setup-java@v5
        with:
          distribution: temurin
          java-version: "17"
      - run: make bin/java/broker.jar
      # Only root can give files to other users, and run the broker as one.
      - run: sudo --preserve-env env "PATH=$PATH" make broker-start

  release:
    needs: broker-start
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the version comes from the tag
      - uses: actions/setup-go@v6
        with:
          # The newest patch, with its fixes. go-version-file would give exactly the one in go.mod.
          go-version: "1.26"
          check-latest: true
      - run: make property
      - run: make mutants
      - run: make dist
      - uses: actions/upload-artifact@v7
        with:
          name: archives
          path: dist
