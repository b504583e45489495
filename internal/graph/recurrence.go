package graph

import (
	"cmp"
	"fmt"

	// These declare the rules below.
	_ "github.com/linattn/linattn/delta"
	_ "github.com/linattn/linattn/dplr"
	_ "github.com/linattn/linattn/gla"

	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/slots"
	"github.com/linattn/linattn/tensor"
)

// The rules that a [Recurrence] can follow.
var (
	GLA   = rule.Named("gla")
	Delta = rule.Named("delta")
	DPLR  = rule.Named("dplr")
)

// An Operator is a rule with its sizes and constants.
type Operator struct {
	Rule *rule.Rule

	// There is a state of KeyWidth by ValueWidth for each of so many heads.
	Heads, KeyWidth, ValueWidth int

	// These mean what they do in the rule's own package, and may be left out.
	Scale, NormEpsilon float64
	Gamma              *tensor.Tensor[float32]
}

// Operands are the inputs of an operator, each with its heads side by side. Those that the rule
// lacks are left out.
type Operands struct {
	Q, K, V Value
	A, B    Value // of DPLR
	Beta    Value
	G       Value // a gate for each head, or for each of its keys
}

// A Recurrence is a recurrent operator, whose matrices are a state in each request's slot.
type Recurrence struct {
	operator Operator
	state    int // its index
}

// Recurrence adds an operator's state to every request's slot. Ask for it before the block's weights,
// since its limit also keeps every product of the block's sizes within an int.
func (l Loader) Recurrence(o Operator) *Recurrence {
	const largest = 1 << 26 // as in the operators
	if float64(o.Heads)*float64(o.KeyWidth)*float64(o.ValueWidth) > largest {
		l.err = cmp.Or(l.err, fmt.Errorf("a layer would have %d states of %d×%d, want at most %d elements in all",
			o.Heads, o.KeyWidth, o.ValueWidth, largest))
	}
	return &Recurrence{operator: o, state: l.state("state", o.Heads, o.KeyWidth, o.ValueWidth)}
}

// Recur returns a recurrent operator's output, and moves its states on.
func (p *Pass) Recur(r *Recurrence, in Operands) Value {
	if p.tape != nil {
		return p.recordOperator(&r.operator, in)
	}
	o := p.startOperator(&r.operator, &in)
	if p.err == nil {
		operand.Bind(&p.operator.Values[rule.State], "State", p.pool.State(r.state))
		p.noteOperatorError(p.operator.Serve(p.batch.Route, p.options))
	}
	return o
}

// recordOperator returns the output of an operator whose sequences start from nothing.
func (p *Pass) recordOperator(op *Operator, in Operands) Value {
	o := p.startOperator(op, &in)
	p.noteOperatorError(p.operator.Forward(p.options))
	inputs := []Value{in.Q, in.K, in.V, in.A, in.B, in.Beta, in.G}
	return p.record(o, inputs, nil, func(do Value, dx []Value) {
		p.bindProblem(op, &in, Value{})
		d := Operands{Q: dx[0], K: dx[1], V: dx[2], A: dx[3], B: dx[4], Beta: dx[5], G: dx[6]}
		op.bind(&p.operator.Gradients, &d, do)
		p.noteOperatorError(p.operator.Backward(p.options))
	})
}

// noteOperatorError keeps the first error. A block's shapes are right by construction, so an operator can
// only refuse a gate or a β that is NaN.
func (p *Pass) noteOperatorError(err error) {
	if err != nil && p.err == nil {
		p.err = fmt.Errorf("%w: %v", slots.ErrOverflow, err)
	}
}

// startOperator returns room for the output, and binds it and the inputs.
func (p *Pass) startOperator(op *Operator, in *Operands) Value {
	outputHeads := max(op.Heads, in.Q.Mat.Cols/op.KeyWidth)
	o := p.newFor(in.V, outputHeads*op.ValueWidth)
	p.bindProblem(op, in, o)
	return o
}

func (p *Pass) bindProblem(op *Operator, in *Operands, o Value) {
	problem := &p.operator.Problem
	*problem = rule.Problem{Rule: op.Rule, Offsets: p.batch.Offsets, Scale: op.Scale, NormEpsilon: op.NormEpsilon}
	op.bind(&problem.Values, in, o)
	operand.Bind(&problem.Values[rule.Gamma], "Gamma", op.Gamma)
}

// bind sets a problem's values, or its gradients.
func (op *Operator) bind(values *[rule.IDs]operand.Operand, in *Operands, o Value) {
	operand.BindVectors(&values[rule.Q], "Q", in.Q.Mat, op.KeyWidth)
	operand.BindVectors(&values[rule.K], "K", in.K.Mat, op.KeyWidth)
	operand.BindVectors(&values[rule.V], "V", in.V.Mat, op.ValueWidth)
	operand.BindVectors(&values[rule.Own], "A", in.A.Mat, op.KeyWidth)
	operand.BindVectors(&values[rule.Own+1], "B", in.B.Mat, op.KeyWidth)
	operand.BindVectors(&values[rule.O], "O", o.Mat, op.ValueWidth)
	operand.BindScalars(&values[rule.Beta], "Beta", in.Beta.Mat)
	if in.G.Mat.Cols > op.Heads {
		operand.BindVectors(&values[rule.G], "G", in.G.Mat, op.KeyWidth)
	} else {
		operand.BindScalars(&values[rule.G], "G", in.G.Mat)
	}
}
