package mutation

// These faults are in softmax attention and DeltaFormer.
func init() {
	faults = append(faults, []fault{
		{
			name:  "DeltaFormer counts its backward tiles from the end",
			file:  "internal/attention/deltaformer.go",
			right: "lastTile := (h.tokens - 1) / tileQueries * tileQueries",
			wrong: "lastTile := max(h.tokens-tileQueries, 0)",
			pkg:   "internal/attention",
			test:  "TestLengthsAroundEveryBoundary/deltaformer/300",
		},
		{
			name:  "mean of dw left as it was rounded",
			file:  "internal/attention/backward.go",
			right: "strips[i].correctMean(h.Kernels)",
			wrong: "_ = i",
			pkg:   "internal/attention",
			test:  "TestEveryQueryFindsOneKey",
		},
		{
			name:  "large scores left in float32",
			file:  "internal/attention/weigh.go",
			right: "coarseSize = 32",
			wrong: "coarseSize = 1e9",
			pkg:   "internal/attention",
			test:  "TestPeakedSoftmaxes",
		},
	}...)
}
