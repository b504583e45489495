package dplr

import (
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
)

var declaration = rule.Register(&rule.Rule{
	Name: "dplr",
	Operands: rule.Operands{
		rule.Q:          rule.Queries,
		rule.K:          rule.Keys,
		rule.V:          rule.Values,
		rule.Own:        {Name: "A", DumpName: "a", Axes: rule.Keys.Axes, Required: true},
		rule.Own + 1:    {Name: "B", DumpName: "b", Axes: rule.Keys.Axes, Required: true},
		rule.G:          rule.KeyGates,
		rule.State:      rule.InitialStates,
		rule.O:          rule.Outputs,
		rule.FinalState: rule.FinalStates,
	},
	Engine: &operator,
})

// These are the streams of the rule's own vectors, and of its scratch.
const (
	streamA, streamDA = scan.Own, scan.DOwn
	streamB, streamDB = scan.Own + 1, scan.DOwn + 1

	streamU  = scan.Scratch     // from the Values sweep
	streamDU = scan.Scratch + 1 // from the Keys sweep
)

// aₜ₊₁ reads Sₜ just as qₜ does, so the sweeps count it as token t's, and see A and its gradient
// a row ahead. What it reads, uₜ₊₁, is a value that the next token writes. The first token's a
// falls to the lead token of a [scan.Leader].
var (
	nextA  = streamA.Next()
	nextDA = streamDA.Next()
	nextDU = streamDU.Next()
)

var operator = scan.Operator{
	Outputs: scan.Sweep{
		New:    func() scan.Tiler { return new(outputs) },
		Writes: 2,
		Uses:   []scan.Stream{scan.O, scan.Q, streamB, nextA, scan.V, scan.K},
	},
	NewStepper: func() scan.Stepper { return new(step) },
	Values: scan.Sweep{
		New:    func() scan.Tiler { return new(values) },
		Writes: 2,
		Uses:   []scan.Stream{streamU, streamB, nextA, scan.V, scan.K},
		For:    []scan.Stream{scan.DQ, streamDA, streamDB, scan.DG},
	},
	Keys: scan.Sweep{
		New:             func() scan.Tiler { return new(keyGradients) },
		Writes:          1,
		WritesPerReader: 1,
		Uses: []scan.Stream{
			streamDB, streamU, scan.DK, scan.V, scan.DV, scan.K, nextDU, nextA, streamB, scan.DO, scan.Q,
		},
		For: []scan.Stream{scan.DK, scan.DV, streamDA, streamDB, scan.DG},
	},
	Queries: scan.Sweep{
		New:    func() scan.Tiler { return new(queryGradients) },
		Writes: 2,
		Uses:   []scan.Stream{nextDA, nextA, nextDU, scan.DQ, scan.Q, scan.DO, streamU, streamB, scan.V, scan.K},
		For:    []scan.Stream{scan.DQ, streamDA, scan.DG},
	},
	Scratch:         []scan.ScratchStream{{Width: rule.ValueWidth}, {Width: rule.ValueWidth}},
	SplitsByColumns: true,
	LongestChunk:    256,
	Memory:          0.3,
}
