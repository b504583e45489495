// Package testkit has the helpers that several packages' tests share.
package testkit

import (
	"testing"

	"github.com/linattn/linattn/internal/simd"
)

// EachSet runs a subtest on every instruction set that the machine has. The set
// is global, so no test that computes may run in parallel with it.
func EachSet(t *testing.T, test func(*testing.T)) {
	t.Helper()
	for _, set := range simd.Available() {
		t.Run(set.String(), func(t *testing.T) {
			t.Cleanup(simd.Use(set))
			test(t)
		})
	}
}
