package block

import (
	"cmp"

	// This declares the rule whose backward pass is that of softmax attention.
	_ "github.com/linattn/linattn/softmax"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// These are the steps as a pass with a tape runs them. Every sequence starts from an empty state,
// and no state is kept. Files train_rows.go and train_project.go have the other steps.

func (p *Pass) recordAdd(x, y Value) Value {
	sum := p.newFor(x, x.Mat.Cols)
	neural.Add(p.options.Kernels, sum.view(), x.view(), y.view(), p.options.Workers)
	return p.record(sum, []Value{x, y}, nil, func(dSum Value, d []Value) {
		p.copyTo(d[0], dSum)
		p.copyTo(d[1], dSum)
	})
}

func (p *Pass) recordEmbed(w *Weight, tokens []int) Value {
	table := w.matrix(w.Value)
	x := p.newValue(len(tokens), table.Cols)
	for i, token := range tokens {
		copy(x.Mat.Row(i), table.Row(token))
	}
	return p.record(x, nil, []*Weight{w}, func(dx Value, _ []Value) {
		dTable := w.matrix(w.Gradient)
		for i, token := range tokens {
			if token != p.tape.padding {
				sum := dTable.RowRange(token, 1)
				p.options.Kernels.Add(sum, sum, dx.Mat.RowRange(i, 1))
			}
		}
	})
}

// recordSelect records that selected has some rows of x, none of them twice.
func (p *Pass) recordSelect(selected, x Value, rows []int) Value {
	return p.record(selected, []Value{x}, nil, func(dSelected Value, dx []Value) {
		p.options.Kernels.Fill(dx[0].Mat, 0)
		for i, row := range rows {
			copy(dx[0].Mat.Row(row), dSelected.Mat.Row(i))
		}
	})
}

func (p *Pass) recordConvolve(c *Conv, x Value) Value {
	y := p.newFor(x, x.Mat.Cols)
	c.conv.Forward(y.view(), x.view(), p.batch.Offsets, p.options.Workers)
	return p.record(y, []Value{x}, []*Weight{c.weight, c.bias}, func(dy Value, dx []Value) {
		d := neural.ConvGradients{X: dx[0].view(), Weight: c.weight.gradient(), Bias: c.bias.gradient()}
		c.conv.Backward(d, dy.view(), x.view(), p.batch.Offsets, p.options.Workers)
	})
}

func (p *Pass) recordRotate(r *neural.Rotary, x Value) Value {
	y := p.newFor(x, x.Mat.Cols)
	r.Forward(y.view(), x.view(), p.context.positions, p.options.Workers)
	return p.record(y, []Value{x}, nil, func(dy Value, dx []Value) {
		r.Backward(dx[0].view(), dy.view(), p.context.positions, p.options.Workers)
	})
}

var softmaxRule = rule.Named("softmax")

func (p *Pass) recordAttendToAll(s *Softmax, o, q, k, v Value) Value {
	shape := Shape{Heads: s.layout.Heads, KeyWidth: s.layout.KeyWidth, ValueWidth: s.layout.ValueWidth}
	return p.recordAttend(shape, o, Attention{Rule: softmaxRule, Q: q, K: k, V: v, Scale: s.scale})
}

// recordAttend sets o to an operator's output.
func (p *Pass) recordAttend(shape Shape, o Value, a Attention) Value {
	p.bindInputs(shape, a, o)
	p.err = cmp.Or(p.err, p.operator.Forward(p.options))

	return p.record(o, []Value{a.Q, a.K, a.V, a.Beta, a.G}, nil, func(do Value, dx []Value) {
		p.bindInputs(shape, a, Value{})
		d := Attention{Q: dx[0], K: dx[1], V: dx[2], Beta: dx[3], G: dx[4]}
		d.bind(&p.operator.Gradients, shape, do)
		p.err = p.operator.Backward(p.options)
	})
}

// recordLoss returns the mean cross-entropy of the targets, given what the head takes. The logits
// of a block of tokens are dropped before the next, so their backward pass runs at once. What
// it records is the gradient at x.
func (p *Pass) recordLoss(head *trainedStack, x Value, targets []int) float64 {
	var dx Value
	if x.wantsGradient() {
		dx, _ = p.tape.claim(x)
	}
	tokens := len(targets)
	atOnce := min(lossTokens(head.Rows(), head.Cols), tokens)
	room := p.newValue(atOnce, head.Rows()).Mat
	losses := make([]float64, tokens)

	for first := 0; first < tokens && p.proceeds(); first += atOnce {
		rows := min(atOnce, tokens-first)
		logits := room.Top(rows)
		inputs := x.view().RowRange(first, rows)
		head.forward(simd.AsView(logits), inputs, p.options)
		scale := 1 / float64(tokens)
		neural.CrossEntropy(p.options.Kernels, losses[first:], logits, targets[first:], scale, p.options.Workers)
		head.backward(dx.view().RowRange(first, rows), simd.AsView(logits), inputs, p.options)
	}

	var sum float64
	for _, loss := range losses {
		sum += loss
	}
	return sum / float64(tokens)
}

// lossTokens returns how many tokens have logits at once. Each block reads the whole head again,
// so the logits may take 16 MB, or half as much as the head if that is more.
func lossTokens(vocabulary, hidden int) int {
	const logits = 4 << 20
	return max(logits/vocabulary, hidden/2, 1)
}
