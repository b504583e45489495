package mutation

// These faults are in whole layers and the checkpoints that they come from.
func init() {
	faults = append(faults, []fault{
		{
			name:  "large tokens are not tried first",
			file:  "layer/screen.go",
			right: "if !c.staysFinite(s) {",
			wrong: "if false {",
			pkg:   "layer",
			test:  "TestBadTokensLeaveTheStates",
		},
		{
			name:  "a batch reads a slot that an earlier one wrote",
			file:  "internal/block/schedule.go",
			right: "s.addSequence(n, first.To)",
			wrong: "s.addSequence(n, from)",
			pkg:   "internal/block",
			test:  "TestBatchesDoWhatTheRouteSays",
		},
		{
			name:  "time step not clamped",
			file:  "internal/block/step_decay.go",
			right: "max(step, k.least)",
			wrong: "step",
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
