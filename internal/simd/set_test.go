package simd_test

import (
	"bytes"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/cpu"

	"github.com/linattn/linattn/internal/simd"
)

// .ci/run also runs the kernels on emulated CPUs that lack these, which shows that the list is whole.
func TestSetsNeedEveryFeatureThatTheyUse(t *testing.T) {
	x := &cpu.X86
	avx2 := []*bool{&x.HasAVX2, &x.HasFMA, &x.HasF16C}
	avx512 := append([]*bool{&x.HasAVX512F, &x.HasAVX512DQ, &x.HasAVX512VL, &x.HasAVX512BW}, avx2...)
	for set, features := range map[simd.Set][]*bool{simd.AVX2: avx2, simd.AVX512: avx512} {
		for i, feature := range features {
			had := *feature
			*feature = false
			available := simd.Available()
			*feature = had
			require.NotContains(t, available, set, i)
		}
	}
}

func TestFeaturesFollowTheCPU(t *testing.T) {
	for _, c := range []struct {
		set     simd.Set
		feature simd.Features
		present *bool
	}{
		{simd.AVX512, simd.VNNI, &cpu.X86.HasAVX512VNNI},
		{simd.AVX512, simd.DotBF16, &cpu.X86.HasAVX512BF16},
		{simd.NEON, simd.DotInt8, &cpu.ARM64.HasASIMDDP},
		{simd.NEON, simd.MatrixInt8, &cpu.ARM64.HasI8MM},
	} {
		isLeftOut := c.feature == simd.MatrixInt8 && runtime.GOOS == "darwin"
		had := *c.present
		t.Cleanup(func() { *c.present = had })
		for _, present := range []bool{false, true} {
			*c.present = present
			require.Equal(t, present && !isLeftOut, c.set.Features().Has(c.feature))
			require.Zero(t, simd.AVX2.Features()|simd.Go.Features())
		}
	}
}

func TestBFloat16IsNotFastOnIntel(t *testing.T) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil || !slices.Contains(simd.Available(), simd.AVX512) {
		t.Skip("this needs Linux and AVX-512")
	}
	had := cpu.X86.HasAVX512BF16
	defer func() { cpu.X86.HasAVX512BF16 = had }()
	cpu.X86.HasAVX512BF16 = true
	require.NotEqual(t, bytes.Contains(info, []byte("GenuineIntel")), simd.AVX512.FastBFloat16())
}
