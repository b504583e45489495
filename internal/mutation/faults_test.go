package mutation

const suite, command = "internal/suite ", "cmd/linattn "

var faults = []fault{
	// Gates and tiles.
	{"factored decay", suite + "TestLightning", "internal/scan/gates.go", "\tdecay.Pairwise(spans, spans)\n",
		"for i, g := range spans { e := []float32{g * 128}; decay.Pairwise(e, e); decay.Pairwise(spans[i:i+1], spans[i:i+1]); spans[i] *= e[0] * (1 / e[0]) }\n"},
	{"mask off by one", suite + "TestInitialStateCounts", "internal/simd/pairs.go", "for j := range i + 1 {\n\t\t\t\tweight", "for j := range i {\n\t\t\t\tweight"},
	{"keys decayed by their own gate", suite + "TestStrongGatesAtTileEdges", "internal/scan/gates.go", "g.between.RowRange(1, n).Reverse()", "g.between.RowRange(0, n).Reverse()"},
	{"partial chunk decays as a whole one", suite + "TestPartialLastChunk", "internal/scan/gates.go", "simd.AddRows(s.logDecay, tokens)", "simd.AddRows(s.logDecay, tokens.Top(TileSize))"},
	{"state not carried between chunks", suite + "TestStateIsCarriedBetweenChunks", "internal/scan/state.go", "\ts.stored.Update(&t.mul, factors", "\ts.stored.Load(simd.View{})\n\ts.stored.Update(&t.mul, factors"},
	{"initial state dropped", suite + "TestOptionalArguments", "internal/scan/forward.go", "load(&w.Tile, w.initial(piece, h))", "load(&w.Tile, simd.View{})"},
	{"final state's gradient dropped", suite + "TestFinalStateGradientReachesGates", "internal/scan/backward.go", "w.startAll(backwards, &j.Gradients[call.FinalState])", "w.startAll(backwards, new(call.Operand))"},
	{"gates near zero rounded away", suite + "TestPureDecayNearZero", "internal/scan/state.go", "\t\tscaleKeys(keys, keys, factors.RowRange(1, 1))", "\t\tclear(s.logDecay.Row(0))"},

	// The gates' gradient.
	{"gate gradient cancels", suite + "TestLossOnOneToken/gla", "internal/scan/recurrence.go", "\tt.addGateTerms(x, sum)\n", "\tdefer t.addGateTerms(x, dst)\n"},
	{"gate gradient drifts", suite + "TestGateGradientDoesNotDrift", "internal/scan/gategrad.go", "return 16", "return 1 << 20"},
	{"drift left in", suite + "TestOneLargeValue", "internal/scan/gategrad.go", "float32((exact - sum) /", "float32(0 * (exact - sum) /"},
	{"final state's gradient swamps dg", suite + "TestGateRegimes/gla/-60_to_-40", "internal/scan/backward.go", "min(tokens.Len, j.lastTokens()))", "0)"},

	// Groups, packing and checks.
	{"groups tiled", suite + "TestGroupsAreContiguous", "internal/scan/head.go", "if place++; place == group {", "if place++; place == group || place == 1 && group > 2 {"},
	{"shared keys go stale", suite + "TestArrangements", "internal/scan/keys.go", "t.head.index%t.job.groups[s.first()] > 0", "t.job.groups[s.first()] > 1"},
	{"shared gradient not summed", suite + "TestGroupsAreContiguous", "internal/scan/group.go", "simd.Add(total, total, part)", "simd.Copy(total, part)"},
	{"shared gradient lost between tasks", suite + "TestBitsDoNotDependOnWorkers", "internal/scan/group.go", "if sum.resumes {", "if false {"},
	{"packed sequence starts at 0", suite + "TestArrangements", "internal/call/problem.go", "Sequence{0, p.Offsets[n], ", "Sequence{0, 0, "},
	{"gate check removed", suite + "TestBadInputs", "internal/scan/scan.go", "err != nil || j.valuesAreLegal()", "true"},
	{"helpers skip their gates", suite + "TestParallelScreening", "internal/scan/screen.go", "Do(_, block int) {", "Do(worker, block int) {\nif worker > 0 { return }"},
	{"offsets may decrease", suite + "TestBadInputs", "internal/call/check.go", "if next < offsets[i] {", "if next < 0 {"},
	{"scale dropped on whole tiles of do", suite + "TestBenchmarkedShapes/gla", "internal/scan/recurrence.go", "scale == 1 && t.Len == TileSize", "t.Len == TileSize"},

	// The delta rule and DPLR.
	{"no substitution", suite + "TestRepeatedKeysDoNotBlowUp", "delta/forward.go", "simd.Substitute(r, w.Columns(1, t.Len-1))", ""},
	{"correction before decay", suite + "TestDecayComesBeforeTheCorrection", "internal/scan/step.go", "t.mul.Mul(dst, t.spareKeys.Top(1), s.current)", "t.mul.Mul(dst, x, s.current)"},
	{"epsilon outside the root", suite + "TestEpsilonIsInsideTheRoot", "internal/simd/rows.go", "1/math.Sqrt(sum)", "1/(math.Sqrt(sum-epsilon)+epsilon)"},
	{"gradient skips the norm", suite + "TestPyTorchFixtures", "delta/norm.go", "simd.AddScaled(d, d, simd.ColumnOf(factors), n.Mat)", ""},
	{"key reads its own write", suite + "TestPyTorchFixtures", "delta/backward.go", "y, scan.BeforeLastWrite)", "y, scan.AfterWrites)"},
	{"beta check removed", suite + "TestBadInputsOfOneRule", "internal/scan/screen.go", "legal && call.LegalBeta(", "legal || call.LegalBeta("},
	{"removal lost between tiles", suite + "TestRWKV7RemovesBeforeTheDecay", "dplr/passes.go", "simd.Copy(t.Carry(), reads.RowRange(t.Len, 1))", ""},

	// Pools.
	{"a swap reads what it wrote", suite + "TestSimulatedEngine", "internal/route/route.go", "saved := written && writer != n", "saved := written && writer < 0*n"},
	{"snapshot falls on the chunk grid", suite + "TestSnapshotsOnAndOffTheChunkGrid", "internal/route/route.go", "= end.Tokens-piece.Start, end.To", "= (end.Tokens-piece.Start)&^15, end.To"},
	{"short fork starts from its new slot", suite + "TestSimulatedEngine", "internal/scan/forward.go", "ok && from != to", "ok && from.Absent()"},
	{"long draft updates the pool", suite + "TestDroppedDraft.*", "internal/scan/forward.go", "piece.Len > min(w.job.chunk, TileSize)", "piece.Len > TileSize"},
	{"pool kept after the call", suite + "TestCallsLeaveNothingBehind", "internal/scan/head.go", "h.state.stored.Borrow(simd.Mat{})", ""},
	{"slot may be written twice", suite + "TestBadRoutes", "internal/route/route.go", "a.To == b.To {", "a == b {"},

	// Layers.
	{"short chunk loses the history", "nn TestChunkShorterThanTheConvolution", "nn/conv.go", "window.RowRange(n, past))", "window.RowRange(past, past))"},
	{"norm ignores its groups", "nn TestGatedNormKeepsToItsGroups", "nn/norm.go", "channels / groups, epsilon", "channels, epsilon"},
	{"convolution moves on after an error", "layer TestErrorsLeaveTheStates", "layer/pass.go", "return rules.ForwardInto(gla.Outputs[float32]{}, next, p.opt)", "return nil"},
	{"time step not clamped", "layer TestPrefillPiecesAndSteps", "layer/mamba2.go", "max(value, float32(m.Limit[0]))", "value"},

	// The check.
	{"early tokens diluted", "ref TestCompareRowsFindsOneToken", "internal/measure/measure.go", "min(nearby, mean)", "min(nearby+mean, mean)"},
	{"rows ignored", command + "TestOneTokenOfMany", "internal/judge/verdict.go", "return max(v.Max(), v.RowError/rowAllowance)", "return v.Max()"},
	{"chance is a fault", command + "TestChanceIsNotAFault", "internal/judge/trial.go", "return t.allowForChance()", "return nil"},
	{"search for causes never stops early", command + "TestSearchForCausesIsCheap", "internal/judge/explain.go", "> 2*v.Tolerance", "> 2e9*v.Tolerance"},
	{"link replaced", command + "TestOutputThroughALink", "internal/dump/write.go", "filepath.EvalSymlinks(path)", "filepath.Abs(path)"},
	{"file's scale wins", command + "TestScaleInTheFile", "internal/dump/scale.go", "cmp.Or(flag, own)", "cmp.Or(own, flag)"},
	{"old beta misread", command + "TestDumpOfTheFirstRelease", "internal/dump/names.go", "len(e.Shape) >= axes", "len(e.Shape) >= 0"},
	{"header has no limit", "internal/safetensors TestUnusableFiles", "internal/safetensors/read.go", "length > maxHeader", "length > 2*maxHeader"},

	// Kernels and the oracle.
	{"bfloat16 truncated", "internal/simd TestConversionsMatchScalar", "internal/simd/convert.go", "(bits + 0x7fff + bits>>16&1) >> 16", "bits >> 16"},
	{"F16C not tested for", "internal/simd TestSetsNeedEveryFeatureThatTheyUse", "internal/simd/set.go", " && x.HasF16C", ""},
	{"peak misstated", "internal/simd TestSpinCountsLanes", "internal/simd/peak.go", "g, h, i, j, k, l = g*x+x, h*x+x, i*x+x, j*x+x, k*x+x, l*x+x", ""},
	{"comparison ignores NaN", "ref TestCompare.*", "internal/measure/measure.go", "square = math.Inf(1)", "square = 0"},
}
