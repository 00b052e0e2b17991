# The GPU jobs are off until a repository variable, DMABENCH_CUDA or DMABENCH_ROCM, is "true".
# Each needs a self-hosted Linux runner labelled "cuda" or "rocm", with its GPU's driver (and ROCm),
# Python 3.11 or later, git, make and a C++17 compiler.
#
# They do not run for a fork's pull request. A fork can edit this file, though, so a public
# repository must also require approval for the workflows of all outside contributors.
name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  cpu:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # .ci/run installs Debian's packages, as root.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size 1g
    env:
      PIP_NO_CACHE_DIR: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory '*'
      - run: .ci/run

  cuda:
    if: >-
      vars.DMABENCH_CUDA == 'true' && (github.event_name != 'pull_request' ||
      github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, linux, cuda]
    timeout-minutes: 60
    env:
      BACKEND: cuda
    steps: &gpu-steps
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install
        run: |
          make .venv/installed
          mkdir out
          echo "$PWD/.venv/bin" >> "$GITHUB_PATH"
      - name: Doctor
        run: dmabench doctor --backend "$BACKEND" | tee out/doctor.txt
      - name: Check
        run: >-
          dmabench check --backend "$BACKEND" --path naive --path fused --path pitched --path batch
          --json out/check.json --junit out/check.xml
      - name: Selftest
        run: dmabench selftest --backend "$BACKEND" --json out/selftest.json --junit out/selftest.xml
      - name: Install the base commit
        env:
          BASE: ${{ github.event.pull_request.base.sha || github.event.before }}
        run: |
          # A run by hand, a first push and a forced one name no commit that is in the history.
          base=$(git rev-parse -q --verify "$BASE^{commit}" || git rev-parse --verify HEAD^)
          git clone -q --no-checkout . "$RUNNER_TEMP/base"
          git -C "$RUNNER_TEMP/base" checkout -q "$base"
          make -C "$RUNNER_TEMP/base" .venv/installed
      - name: Bench the base and the head
        run: |
          # A case that does not pass is exit 1, and is left for compare to judge.
          bench() {
            local rounds=()
            if [[ $("$1" bench --help) == *--rounds* ]]; then rounds=(--rounds 3); fi
            "$1" bench --backend "$BACKEND" "${rounds[@]}" --json "$2" || [ $? -eq 1 ]
          }
          bench "$RUNNER_TEMP/base/.venv/bin/dmabench" out/base.json
          bench dmabench out/head.json
      - name: Gate on regressions
        run: dmabench compare out/base.json out/head.json --markdown - >> "$GITHUB_STEP_SUMMARY"
      - name: Draw the report
        if: ${{ !cancelled() && hashFiles('out/*.json') != '' }}
        run: dmabench report out/*.json -o out/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: ${{ github.job }}-${{ github.run_attempt }}
          path: out/
          if-no-files-found: ignore

  rocm:
    if: >-
      vars.DMABENCH_ROCM == 'true' && (github.event_name != 'pull_request' ||
      github.event.pull_request.head.repo.full_name == github.repository)
    runs-on: [self-hosted, linux, rocm]
    timeout-minutes: 60
    env:
      BACKEND: hip
    steps: *gpu-steps
