package block

import (
	// These declare the rules that the mixers use.
	_ "github.com/linattn/linattn/delta"
	_ "github.com/linattn/linattn/gla"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/operand/route"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/tensor"
)

// A Pass runs the steps of blocks on one batch. The zero value is ready for [Pass.Start], and
// reusing one allocates nothing.
//
// A step that says it consumes a value may put its result in that value's memory, so a block
// must not use the value again.
type Pass struct {
	batch   *Batch
	plan    route.Plan // of the batch's route
	options rule.Options
	err     error

	buffers  []simd.Buffer
	used     int // of the buffers
	operator rule.Call
}

// Start begins a batch on pools of so many slots, and ends the life of every earlier value.
// The batch must come from a [Scheduler] or from [Stretch.Batches], and the options must have Kernels.
func (p *Pass) Start(b *Batch, slots int, opt rule.Options) {
	p.batch, p.options = b, opt
	p.err = nil
	p.used = 0
	if err := p.plan.Make(b.Route, slots, len(b.Starts), b.length); err != nil {
		panic(err) // the scheduler has checked the route that the batch was made from
	}
}

// Err returns the first error of an operator, so that a block can read straight down. Only a
// gate or β that is NaN can cause one. Later values are then meaningless, and states have moved on.
func (p *Pass) Err() error { return p.err }

// New returns a value of unspecified content.
func (p *Pass) New(cols int) Value {
	p.buffers = work.Grown(p.buffers, p.used+1)
	buffer := &p.buffers[p.used]
	p.used++
	tokens := p.batch.Tokens()
	rows := max(tokens, 1) // even a value with no tokens needs an address for each column
	return Value{buffer.Mat(rows, cols).Top(tokens)}
}

// Project returns a projection of x.
func (p *Pass) Project(l *neural.Linear, x Value) Value {
	y := p.New(l.Out())
	l.Forward(y.view(), x.view(), p.options.Workers)
	return y
}

// Convolve returns a convolution of x, and moves the states' histories on. It consumes x.
func (p *Pass) Convolve(c *neural.Conv, x Value, states *States) Value {
	c.Serve(x.view(), x.view(), states.history, &p.plan, p.options.Workers)
	return x
}

// Activate returns an activation of x. It consumes x.
func (p *Pass) Activate(a Activation, x Value) Value { return p.byRows(a, x, x, Value{}) }

// Sigmoid returns the sigmoid of x. It consumes x.
func (p *Pass) Sigmoid(x Value) Value { return p.Activate(neural.Sigmoid.On(p.options.Kernels), x) }

// SiLU returns x times its sigmoid. It consumes x.
func (p *Pass) SiLU(x Value) Value { return p.Activate(neural.SiLU.On(p.options.Kernels), x) }

// Norm returns the norm of x, gated by z, which is the zero Value if there is no gate. It consumes x.
func (p *Pass) Norm(n *neural.RMSNorm, x, z Value) Value { return p.byRows(n, x, x, z) }

// Multiply returns the product of each element of x and that of y. It consumes x.
func (p *Pass) Multiply(x, y Value) Value { return p.byRows(multiply(p.options.Kernels), x, x, y) }

// ScaleByHead returns x with each head multiplied by its column of the scales.
func (p *Pass) ScaleByHead(x, scales Value) Value {
	return p.byRows(scaleByHead(p.options.Kernels), p.New(x.Mat.Cols), x, scales)
}

// AddSkip returns y plus what the skip carries over from x. It consumes y.
func (p *Pass) AddSkip(s *Skip, y, x Value) Value { return p.byRows(s, y, y, x) }

// byRows sets dst by a kernel of one value or two, and returns it.
func (p *Pass) byRows(k rowwise.Kernel, dst, x, y Value) Value {
	rowwise.Run(p.options.Kernels, k, dst.view(), x.view(), y.view(), p.options.Workers)
	return dst
}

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
	o := p.New(shape.Heads * shape.ValueWidth)
	if p.err != nil {
		return o
	}
	problem := &p.operator.Problem
	*problem = rule.Problem{Rule: a.Rule, Offsets: p.batch.Offsets, Scale: a.Scale, NormEpsilon: a.NormEpsilon}
	values := &problem.Values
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
	operand.Bind(&values[rule.State], "State", states.operator)

	p.err = p.operator.Serve(p.batch.Route, p.options)
	*problem = rule.Problem{} // a pass that waits for reuse must not keep the states alive
	return o
}
