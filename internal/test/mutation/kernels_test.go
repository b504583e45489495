package mutation

// These faults are in the vector kernels.
func init() {
	faults = append(faults, []fault{
		{
			name:  "mask off by one",
			file:  "internal/simd/causal.go",
			right: "for j := range i + 1 {\n\t\t\t\t\tweight",
			wrong: "for j := range i {\n\t\t\t\t\tweight",
			pkg:   "internal/test/suite",
			test:  "TestInitialStateCounts",
		},
		{
			name:  "epsilon outside the root",
			file:  "internal/simd/rows.go",
			right: "1/math.Sqrt(sum)",
			wrong: "1/(math.Sqrt(sum-epsilon)+epsilon)",
			pkg:   "internal/test/suite",
			test:  "TestEpsilonIsInsideTheRoot",
		},
		{
			name:  "bfloat16 truncated",
			file:  "internal/simd/convert.go",
			right: "(bits + 0x7fff + bits>>16&1) >> 16",
			wrong: "bits >> 16",
			pkg:   "internal/simd",
			test:  "TestConversionsMatchScalar",
		},
		{
			name:  "F16C not tested for",
			file:  "internal/simd/set.go",
			right: " && x.HasF16C",
			wrong: "",
			pkg:   "internal/simd",
			test:  "TestSetsNeedEveryFeatureThatTheyUse",
		},
		{
			name:  "peak misstated",
			file:  "internal/simd/peak.go",
			right: "g, h, i, j, k, l = g*x+x, h*x+x, i*x+x, j*x+x, k*x+x, l*x+x",
			wrong: "",
			pkg:   "internal/simd",
			test:  "TestSpinCountsLanes",
		},
		{
			name:  "sums of bytes saturate",
			file:  "internal/simd/weights_strands.go",
			right: "1 / 127.99",
			wrong: "1 / 129.0",
			pkg:   "internal/simd",
			test:  "TestStrandSumsDoNotOverflow",
		},
		{
			name:  "a strand has no margin for rounding",
			file:  "internal/simd/weights_strands.go",
			right: "largestLevel - sumMargin",
			wrong: "largestLevel",
			pkg:   "internal/simd",
			test:  "TestStrandSumsDoNotOverflow",
		},
		{
			name:  "rounded weights pass their norm",
			file:  "internal/simd/weights_rounding.go",
			right: "e.finder.inverseNorm = 1 /",
			wrong: "e.finder.inverseNorm = 0 /",
			pkg:   "internal/simd",
			test:  "TestRoundedSumsDoNotOverflow",
		},
		{
			name:  "short sums overflow",
			file:  "internal/simd/weights_integer.go",
			right: "e.centre = int32(e.Coding.centre())",
			wrong: "e.centre = 0",
			pkg:   "internal/simd",
			test:  "TestTheLargestSumsAreExact",
		},
		{
			name:  "panels share their sums between stages",
			file:  "internal/simd/weights_mul.go",
			right: "allSums[col*rows:]",
			wrong: "allSums",
			pkg:   "internal/simd",
			test:  "TestWeightProductsInStages",
		},
	}...)
}
