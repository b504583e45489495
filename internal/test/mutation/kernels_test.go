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
			file:  "internal/simd/weights_integer.go",
			right: "(1 + 0x1p-20) / 128",
			wrong: "1.0 / 130",
			pkg:   "internal/simd",
			test:  "TestIntegerSumsDoNotSaturate",
		},
		{
			name:  "short sums overflow",
			file:  "internal/simd/weights_integer.go",
			right: "centre = (lowest + highest + 1) / 2\n\t}\n\tfarthest := max(centre-lowest, highest-centre)",
			wrong: "centre = 0\n\t}\n\tfarthest := (highest - lowest + 1) / 2",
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
