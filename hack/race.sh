#!/usr/bin/env bash
# Runs under the race detector the unit tests of every package in internal/ that starts a goroutine or takes a lock,
# and then the end-to-end packages given, against a daytwo that is built with it. A sync.Once alone does not count.
set -euo pipefail
export CGO_ENABLED=1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

concurrent=$(grep -rlE '^\s*go \w|\bsync\.[^O]|atomic\.|errgroup\.' --include='*.go' --exclude='*_test.go' ./internal |
	sed 's|/[^/]*$||' | sort -u)
# shellcheck disable=SC2086 # One word for each package.
go test -race -vet=off -timeout=30m $concurrent

go build -race -ldflags='-s -w' -o "$work/daytwo" ./cmd/daytwo
cp bin/daytwo-sandbox "$work"
# A test may kill the operator before it can exit with the detector's code, so the reports go to files.
status=0
CGO_ENABLED=0 DAYTWO_BIN=$work GORACE="log_path=$work/race atexit_sleep_ms=0" \
	go test -vet=off -count=1 -timeout=30m "$@" || status=$?
if compgen -G "$work/race.*" >/dev/null; then
	cat "$work"/race.*
	exit 1
fi
exit $status
