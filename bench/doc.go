// Package bench holds the benchmarks: go test -bench . ./bench.
// docs/performance.md explains their metrics and has the current figures.
package bench
