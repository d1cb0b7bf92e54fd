name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # The oldest Rust that the crates state, whose messages the snapshots in tests/ui hold.
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - run: .ci/run
