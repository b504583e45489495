// Package bench holds the benchmarks: go test -bench . ./bench.
// docs/performance.md defines the ceiling and has the current figures.
//
// They report these metrics beside Go's own:
//
//   - best-ms, tokens/s and GFLOP/s are the speed of the fastest call, since neighbours only ever add time.
//   - peak-GFLOP/s is one core's best rate of multiply-adds, which is probed between the calls.
//   - %ceiling is GFLOP/s as a share of the peak rate of all the workers that were used.
//   - ratio is the time for each FLOP ÷ that of another call. The two run in turn, and this is the median pair.
package bench
