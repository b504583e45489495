package judge

import (
	"slices"
	"sync"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
)

// hypotheses has every cause that can be recomputed, in the order in which they are tested. Each
// entry looks at the evidence, and returns the hypotheses of its kind that are worth a trial.
var hypotheses = []func(*evidence) []hypothesis{
	// The kernel may be right, and a flag missing.
	(*evidence).otherScale,
	(*evidence).commonScales,
	(*evidence).otherLayouts,
	(*evidence).epsilonOutsideRoot, // before otherNorms, one of which could pass such a kernel
	(*evidence).otherNorms,
	func(e *evidence) []hypothesis { return e.otherRules(e.p.Rule) },

	// The kernel may use an input in another form than was saved.
	(*evidence).gatesInBase2,
	(*evidence).runningSums,
	(*evidence).misusedBeta,
	(*evidence).roundedInputs,

	// The kernel may have a slip in its structure.
	(*evidence).ignoredState,
	(*evidence).tiledGroups,
	(*evidence).transposedState,
	(*evidence).misreadDiagonal,
	(*evidence).zeroedState,
	(*evidence).skippedTail,
	(*evidence).wrongTriangle,

	// This only describes the error, so it comes last.
	(*evidence).constantFactors,
}

// A pattern returns the cause of a wrong result if the evidence fits, and otherwise "".
type pattern func(*evidence, *Verdict) string

// patterns has the causes that can only be recognised. The first that fits is named.
var patterns = []pattern{
	(*evidence).overflow,
	(*evidence).neverWritten,
	(*evidence).missingBeta,
	(*evidence).tf32,
	(*evidence).paddedTail,
	ifOutputAgrees((*evidence).partialChunk),
	(*evidence).cancellation,
	ifOutputAgrees(ifFinite((*evidence).sequenceBoundary)),
	ifOutputAgrees(ifFinite((*evidence).chunkBoundary)),
}

// evidence is what is known about a file that has wrong results.
type evidence struct {
	*Case
	first *trial        // of the file as the user had it read
	p     *dump.Problem // that reading

	// These findings concern the whole file, so each is made once, when it is first needed.
	overflowCause func() string
	lacksBeta     func() bool
	tf32Causes    func() map[*Verdict]string
}

// explain says where each wrong result is wrong, and why if it can.
func (c *Case) explain(first *trial) {
	e := &evidence{Case: c, first: first, p: first.Problem}
	e.overflowCause = sync.OnceValue(e.findOverflow)
	e.lacksBeta = sync.OnceValue(e.findMissingBeta)
	e.tf32Causes = sync.OnceValue(e.findTF32)
	for _, v := range first.wrong() {
		v.Map = newMap(v)
		v.Where = e.where(v)
	}

	// A hypothesis that gives nothing but zeros could not be told from a result that was never written.
	if !e.onlyZerosAreWrong() {
		e.testHypotheses()
	}
	confirmed := e.hasCause()
	for _, v := range filter(first.verdicts, (*Verdict).unexplained) {
		if confirmed {
			// A confirmed fault may well leave a pattern in other results, but never a NaN.
			v.Cause = e.overflow(v)
		} else {
			v.Cause = e.matchPattern(v)
		}
	}
}

// testHypotheses gives each wrong result the first cause that accounts for it.
func (e *evidence) testHypotheses() {
	type finding struct {
		cause   string
		results []string
	}
	for _, propose := range hypotheses {
		if !slices.ContainsFunc(e.first.verdicts, (*Verdict).unexplained) {
			return
		}
		var findings []finding
		for _, h := range propose(e) {
			findings = append(findings, finding{h.cause, e.test(h, e.first.verdicts)})
		}
		// Hypotheses of one kind are rivals, so the one that accounts for the most goes first.
		slices.SortStableFunc(findings, func(a, b finding) int { return len(b.results) - len(a.results) })
		for _, f := range findings {
			for _, v := range e.first.verdicts {
				if v.unexplained() && slices.Contains(f.results, v.Name) {
					v.Cause = f.cause
				}
			}
		}
	}
}

// hasCause reports whether any result has been given a cause.
func (e *evidence) hasCause() bool {
	return slices.ContainsFunc(e.first.verdicts, func(v *Verdict) bool { return v.Cause != "" })
}

func (e *evidence) matchPattern(v *Verdict) string {
	for _, fits := range patterns {
		if cause := fits(e, v); cause != "" {
			return cause
		}
	}
	return ""
}

// wrongResult returns the verdict on the result in a role, if the file has it and it is wrong.
func (e *evidence) wrongResult(role dump.Role) *Verdict { return e.first.wrong().on(role) }

// rightResult reports whether the file has the result in a role, and it is right.
func (e *evidence) rightResult(role dump.Role) bool {
	return e.first.on(role) != nil && e.wrongResult(role) == nil
}
