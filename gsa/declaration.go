package gsa

import (
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/scan"
)

var (
	slots       = &rule.Axis{Name: "M", Length: func(p *rule.Problem) int { return p.Values[rule.Own].Dim(3) }}
	keyAndValue = &rule.Axis{Name: "K+V", Length: func(p *rule.Problem) int { return p.K + p.V }}
	perSlot     = rule.PerToken(rule.ValueHeads, slots)
)

var declaration = rule.Register(&rule.Rule{
	Name: "gsa",
	Operands: rule.Operands{
		rule.Q:          rule.Queries,
		rule.K:          rule.Keys,
		rule.V:          rule.Values,
		rule.Own:        {Name: "S", DumpName: "s", Axes: perSlot, Required: true},
		rule.G:          {Name: "G", DumpName: "g", Axes: perSlot, OptionalLastAxis: true, Legal: operand.Gates},
		rule.State:      withColumns(rule.InitialStates, keyAndValue),
		rule.O:          rule.Outputs,
		rule.FinalState: withColumns(rule.FinalStates, keyAndValue),
	},
	Engine: &operator,
})

// withColumns describes a state that has a row for each slot.
func withColumns(usual *rule.Description, columns *rule.Axis) *rule.Description {
	return &rule.Description{Name: usual.Name, DumpName: usual.DumpName, Axes: rule.PerState(slots, columns)}
}

// These are the streams of s and its gradient, and of the scratch that the Values sweep stores.
const (
	streamS, streamDS = scan.Own, scan.DOwn

	streamP  = scan.Scratch     // each reader's weights on the slots
	streamDZ = scan.Scratch + 1 // the gradient at the scores z behind those weights
)

// The engine's keys are s. Its values are k in the first part of the state, and v in the second.
// The Values sweep finds dq too, so there is no Queries sweep.
var operator = scan.Operator{
	Outputs: scan.Sweep{
		New:    func() scan.Tiler { return new(outputs) },
		Writes: 1,
		Uses:   []scan.Stream{scan.O, scan.Q, scan.V, scan.K, streamS},
	},
	NewStepper: func() scan.Stepper { return new(step) },
	Values: scan.Sweep{
		New:    func() scan.Tiler { return new(readerGradients) },
		Writes: 1,
		Uses:   []scan.Stream{scan.DQ, streamDZ, streamP, scan.DO, scan.Q, scan.V, scan.K, streamS},
		For:    []scan.Stream{scan.DQ, scan.DK, scan.DV, streamDS, scan.DG, scan.DState},
	},
	Keys: scan.Sweep{
		New:             func() scan.Tiler { return new(writeGradients) },
		WritesPerReader: 1,
		Uses: []scan.Stream{
			scan.DV, scan.DK, streamDS, scan.V, scan.K, streamS, scan.DO, streamP, scan.Q, streamDZ,
		},
		For: []scan.Stream{scan.DK, scan.DV, streamDS, scan.DG},
	},
	Scratch: []scan.ScratchStream{{Width: slots, PerReader: true}, {Width: slots, PerReader: true}},
	Parts:   []*rule.Axis{rule.KeyWidth, rule.ValueWidth},
	Memory:  0.3,
}
