package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// Learn ends a training pass. It returns the mean cross-entropy with which the head's logits for x predict
// the targets, plus any router's loss. It adds the gradient of that to each trained param's. After an
// error those gradients are meaningless.
func (p *Pass) Learn(head *Projection, x Value, targets []int) (float64, error) {
	defer p.End()
	defer p.clearTape()
	loss := p.crossEntropy(head, x, targets) + p.tape.routerLoss.finish()
	p.rewind(0)
	return loss, p.err
}

// crossEntropy drops the logits of some tokens before it makes the next, so it runs their backward pass
// at once. What it leaves for the tape is the gradient at x.
func (p *Pass) crossEntropy(head *Projection, x Value, targets []int) float64 {
	var dx Value
	if x.wantsGradient() {
		dx, _ = p.claim(x)
	}
	tokens := len(targets)
	atOnce := min(lossTokens(head.outputs, x.Mat.Cols), tokens)
	room := p.newValue(atOnce, head.outputs).Mat
	losses := make([]float64, tokens)

	for first := 0; first < tokens && p.proceeds(); first += atOnce {
		rows := min(atOnce, tokens-first)
		logits := room.Top(rows)
		inputs := x.view().RowRange(first, rows)
		head.Multiply(simd.AsView(logits), inputs, p.options.Workers)
		scale := 1 / float64(tokens)
		neural.CrossEntropy(p.options.Kernels, losses[first:], logits, targets[first:], scale, p.options.Workers)
		p.projectBackward(head, dx.view().RowRange(first, rows), simd.AsView(logits), inputs)
	}

	var total float64
	for _, loss := range losses {
		total += loss
	}
	return total / float64(tokens)
}

// lossTokens returns how many tokens have logits at once. Each such group reads the whole head again,
// so the logits may take 16 MB, or half as much as the head if that is more.
func lossTokens(vocabulary, hidden int) int {
	const logits = 4 << 20
	return max(logits/vocabulary, hidden/2, 1)
}
