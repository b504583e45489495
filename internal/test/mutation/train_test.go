package mutation

// These faults are in package train, and in the backward passes of the operations.
func init() {
	faults = append(faults, []fault{
		{
			name:  "a value's first column decides whether its gradient is overwritten",
			file:  "internal/graph/tape.go",
			right: "isFirst = !slices.Contains(isSet, true)",
			wrong: "isFirst = !isSet[0]",
			pkg:   "internal/graph",
			test:  "TestSharesOfAGradientAreSummed",
		},
		{
			name:  "unused columns keep a stale gradient",
			file:  "internal/graph/tape.go",
			right: "p.zeroUnset(y)",
			wrong: "",
			pkg:   "internal/graph",
			test:  "TestSharesOfAGradientAreSummed",
		},
		{
			name:  "a recomputed block drops the gradient of its carry",
			file:  "internal/graph/carry.go",
			right: "p.keep(&p.carried[c.index], x)",
			wrong: "p.carried[c.index].gradient = nil; p.keep(&p.carried[c.index], x)",
			pkg:   "internal/graph",
			test:  "TestAValueIsCarriedBetweenBlocks",
		},
		{
			name:  "a changed weight is not packed again",
			file:  "internal/graph/pack.go",
			right: "l.derive(func() {\n\t\tw.isStale = isTrainable",
			wrong: "w.isStale = isTrainable\n\tl.derive(func() {",
			pkg:   "internal/block",
			test:  "TestFeedForward",
		},
		{
			name:  "padding token gets a gradient",
			file:  "internal/graph/embed.go",
			right: "token != padding",
			wrong: "token != NoPadding",
			pkg:   "train",
			test:  "TestGradientsMatchTransformers",
		},
		{
			name:  "every group of logits predicts the first targets",
			file:  "internal/graph/loss.go",
			right: "targets[first:]",
			wrong: "targets",
			pkg:   "train",
			test:  "TestLossInGroups",
		},
		{
			name:  "weight decay reaches the norms",
			file:  "train/adamw.go",
			right: "c.weight.Kind == graph.VectorKind",
			wrong: "c.weight.Kind == graph.ConstantKind",
			pkg:   "train",
			test:  "TestTenStepsMatchPyTorch",
		},
		{
			name:  "cancelled batch leaves part of its gradient",
			file:  "train/backward.go",
			right: "m.eachChunk(trained, func(c chunk) { clear(c.stagedGradient()) })",
			wrong: "",
			pkg:   "train",
			test:  "TestCancellingAtAnyMomentLeavesTheGradients",
		},
	}...)
}
