package block

import (
	// These declare the rules that the mixers use.
	_ "github.com/linattn/linattn/delta"
	_ "github.com/linattn/linattn/gla"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

var (
	glaRule   = rule.Named("gla")
	deltaRule = rule.Named("delta")
)

// Attention is the inputs of a recurrent operator. Each value has its heads side by side, and
// the states give their widths.
type Attention struct {
	Rule    *rule.Rule
	Q, K, V Value

	// These may be left out. G has a gate for each head, or for each of its keys.
	Beta, G            Value
	Gamma              *tensor.Tensor[float32]
	Scale, NormEpsilon float64
}

// Attend returns an operator's output, and moves the operator's states on.
func (p *Pass) Attend(states *States, a Attention) Value {
	shape := states.shape
	o := p.newFor(a.V, shape.Heads*shape.ValueWidth)
	if p.tape != nil {
		return p.recordAttend(shape, o, a)
	}
	if p.err != nil {
		return o
	}
	p.bindInputs(shape, a, o)
	operand.Bind(&p.operator.Values[rule.State], "State", states.operator)
	p.err = p.operator.Serve(p.batch.Route, p.options)
	p.operator.Problem = rule.Problem{} // a pass that waits for reuse must not keep the states alive
	return o
}

// bindInputs starts the operator's problem afresh, with no state.
func (p *Pass) bindInputs(shape Shape, a Attention, o Value) {
	problem := &p.operator.Problem
	*problem = rule.Problem{Rule: a.Rule, Offsets: p.batch.Offsets, Scale: a.Scale, NormEpsilon: a.NormEpsilon}
	a.bind(&problem.Values, shape, o)
}

// bind sets a problem's values, or its gradients, to a's tensors and to an output.
func (a *Attention) bind(values *[rule.IDs]operand.Operand, shape Shape, o Value) {
	operand.BindVectors(&values[rule.Q], "Q", a.Q.Mat, shape.KeyWidth)
	operand.BindVectors(&values[rule.K], "K", a.K.Mat, shape.KeyWidth)
	operand.BindVectors(&values[rule.V], "V", a.V.Mat, shape.ValueWidth)
	operand.BindVectors(&values[rule.O], "O", o.Mat, shape.ValueWidth)
	operand.BindScalars(&values[rule.Beta], "Beta", a.Beta.Mat)
	if a.G.Mat.Cols > shape.Heads {
		operand.BindVectors(&values[rule.G], "G", a.G.Mat, shape.KeyWidth)
	} else {
		operand.BindScalars(&values[rule.G], "G", a.G.Mat)
	}
	operand.Bind(&values[rule.Gamma], "Gamma", a.Gamma)
}
