package main

// A kernel is one assembly function. Package simd has its plain Go form under the same name
// followed by "Go", and the generator adds a method of simd.Set that picks among the forms.
type kernel struct {
	name   string
	params string     // The parameters as in a Go signature, with a type after every name.
	flush  bool       // Whether results that would be subnormal become zero.
	body   func(*asm) // The description. If it is nil, only the extensions are assembly.

	// extensions are the forms that need more than their instruction set. The method of a kernel
	// that has any takes a simd.Features first, and picks the first whose feature that has.
	extensions []extension
}

// An extension is a form of a kernel for one instruction set with one more feature.
type extension struct {
	set     *target
	feature string // The name of a constant of type simd.Features, or empty if the set is enough.
	body    func(*asm)
}

// These are the longer parameter lists.
const (
	queuedProduct   = "c Mat, a Mat, b Mat, decay factor, ahead *queue, pace int"
	halvesProduct   = "c Mat, a Mat, b halves, decay factor, ahead *queue, pace int"
	streamedProduct = "c Mat, a Mat, b Mat, decay factor, ahead int"
	slabProduct     = "dst Mat, addend Mat, x Mat, w *byte, ahead uintptr, pace int"
	ownWrites       = "c Mat, x Mat, s Mat, w Mat, v Mat, scale float32"
	ownKeys         = "c Mat, x Mat, w Mat, v Mat, writes int"
	decayedScoring  = "dst Mat, x Mat, a Mat, w Mat, k Mat"
	stepParams      = "o Mat, dst Mat, src Mat, decay factor, q Mat, k Mat, v Mat, ahead int"
	stepReadParams  = stepParams + ", r Mat, x Mat, next Mat"

	codeProduct = "dst Mat, addend Mat, x Mat, scales Mat, totals *float32, ahead uintptr, pace int, " +
		"w slabCodes, centre float32"
	strandRounding = "dst Mat, x Mat, bounds Mat, groups int, groupInputs int, negatedZero int32"

	addedDeviations   = "sums Mat, factors Mat, w Mat, x Mat, means Mat"
	weighedDeviations = "dst Mat, w Mat, x Mat, means Mat, corrections Mat"
)

// kernels lists everything that is generated.
var kernels = []kernel{
	// Matrix products.
	{name: "mul", params: queuedProduct, flush: true, body: mul(byRows)},
	{name: "mulT", params: queuedProduct, flush: true, body: mul(byColumns)},
	{name: "mulPanel", params: queuedProduct, flush: true, body: mul(asPanel)},
	{name: "updatePanels", params: queuedProduct + ", gap int", flush: true, body: updatePanels},
	{name: "mulTHalves", params: halvesProduct, flush: true, body: mul(byColumns)},
	{name: "mulFew", params: streamedProduct, flush: true, body: mul(fewRows)},

	// Products with packed weights.
	{name: "mulFloat32", params: slabProduct, flush: true, body: mulWeights(f32)},
	{name: "mulBF16", params: slabProduct, flush: true, body: mulWeights(bf16)},
	{name: "mulF16", params: slabProduct, flush: true, body: mulWeights(f16)},
	{name: "mulPairs", params: slabProduct, flush: true, extensions: []extension{
		{set: avx512, feature: "DotBF16", body: mulPairs},
	}},
	codeKernel("mulCodes4", 4),
	codeKernel("mulCodes6", 6),
	codeKernel("mulCodes8", 8),
	{name: "mulBlocks", params: codeProduct, flush: true, extensions: []extension{
		{set: neon, feature: "MatrixInt8", body: mulCodes(8, blocks{})},
	}},

	// Rounding the factors of those, and widening their codes.
	{name: "rotate", params: "dst Mat, x Mat, factors Mat, signs Mat", body: rotate},
	{name: "roundToBytes", params: "dst Mat, x Mat, groups int, groupInputs int, c correction", body: roundToBytes},
	{name: "boundStrands", params: "dst Mat, x Mat, limits strandLimits", extensions: onStrands(boundStrands)},
	{name: "roundStrands", params: strandRounding, extensions: onStrands(roundStrands)},
	{name: "roundColumns", params: "words Mat, scales Mat, x Mat, groupInputs int, f levelFinder", body: roundColumns},
	{name: "expand4", params: "dst Mat, w *uint32, table *codeTable", body: expandCodes(4)},
	{name: "expand6", params: "dst Mat, w *uint32, table *codeTable", body: expandCodes(6)},
	{name: "pairWords", params: "dst Mat, src *uint32", extensions: []extension{
		{set: neon, feature: "MatrixInt8", body: pairWords},
	}},
	{name: "scaleFactors", params: "dst Mat, factors *int8, scales halves, nestRows int", body: scaleFactors},
	{name: "widenBytes", params: "dst Mat, w *uint32, scales Mat, offsets Mat, groupRows int, zero int32", body: widenBytes},

	// The tokens of one tile.
	{name: "mulCausal", params: "a Mat, b Mat, gap int, ahead *queue, pace int, " + ownWrites, flush: true, body: mulCausal},
	{name: "causal", params: ownWrites, flush: true, body: causal},
	{name: "substitute", params: "c Mat, w Mat, v Mat", flush: true, body: substitute},
	{name: "step1", params: stepParams, flush: true, body: step(1)},
	{name: "step2", params: stepParams, flush: true, body: step(2)},
	{name: "step1AndRead", params: stepReadParams, flush: true, body: stepAndRead(1)},
	{name: "step2AndRead", params: stepReadParams, flush: true, body: stepAndRead(2)},
	{name: "scores", params: "w Mat, x Mat, k Mat", flush: true, body: scores},
	{name: "decayedScores1", params: decayedScoring, flush: true, body: decayedScores(firstWrite)},
	{name: "decayedScores2", params: decayedScoring + ", w2 Mat, k2 Mat", flush: true, body: decayedScores(firstWrite, secondWrite)},
	{name: "sumKeys", params: ownKeys + ", s Mat", flush: true, body: sumKeys},
	{name: "sumDecayedKeys", params: ownKeys + ", a Mat", flush: true, body: sumDecayedKeys},

	// Running products and sums down the columns.
	{name: "cumulativeProduct", params: "dst Mat, x Mat, a Mat", flush: true, body: cumulativeProduct},
	{name: "pairwiseDecays", params: "dst Mat, a Mat, later Mat", flush: true, body: pairwiseDecays},
	{name: "runningSum", params: "x Mat, y Mat, a Mat, carry Mat, mass Mat", flush: true, body: runningSum},
	{name: "removeDrift", params: "x Mat, rate Mat, drift Mat, sum Mat", flush: true, body: removeDrift},

	// Functions of each element.
	{name: "exp", params: "dst Mat, x Mat, table *expTable", flush: true, body: exp},
	{name: "decays", params: "dst Mat, sums Mat, x Mat, table *expTable", flush: true, body: decays},
	{name: "expParts", params: "dst Mat, x Mat, table *expTable", flush: true, body: expParts},
	{name: "takeDecay", params: "dst Mat, x Mat, table *expTable, sum *float32", flush: true, body: takeDecay},
	{name: "sigmoid", params: "dst Mat, x Mat, table *expTable", flush: true, body: sigmoid},
	{name: "silu", params: "dst Mat, x Mat, table *expTable", flush: true, body: silu},
	{name: "softplus", params: "dst Mat, x Mat, table *expTable", flush: true, body: softplus},
	{name: "rectify", params: "dst Mat, x Mat", body: rectify},
	{name: "sigmoidSlope", params: "dst Mat, x Mat, table *expTable", flush: true, body: sigmoidSlope},
	{name: "siluSlope", params: "dst Mat, x Mat, table *expTable", flush: true, body: siluSlope},

	// The parts of a softmax down each column, and of its gradient.
	{name: "columnMax", params: "dst Mat, x Mat", body: columnMax},
	{name: "expColumns", params: "x Mat, shifts Mat, sums Mat, table *expTable", flush: true, body: expColumns},
	{name: "blend", params: "sum Mat, lost Mat, keep Mat, take Mat, x Mat", flush: true, body: blend},
	{name: "addDeviations", params: addedDeviations, flush: true, body: addDeviations},
	{name: "weighDeviations", params: weighedDeviations, flush: true, body: weighDeviations},

	// Arithmetic along rows.
	{name: "product", params: "dst Mat, x Mat, y Mat", flush: true, body: product},
	{name: "addProduct", params: "dst Mat, x Mat, y Mat", flush: true, body: addProduct},
	{name: "scaleRows", params: "dst Mat, s Mat, x Mat", flush: true, body: scaleRows},
	{name: "addScaled", params: "dst Mat, x Mat, s Mat, y Mat", flush: true, body: addScaled},
	{name: "fill", params: "dst Mat, value float32", body: fill},
	{name: "addRows", params: "dst Mat, x Mat", body: addRows},
	{name: "addDots", params: "dst Mat, x Mat, y Mat", flush: true, body: addDots},
	{name: "excess", params: "sum *float32, x Mat", body: excess},

	// Moves and conversions.
	{name: "transpose", params: "dst Mat, src Mat", body: transpose},
	{name: "copyPanels", params: "dst Mat, src Mat, dstStride int, srcStride int", body: copyPanels},
	{name: "copy32", params: "dst Mat, src Mat, scale float32, bias float32", body: convert(f32, f32)},
	{name: "fromBF16", params: "dst Mat, src halves, scale float32, bias float32", body: convert(f32, bf16)},
	{name: "fromF16", params: "dst Mat, src halves, scale float32, bias float32", body: convert(f32, f16)},
	{name: "toBF16", params: "dst halves, src Mat, scale float32, bias float32", body: convert(bf16, f32)},
	{name: "toF16", params: "dst halves, src Mat, scale float32, bias float32", body: convert(f16, f32)},

	// Prefetching, and the measure of the peak rate.
	{name: "touch", params: "at uintptr, rows int, stride uintptr", body: touch},
	{name: "spin", params: "rounds int, count *float32", body: spin},
}

// A form is one assembly function of a kernel.
type form struct {
	suffix    string // What follows the kernel's name.
	condition string // When the kernel's method picks it, in Go.
	body      func(*asm)
}

// forms returns the kernel's forms for an instruction set, with the preferred one first.
func (k kernel) forms(set *target) []form {
	var forms []form
	isSet := "set == " + set.name
	for _, e := range k.extensions {
		if e.set != set {
			continue
		}
		condition := isSet
		if e.feature != "" {
			condition += " && features.Has(" + e.feature + ")"
		}
		forms = append(forms, form{suffix: set.name + e.feature, condition: condition, body: e.body})
	}
	if k.body != nil {
		forms = append(forms, form{suffix: set.name, condition: isSet, body: k.body})
	}
	return forms
}
