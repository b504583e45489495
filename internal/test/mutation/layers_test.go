package mutation

// These faults are in whole layers and the checkpoints that they come from.
func init() {
	faults = append(faults, []fault{
		{
			name:  "convolution moves on after an error",
			file:  "layer/pass.go",
			right: "return rule.ForwardInto(rule.Results[float32, float32]{}, next, rule.Options{ChunkSize: p.opt.ChunkSize, Workers: p.opt.Workers})",
			wrong: "return nil",
			pkg:   "layer",
			test:  "TestErrorsLeaveTheStates",
		},
		{
			name:  "time step not clamped",
			file:  "layer/mamba2.go",
			right: "max(value, float32(m.Limit[0]))",
			wrong: "value",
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
