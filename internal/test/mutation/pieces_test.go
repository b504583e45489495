package mutation

// These faults are in the pieces of package nn, whose arithmetic is in internal/neural.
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
		{
			name:  "convolution's gradient crosses into the next sequence",
			file:  "internal/neural/conv_packed.go",
			right: "sequenceEnd-s.first-s.tokens",
			wrong: "max(sequenceEnd, end)-s.first-s.tokens",
			pkg:   "internal/neural",
			test:  "TestConvGradients",
		},
		{
			name:  "rotary angles in float32",
			file:  "internal/neural/rotary.go",
			right: "float64(position) * frequency",
			wrong: "float64(float32(position) * float32(frequency))",
			pkg:   "internal/neural",
			test:  "TestRotary",
		},
	}...)
}
