package mutation

// These faults are in package train, and in the backward passes of the blocks' steps.
func init() {
	faults = append(faults, []fault{
		{
			name:  "second use of a value overwrites its gradient",
			file:  "internal/block/train_tape.go",
			right: "wasSet = g.isSet[x.firstCol]",
			wrong: "wasSet = false",
			pkg:   "train",
			test:  "TestGradientsMatchTransformers",
		},
		{
			name:  "padding token gets a gradient",
			file:  "internal/block/train_steps.go",
			right: "token != p.tape.padding",
			wrong: "token != NoPadding",
			pkg:   "train",
			test:  "TestGradientsMatchTransformers",
		},
		{
			name:  "every block of logits predicts the first targets",
			file:  "internal/block/train_steps.go",
			right: "targets[first:]",
			wrong: "targets",
			pkg:   "train",
			test:  "TestLossInBlocks",
		},
		{
			name:  "weight decay reaches the norms",
			file:  "train/adamw.go",
			right: "len(c.weight.Shape) == 1",
			wrong: "len(c.weight.Shape) == 0",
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
