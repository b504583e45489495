package layer

import (
	"sync"

	_ "github.com/linattn/linattn/delta" // It declares the delta rule.
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/internal/work/rowwise"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A pass is one call of Serve. After an error its methods compute nothing, so that a
// mixer can read straight down.
type pass struct {
	tokens  int
	offsets []int
	states  *States
	route   pool.Route
	opt     gla.Options
	err     error

	buffers []simd.Buffer
	used    int
}

var passes = sync.Pool{New: func() any { return new(pass) }}

func newPass(tokens int, offsets []int, states *States, route pool.Route, opt gla.Options) *pass {
	p := passes.Get().(*pass)
	*p = pass{tokens: tokens, offsets: offsets, states: states, route: route, opt: opt, buffers: p.buffers}
	return p
}

func (p *pass) release() {
	*p = pass{buffers: p.buffers}
	passes.Put(p)
}

// do runs a step, unless an earlier one failed.
func (p *pass) do(step func() error) {
	if p.err == nil {
		p.err = step()
	}
}

// must is for shapes that Load has already checked.
func must(t *matrix, err error) *matrix {
	if err != nil {
		panic(err)
	}
	return t
}

// scratch returns a matrix with a row for each token.
func (p *pass) scratch(cols int) *matrix {
	p.used++
	p.buffers = work.Grown(p.buffers, p.used)
	return must(tensor.FromSlice(p.buffers[p.used-1].Floats(p.tokens*cols), p.tokens, cols))
}

// split returns views of x's columns, with these widths and then all the rest.
func split(x *matrix, widths ...int) []*matrix {
	parts, col := make([]*matrix, 0, len(widths)+1), 0
	for _, width := range widths {
		parts, col = append(parts, x.Slice(1, col, col+width)), col+width
	}
	return append(parts, x.Slice(1, col, x.Dim(1)))
}

// heads returns x as an operator takes it, with its columns split into these axes.
func heads(x *matrix, axes ...int) *matrix {
	return must(x.Reshape(append([]int{1, x.Dim(0)}, axes...)...))
}

func (p *pass) project(l *nn.Linear, x *matrix) *matrix {
	y := p.scratch(l.Out())
	p.do(func() error { return l.Forward(y, x, p.opt.Workers) })
	return y
}

// apply runs an activation in place, and returns x.
func (p *pass) apply(f func(dst, x *matrix, workers int) error, x *matrix) *matrix {
	p.do(func() error { return f(x, x, p.opt.Workers) })
	return x
}

// each runs a kernel of a family's own on the rows of x, and of y unless that is nil.
func (p *pass) each(k rowwise.Kernel, dst, x, y *matrix) {
	var second rowwise.Second
	if y != nil {
		second = rowwise.Second{Name: "y", Tensor: y, Cols: y.Dim(1)}
	}
	p.do(func() error { return rowwise.Apply(k, dst, x, operand.Any, second, p.opt.Workers) })
}

// norm runs a gated norm in place, and returns x.
func (p *pass) norm(n *nn.RMSNorm, x, z *matrix) *matrix {
	p.do(func() error { return n.Forward(x, x, z, p.opt.Workers) })
	return x
}

// convolve runs a convolution in place. That moves its history on, so it first makes
// sure that the operator will accept its inputs.
func (p *pass) convolve(c *nn.Conv, x *matrix, next rule.Args[float32, float32]) {
	next.Offsets = p.offsets
	p.do(func() error {
		return rule.ForwardInto(rule.Results[float32, float32]{}, next, rule.Options{ChunkSize: p.opt.ChunkSize, Workers: p.opt.Workers})
	})
	p.do(func() error { return c.Serve(x, x, p.offsets, p.states.history, p.route, p.opt.Workers) })
}

// attend runs the operator, and returns its output with the heads side by side.
func (p *pass) attend(in rule.Args[float32, float32]) *matrix {
	s := p.states
	o := p.scratch(s.heads * s.values)
	in.Offsets, in.State = p.offsets, s.operator
	p.do(func() error {
		return rule.Serve(heads(o, s.heads, s.values), in, p.route, rule.Options{ChunkSize: p.opt.ChunkSize, Workers: p.opt.Workers})
	})
	return o
}
