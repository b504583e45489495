// Package testkit has the helpers that several packages' tests share.
package testkit

import (
	"os"
	"testing"

	"github.com/linattn/linattn/internal/simd"
)

// Sets returns the instruction sets to test: all that the machine has or, with
// LINATTN_ONE_SET in the environment as under an emulator, only the fastest.
func Sets() []simd.Set {
	if os.Getenv("LINATTN_ONE_SET") != "" {
		return simd.Available()[:1]
	}
	return simd.Available()
}

// EachSet runs a subtest on each of them.
func EachSet(t *testing.T, test func(*testing.T, simd.Set)) {
	t.Helper()
	for _, set := range Sets() {
		t.Run(set.String(), func(t *testing.T) { test(t, set) })
	}
}
