package simd_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"

	"github.com/linattn/linattn/internal/simd"
)

// .ci/run also runs the kernels on emulated CPUs that lack these, which shows that the list is whole.
func TestSetsNeedEveryFeatureThatTheyUse(t *testing.T) {
	x := &cpu.X86
	for set, features := range map[simd.Set][]*bool{
		simd.AVX2:   {&x.HasAVX2, &x.HasFMA, &x.HasF16C},
		simd.AVX512: {&x.HasAVX2, &x.HasFMA, &x.HasF16C, &x.HasAVX512F, &x.HasAVX512DQ, &x.HasAVX512VL, &x.HasAVX512BW},
	} {
		for i, feature := range features {
			had := *feature
			*feature = false
			available := simd.Available()
			*feature = had
			require.NotContains(t, available, set, i)
		}
	}
}
