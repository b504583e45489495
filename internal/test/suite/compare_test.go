package suite

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

// worstErrors has the largest error seen in each result. Tests log it for docs/numerics.md.
type worstErrors map[string]float64

func (w worstErrors) add(more worstErrors) {
	for name, worst := range more {
		w[name] = max(w[name], worst)
	}
}

// largest returns the error of the worst result.
func (w worstErrors) largest() float64 { return slices.Max(slices.Collect(maps.Values(w))) }

func (w worstErrors) String() string {
	var cells []string
	for _, name := range verify.Names {
		if worst, ok := w[name]; ok {
			cells = append(cells, fmt.Sprintf("%s %.1e", name, worst))
		}
	}
	return strings.Join(cells, "  ")
}

// compare measures one result against the oracle's.
func compare(t *testing.T, want verify.Expected, name string, got *floats) ref.Diff {
	diff, err := verify.Compare(want, name, got)
	require.NoError(t, err)
	return diff
}

// requireAgrees holds each of the call's results to the promised tolerance, and returns the errors.
func (c callOf[E]) requireAgrees(want verify.Expected, got verify.Results) worstErrors {
	c.t.Helper()
	require.NotEmpty(c.t, got)
	worst := worstErrors{}
	for name, result := range got {
		isEmpty := len(result.Raw()) == 0
		isSumOfNothing := name == verify.DGamma && len(want[verify.DG].Raw()) == 0
		if isEmpty || isSumOfNothing {
			require.Equal(c.t, want[name], tensor.Convert[float64](result), "%s of %v", name, c)
			continue
		}
		diff := compare(c.t, want, name, result)
		require.LessOrEqual(c.t, diff.Max(), verify.Tolerance(name), "%s at %v of %v", name, diff.Worst, c)
		worst[name] = diff.Max()
	}
	return worst
}

// requireParity runs both passes, and holds their results to the oracle's.
func (c callOf[E]) requireParity(want verify.Expected) worstErrors {
	c.t.Helper()
	return c.requireAgrees(want, c.run())
}

// requireClose holds two float32 results to twice the tolerance, since each may be off by it.
func (c callOf[E]) requireClose(name string, want, got *floats) {
	c.t.Helper()
	diff := compare(c.t, verify.Expected{name: tensor.Convert[float64](want)}, name, got)
	require.LessOrEqual(c.t, diff.Max(), 2*verify.Tolerance(name), "%s at %v of %v", name, diff.Worst, c)
}

// requireSameBits also fails on NaN.
func (c callOf[E]) requireSameBits(name string, want, got *floats) {
	c.t.Helper()
	require.Equal(c.t, want.Shape(), got.Shape(), "%s of %v", name, c)
	wanted := want.Contiguous().Data()
	for i, x := range got.Contiguous().Data() {
		// The first test catches NaN, and the second tells 0 from -0.
		if x != wanted[i] || math.Float32bits(x) != math.Float32bits(wanted[i]) {
			c.t.Fatalf("element %d of %s is %v, want %v, in %v", i, name, x, wanted[i], c)
		}
	}
}

// requireSameResults holds each result in got to the bits of the one in want.
func (c callOf[E]) requireSameResults(want, got verify.Results) {
	c.t.Helper()
	require.NotEmpty(c.t, got)
	for name := range got {
		c.requireSameBits(name, want[name], got[name])
	}
}
