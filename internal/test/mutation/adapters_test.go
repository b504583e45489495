package mutation

// These faults are in LoRA adapters.
func init() {
	faults = append(faults, []fault{
		{
			name:  "an adapter for another class of the model is not found",
			file:  "internal/peft/names.go",
			right: "prefix != n.Prefix && !slices.Contains(usualPrefixes, prefix)",
			wrong: "prefix != n.Prefix",
			pkg:   "train",
			test:  "TestAdaptersAsPeopleSaveThem",
		},
		{
			name:  "an adapter's tensor is dropped in silence",
			file:  "internal/peft/stored.go",
			right: "!s.used[name] && !harmless(name)",
			wrong: "false",
			pkg:   "train",
			test:  "TestEverySettingAndTensorOfAnAdapterIsUsedOrRefused",
		},
		{
			name:  "reordered heads are not reordered in the adapter",
			file:  "internal/graph/update.go",
			right: ", ColumnOrder: s.ColumnOrder",
			wrong: "",
			pkg:   "train",
			test:  "TestAnAdapterIsTheSameOnAGGUFFile",
		},
		{
			name:  "a base is rounded to suit the adapter that it is loaded with",
			file:  "internal/graph/calibrate.go",
			right: "w.updates = nil",
			wrong: "_ = w",
			pkg:   "train",
			test:  "TestAResumedAdapterHasTheSameBits",
		},
		{
			name:  "a slot is restored under another adapter",
			file:  "internal/family/checkpoint.go",
			right: "m.Identity = c.Adapter.Identity(m.Identity)",
			wrong: "",
			pkg:   "train",
			test:  "TestASlotBelongsToItsAdapter",
		},
		{
			name:  "the gradient passes through weights that are still rotated",
			file:  "internal/simd/weights_widen.go",
			right: "w.rotation.undo(set, plain, first)",
			wrong: "",
			pkg:   "train",
			test:  "TestTheGradientPassesThroughARoundedBase",
		},
		{
			name:  "saving in 16 bits erases a small update",
			file:  "train/round.go",
			right: "draws.Float64() <",
			wrong: "0.5+0*draws.Float64() <",
			pkg:   "train",
			test:  "TestRoundingKeepsASmallUpdateOnAverage",
		},
	}...)
}
