package rule

import (
	"strings"

	"github.com/linattn/linattn/internal/operand"
)

// An ID is the place of an operand in a call.
type ID int

// The inputs come first, and then the outputs.
const (
	// These are the tokens' vectors, which may be stored in 16 bits.
	Q ID = iota
	K
	V
	Own // the first of the places for vectors that only one rule has
	_

	// These inputs are always stored in at least 32 bits.
	Beta
	G
	Gamma
	State

	O
	FinalState
	IDs // the number of places

	Vectors = Beta          // the number of places for the tokens' vectors
	Inputs  = O             // the number of places for inputs
	Owned   = Vectors - Own // the number of places for a rule's own vectors
)

// A Description says what one operand of a rule must be like.
type Description struct {
	Name     string // of its field in the rule's Inputs or Outputs
	DumpName string // as flash-linear-attention spells it
	Axes     []*Axis
	Required bool

	// OptionalLastAxis lets the operand leave out its last axis, and so give one value for
	// all of it.
	OptionalLastAxis bool

	// Legal is the range of its elements, or nil if they may be anything.
	Legal *operand.Range

	// These are what errors call the operand, its gradient and its axes. They are made once, so
	// that a call which passes its checks builds no strings.
	valueName, gradientName, axisNames string
}

func (d *Description) prepareNames(id ID) {
	if id < Inputs {
		d.valueName, d.gradientName = d.Name, "dst."+d.Name
	} else {
		d.valueName, d.gradientName = "dst."+d.Name, "grad."+d.Name
	}
	d.axisNames = nameAxes(d.Axes)
}

// HasTokens reports whether the operand has the shape [B,T,heads] or [B,T,heads,width].
func (d *Description) HasTokens() bool { return d.Axes[0] == Batch }

// Heads returns the axis that counts the heads of an operand that has tokens.
func (d *Description) Heads() *Axis { return d.Axes[2] }

// An Axis is a dimension of a call.
type Axis struct {
	Name   string
	Length func(*Problem) int
}

func nameAxes(axes []*Axis) string {
	var names []string
	for _, axis := range axes {
		names = append(names, axis.Name)
	}
	return "[" + strings.Join(names, " ") + "]"
}

// These are the axes that most rules have. A rule may declare more.
var (
	Batch       = &Axis{"B", func(p *Problem) int { return p.B }}
	Tokens      = &Axis{"T", func(p *Problem) int { return p.T }}
	KeyTokens   = &Axis{"Tk", func(p *Problem) int { return p.Tk }}
	Sequences   = &Axis{"N", func(p *Problem) int { return p.N }}
	QueryHeads  = &Axis{"Hq", func(p *Problem) int { return p.Hq }}
	KeyHeads    = &Axis{"Hk", func(p *Problem) int { return p.Hk }}
	ValueHeads  = &Axis{"H", func(p *Problem) int { return p.H }}
	OutputHeads = &Axis{"max(Hq,H)", func(p *Problem) int { return p.Ho }}
	KeyWidth    = &Axis{"K", func(p *Problem) int { return p.K }}
	ValueWidth  = &Axis{"V", func(p *Problem) int { return p.V }}
)

// These are the operands that several rules have.
var (
	Queries = &Description{Name: "Q", DumpName: "q", Axes: PerToken(QueryHeads, KeyWidth), Required: true}
	Keys    = &Description{Name: "K", DumpName: "k", Axes: PerToken(KeyHeads, KeyWidth), Required: true}
	Values  = &Description{Name: "V", DumpName: "v", Axes: PerToken(ValueHeads, ValueWidth), Required: true}
	Betas   = &Description{Name: "Beta", DumpName: "beta", Axes: PerToken(ValueHeads), Legal: operand.Betas}
	Outputs = &Description{Name: "O", DumpName: "o", Axes: PerToken(OutputHeads, ValueWidth)}

	KeyGates = &Description{
		Name:             "G",
		DumpName:         "g",
		Axes:             PerToken(ValueHeads, KeyWidth),
		OptionalLastAxis: true,
		Legal:            operand.Gates,
	}

	InitialStates = &Description{Name: "State", DumpName: "initial_state", Axes: PerState(KeyWidth, ValueWidth)}
	FinalStates   = &Description{Name: "State", DumpName: "final_state", Axes: PerState(KeyWidth, ValueWidth)}
)

// PerToken returns the axes of an operand that has these axes for each token.
func PerToken(axes ...*Axis) []*Axis { return append([]*Axis{Batch, Tokens}, axes...) }

// PerState returns the axes of an operand that has a matrix for each head of each sequence.
func PerState(rows, cols *Axis) []*Axis { return []*Axis{Sequences, ValueHeads, rows, cols} }
