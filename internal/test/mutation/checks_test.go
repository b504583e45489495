package mutation

// These faults are in the comparisons and the command that checks other kernels.
func init() {
	faults = append(faults, []fault{
		{
			name:  "early tokens diluted",
			file:  "internal/check/measure/rows.go",
			right: "min(nearby, mean)",
			wrong: "min(nearby+mean, mean)",
			pkg:   "ref",
			test:  "TestCompareRowsFindsOneToken",
		},
		{
			name:  "rows ignored",
			file:  "cmd/linattn/internal/judge/verdict.go",
			right: "return max(v.Max(), v.RowError/rowAllowance)",
			wrong: "return v.Max()",
			pkg:   "cmd/linattn",
			test:  "TestOneTokenOfMany",
		},
		{
			name:  "chance is a fault",
			file:  "cmd/linattn/internal/judge/trial.go",
			right: "return t.seekSecondOpinion()",
			wrong: "return nil",
			pkg:   "cmd/linattn",
			test:  "TestChanceIsNotAFault",
		},
		{
			name:  "search for causes never stops early",
			file:  "cmd/linattn/internal/judge/hypothesis.go",
			right: "> 2*v.Tolerance",
			wrong: "> 2e9*v.Tolerance",
			pkg:   "cmd/linattn",
			test:  "TestSearchForCausesIsCheap",
		},
		{
			name:  "TF32 blamed for its size alone",
			file:  "cmd/linattn/internal/judge/tf32.go",
			right: ">= tf32Noise/4",
			wrong: ">= 0",
			pkg:   "cmd/linattn",
			test:  "TestFaintFaultsAreNotCalledTF32",
		},
		{
			name:  "correlated keys are a fault",
			file:  "cmd/linattn/internal/judge/opinion.go",
			right: "narrowTolerance = 1e-3",
			wrong: "narrowTolerance = 1",
			pkg:   "cmd/linattn",
			test:  "TestCorrelatedKeysAreNotAFault",
		},
		{
			name:  "link replaced",
			file:  "cmd/linattn/internal/dump/write.go",
			right: "filepath.EvalSymlinks(path)",
			wrong: "filepath.Abs(path)",
			pkg:   "cmd/linattn",
			test:  "TestOutputThroughALink",
		},
		{
			name:  "file's scale wins",
			file:  "cmd/linattn/internal/dump/scale.go",
			right: "cmp.Or(flag, own)",
			wrong: "cmp.Or(own, flag)",
			pkg:   "cmd/linattn",
			test:  "TestScaleInTheFile",
		},
		{
			name:  "old beta misread",
			file:  "cmd/linattn/internal/dump/names.go",
			right: "len(entry.Shape) >= len(d.Axes)",
			wrong: "len(entry.Shape) >= 0",
			pkg:   "cmd/linattn",
			test:  "TestDumpOfTheFirstRelease",
		},
		{
			name:  "comparison ignores NaN",
			file:  "internal/check/measure/measure.go",
			right: "square = math.Inf(1)",
			wrong: "square = 0",
			pkg:   "ref",
			test:  "TestCompare.*",
		},
	}...)
}
