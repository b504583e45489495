package mutation

// These faults are in whole models.
func init() {
	faults = append(faults, []fault{
		{
			name:  "two forks write to one page",
			file:  "internal/slots/pages.go",
			right: "p.pages[last].written > row",
			wrong: "false",
			pkg:   "model",
			test:  "TestForksThatShareAPageDoNotSeeEachOther",
		},
		{
			name:  "a cancelled call keeps what it wrote",
			file:  "internal/slots/call.go",
			right: "c.restore()",
			wrong: "",
			pkg:   "model",
			test:  "TestACancelledCallLeavesEverySlot",
		},
		{
			name:  "Qwen's norms do not add 1",
			file:  "internal/family/qwen.go",
			right: "Offset: 1",
			wrong: "Offset: 0",
			pkg:   "model",
			test:  "TestGreedyTokensAreThoseOfTransformers",
		},
		{
			name:  "top-p keeps every token",
			file:  "model/draw.go",
			right: "if mass < kept {",
			wrong: "if kept > 0 {",
			pkg:   "model",
			test:  "TestSamplesFollowTheirDistribution",
		},
	}...)
}
