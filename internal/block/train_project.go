package block

import (
	"slices"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// A trainedStack is a projection whose weights change between passes. It packs them for each
// product, which costs no more than after each change, and spares a second copy of the model.
type trainedStack struct {
	Stack
	runs    []trainedRun
	bias    []float32 // or nil
	weights []*Weight // of all the parts, with their biases
}

// A trainedRun is a run of a part, whose field to counts from the top of the whole stack.
type trainedRun struct {
	run
	weight, bias *Weight
}

func (r trainedRun) value() simd.View {
	return simd.AsView(r.weight.matrix(r.weight.Value).RowRange(r.from, r.rows))
}

// trainedProjection is [Loader.Projection] for training. It copies no matrix.
func (l Loader) trainedProjection(s Stack) *Projection {
	l.stackFormat(s)
	t := &trainedStack{Stack: s, bias: l.bias(s)}
	if l.err != nil {
		return nil
	}
	var partStart int
	for _, part := range s.Parts {
		weight, bias := l.weight(part.name+".weight"), l.weight(part.name+".bias")
		t.weights = append(t.weights, weight, bias)
		for r := range part.runs(0, part.rows()) {
			r.to += partStart
			t.runs = append(t.runs, trainedRun{run: r, weight: weight, bias: bias})
		}
		partStart += part.rows()
	}
	return &Projection{trained: t}
}

func (p *Pass) recordProject(t *trainedStack, x Value) Value {
	y := p.newFor(x, t.Rows())
	t.forward(y.view(), x.view(), p.options)
	return p.record(y, []Value{x}, t.weights, func(dy Value, dx []Value) {
		t.backward(dx[0].view(), dy.view(), x.view(), p.options)
	})
}

// forward sets y = x·Wᵀ + bias.
func (t *trainedStack) forward(y, x simd.View, opt rule.Options) {
	transposed := neural.NewFactor(opt.Kernels, t.Cols, t.Rows())
	defer transposed.Release()
	for _, r := range t.runs {
		transposed.SetColumns(r.to, r.value().Transposed(), opt.Workers)
	}
	var bias simd.View
	if t.bias != nil {
		bias = simd.AsView(simd.RowOf(t.bias).Repeat(x.Rows))
	}
	transposed.Multiply(y, bias, x, opt.Workers)
}

// backward sets dx unless it is absent, and adds to the gradients of the trained weights.
func (t *trainedStack) backward(dx, dy, x simd.View, opt rule.Options) {
	if !dx.Absent() {
		t.setInputGradient(dx, dy, opt)
	}
	if slices.ContainsFunc(t.weights, (*Weight).isTrained) {
		t.addWeightGradients(dy, x, opt)
	}
}

// setInputGradient sets dx = dy·W.
func (t *trainedStack) setInputGradient(dx, dy simd.View, opt rule.Options) {
	weight := neural.NewFactor(opt.Kernels, t.Rows(), t.Cols)
	defer weight.Release()
	for _, r := range t.runs {
		weight.SetRows(r.to, r.value(), opt.Workers)
	}
	weight.Multiply(dx, simd.View{}, dy, opt.Workers)
}

// addWeightGradients adds dyᵀ·x to the weights' gradients, and the rows of dy to the biases'.
func (t *trainedStack) addWeightGradients(dy, x simd.View, opt rule.Options) {
	inputs := neural.NewFactor(opt.Kernels, x.Rows, x.Cols)
	defer inputs.Release()
	inputs.SetRows(0, x, opt.Workers)
	for _, r := range t.runs {
		dOutputs := dy.Columns(r.to, r.rows)
		if r.weight.isTrained() {
			dWeight := r.weight.gradient().RowRange(r.from, r.rows)
			inputs.Multiply(dWeight, dWeight, dOutputs.Transposed(), opt.Workers)
		}
		if r.bias.isTrained() {
			neural.AddRows(opt.Kernels, r.bias.gradient().Columns(r.from, r.rows), dOutputs, opt.Workers)
		}
	}
}
