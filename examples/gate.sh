#!/usr/bin/env bash
# Validates the catalogue, times the workloads, and compares the times with a baseline.
set -u

usage() {
  echo "usage: gate.sh BASELINE.json --backend NAME [--strict] [other options of bench]" >&2
  exit 2
}

(($# > 0)) && [[ $1 != -* ]] || usage
baseline=$1
shift

# Options that say what runs, where and under which limits go to check as well. Those that pick
# patterns do not, so that the whole catalogue is checked whatever is timed.
check=() bench=() compare=() has_backend=false has_path=false
while (($# > 0)); do
  name=${1%%=*} words=("$1")
  case $1 in
    --backend | --device | --path | --timeout | --stall-seconds | --max-chunks | --wrap | \
      --only | --set | --rounds | --inject | --json | --junit | --csv)
      (($# > 1)) || usage
      words+=("$2")
      ;;
    --) words=("$@") ;;
  esac
  shift ${#words[@]}
  case $name in
    --backend | --device | --path | --timeout | --stall-seconds | --max-chunks | --wrap | \
      --full | --no-skips | --profiler | --fail-fast)
      check+=("${words[@]}") bench+=("${words[@]}")
      ;;
    --strict) compare+=("${words[@]}") ;;
    --json) ;; # the steps below need out/bench.json
    *) bench+=("${words[@]}") ;;
  esac
  case $name in
    --backend) has_backend=true ;;
    --path) has_path=true ;;
  esac
done
$has_backend || usage
# Beside the two paths that are timed: the driver's 2-D and 3-D calls, and its batched one.
$has_path || check+=(--path naive --path fused --path pitched --path batch)

# An earlier run's files must not stand in for a step that cannot run.
mkdir -p out
rm -f out/{check,bench}.json out/{check,compare}.xml out/compare.md out/report.html

status=0
dmabench check "${check[@]}" --json out/check.json --junit out/check.xml || status=$?
dmabench bench --rounds 3 --json out/bench.json "${bench[@]}" || status=$?
# Before version 4.4, bash takes an empty array for an unset one.
dmabench compare "$baseline" out/bench.json ${compare[@]+"${compare[@]}"} \
  --junit out/compare.xml --markdown out/compare.md || status=$?
# A baseline that cannot be used must not cost the rest of the page.
page=(out/check.json out/bench.json -o out/report.html)
dmabench report "${page[@]}" --baseline "$baseline" || dmabench report "${page[@]}" || status=$?
exit $status
