#!/usr/bin/env bash
# Usage: gate.sh BASELINE.json --backend NAME [other options of bench]
set -u
if (($# < 3)) || [[ $2 != --backend ]]; then
  echo "usage: gate.sh BASELINE.json --backend NAME [other options of bench]" >&2
  exit 2
fi
baseline=$1 backend=$3
shift

# An earlier run's files must not stand in for a step that cannot run.
mkdir -p out
rm -f out/{check,bench}.json out/{check,compare}.xml out/compare.md out/report.html

status=0
dmabench check --backend "$backend" --json out/check.json --junit out/check.xml || status=$?
dmabench bench "$@" --rounds 3 --json out/bench.json || status=$?
dmabench compare "$baseline" out/bench.json --junit out/compare.xml --markdown out/compare.md || status=$?
dmabench report out/check.json out/bench.json -o out/report.html || status=$?
exit $status
