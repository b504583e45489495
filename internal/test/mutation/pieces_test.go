package mutation

// These faults are in the pieces of package nn.
func init() {
	faults = append(faults, []fault{
		{
			name:  "short chunk loses the history",
			file:  "nn/conv.go",
			right: "window.RowRange(n, past))",
			wrong: "window.RowRange(past, past))",
			pkg:   "nn",
			test:  "TestChunkShorterThanTheConvolution",
		},
		{
			name:  "norm ignores its groups",
			file:  "nn/norm.go",
			right: "channels / groups, epsilon",
			wrong: "channels, epsilon",
			pkg:   "nn",
			test:  "TestGatedNormKeepsToItsGroups",
		},
	}...)
}
