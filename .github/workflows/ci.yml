name: CI

on:
  push:
    branches: [main]
  pull_request:
  # New releases of Rust come without a push.
  schedule:
    - cron: "17 4 * * 1"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      # The tools that only a machine with a GPU has.
      KERNEL_EXPECTED_SKIPS: compute-sanitizer,ncu,cuda-gdb,CuPy,unoptimised simulator
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - uses: taiki-e/install-action@nextest
      - run: sudo apt-get update && sudo apt-get install --yes gdb
      # The oldest Rust that the crates state, whose messages the snapshots in tests/ui hold.
      - run: rustup default 1.95.0 && rustup component add clippy rustfmt
      - run: rustup toolchain install nightly --profile minimal
      - run: .ci/run --all
      - run: |
          source scripts/nvidia-tools
          RUSTDOCFLAGS="-D warnings" cargo doc --workspace --no-deps --lib --features toolkit,python --locked

  toolchains:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04]
        rust: [stable, beta, nightly]
        include:
          - { os: ubuntu-24.04-arm, rust: stable }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    env:
      KERNEL_EXPECTED_SKIPS: compute-sanitizer,ncu,cuda-gdb,F16C
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: taiki-e/install-action@nextest
      - run: cargo install sccache --locked --no-default-features
      - run: rustup default ${{ matrix.rust }}
      - run: |
          source scripts/nvidia-tools
          cargo test --locked --package kernel-compiler --package kernel-generated-tests
          cargo test --locked --test language --test cooperation --test maths
          cargo test --locked --test build -- setups:: same_program:: rebuilds::
          scripts/assemble "$KERNEL_DUMP"

  hosts:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash -el {0}
    env:
      KERNEL_DUMP: ${{ github.workspace }}/target/ptx
      KERNEL_EXPECTED_SKIPS: compute-sanitizer,ncu,cuda-gdb,F16C
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: llvm
          create-args: llvmdev=23
      - run: rustup default stable
      - run: |
          library=$(find "$CONDA_PREFIX" -name 'LLVM-C*.dll' -o -name 'libLLVM*.dylib' | head -n 1)
          KERNEL_LLVM=$library cargo test --locked --test language
      - uses: actions/upload-artifact@v4
        with:
          name: ptx-${{ matrix.os }}
          path: target/ptx
          if-no-files-found: error

  # There is no ptxas for macOS.
  assemble:
    needs: hosts
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          path: dumps
      - run: |
          source scripts/nvidia-tools
          for dump in dumps/*; do scripts/assemble "$dump"; done
