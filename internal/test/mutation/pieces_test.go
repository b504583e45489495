package mutation

// These faults are in the pieces of package nn.
func init() {
	faults = append(faults, []fault{
		{
			name:  "short chunk loses the history",
			file:  "internal/neural/conv.go",
			right: "window.RowRange(tokens, past))",
			wrong: "window.RowRange(past, past))",
			pkg:   "nn",
			test:  "TestChunkShorterThanTheConvolution",
		},
		{
			name:  "norm ignores its groups",
			file:  "internal/neural/norm.go",
			right: "m.Split(token, n.Channels/n.Groups)",
			wrong: "m.Split(token, n.Channels)",
			pkg:   "nn",
			test:  "TestGatedNormKeepsToItsGroups",
		},
	}...)
}
