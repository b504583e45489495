package graph

import (
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/simd"
)

// A Loss is that of one batch: the mean cross-entropy of its predictions, plus any router's loss. The batch
// may take many passes, each of which ends with [Pass.Learn].
type Loss struct {
	predictions  int     // in the whole batch
	crossEntropy float64 // the sum of those that have been made
	router       routerLoss
}

// NewLoss returns the loss of a batch that predicts so many tokens, before any of its passes.
func NewLoss(predictions int) *Loss { return &Loss{predictions: predictions} }

// Value returns the loss, once every pass has been learned from.
func (l *Loss) Value() float64 { return l.crossEntropy/float64(l.predictions) + l.router.value() }

// Survey ends a training pass with no backward pass, and only counts where its tokens were routed.
//
// The gradient of a router's loss depends on the routes of the whole batch. So if the model has such a
// loss, every pass but the first must be surveyed before that first one is learned from.
func (p *Pass) Survey(loss *Loss) error {
	defer p.End()
	defer p.clearTape()
	loss.router.merge(&p.tape.routerLoss)
	return p.err
}

// Learn ends a training pass, in which the head's logits for x should predict the targets. It adds the
// pass's share to the loss, and the gradient of that share to each trained param's. After an error both
// are meaningless.
func (p *Pass) Learn(loss *Loss, head *Projection, x Value, targets []int) error {
	defer p.End()
	defer p.clearTape()
	if !loss.router.isFinished() {
		loss.router.merge(&p.tape.routerLoss)
		loss.router.finish()
	}
	p.tape.routerLoss.slopes = loss.router.slopes
	p.crossEntropy(loss, head, x, targets)
	p.rewind(0)
	return p.err
}

// crossEntropy drops the logits of some tokens before it makes the next, so it runs their backward pass
// at once. What it leaves for the tape is the gradient at x.
func (p *Pass) crossEntropy(loss *Loss, head *Projection, x Value, targets []int) {
	var dx Value
	if x.wantsGradient() {
		dx, _ = p.claim(x)
	}
	tokens := len(targets)
	atOnce := min(lossTokens(head.outputs, x.Mat.Cols), tokens)
	room := p.newValue(atOnce, head.outputs).Mat
	losses := make([]float64, tokens)
	scale := 1 / float64(loss.predictions)

	for first := 0; first < tokens && p.proceeds(); first += atOnce {
		rows := min(atOnce, tokens-first)
		logits := room.Top(rows)
		inputs := x.view().RowRange(first, rows)
		head.Multiply(simd.AsView(logits), inputs, p.options.Workers)
		neural.CrossEntropy(p.options.Kernels, losses[first:], logits, targets[first:], scale, p.options.Workers)
		p.projectBackward(head, dx.view().RowRange(first, rows), simd.AsView(logits), inputs)
	}

	for _, tokenLoss := range losses {
		loss.crossEntropy += tokenLoss
	}
}

// lossTokens returns how many tokens have logits at once. Their logits may always take 16 MB. Each such
// group reads the whole head again, so a large head gets more tokens, up to a number that hides that cost.
func lossTokens(vocabulary, hidden int) int {
	const logits, enough = 4 << 20, 256
	return max(logits/vocabulary, min(hidden/2, enough), 1)
}
