package mutation

// These faults are in whole layers and the checkpoints that they come from.
func init() {
	faults = append(faults, []fault{
		{
			name:  "large tokens are not guarded against",
			file:  "layer/serve.go",
			right: "if w.MayOverflow {",
			wrong: "if false {",
			pkg:   "layer",
			test:  "TestBadTokensLeaveTheStates",
		},
		{
			name:  "a batch reads a slot that an earlier one wrote",
			file:  "internal/slots/schedule.go",
			right: "s.addSequence(n, first.To)",
			wrong: "s.addSequence(n, s.from[n])",
			pkg:   "internal/slots",
			test:  "TestBatchesDoWhatTheRouteSays",
		},
		{
			name:  "time step not clamped",
			file:  "internal/graph/elementwise.go",
			right: "max(element, k.least)",
			wrong: "element",
			pkg:   "layer",
			test:  "TestPrefillPiecesAndSteps",
		},
		{
			name:  "header has no limit",
			file:  "internal/checkpoint/safetensors/header.go",
			right: "length > maxHeader",
			wrong: "length > 2*maxHeader",
			pkg:   "internal/checkpoint/safetensors",
			test:  "TestUnusableFiles",
		},
	}...)
}
