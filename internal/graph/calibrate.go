package graph

import (
	"cmp"
	"context"

	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// Weights are rounded far better once their sizes are balanced against those of their inputs. So a projection
// that is rounded reads its weights only when a prompt, which the model runs while it loads, first reaches it.
// No weight is then read twice, or kept in a wider form.

// A sampler is a [Source] that can also read a few rows of a tensor, without counting that as its use.
type sampler interface {
	Sample(name string, shape []int, first int, dst simd.Mat) error
}

// A pending is a projection whose weights have not been read yet.
type pending struct {
	Loader
	stack   Stack
	summary *Summary // of the projection's block
	load    func(balance []float32)
}

// loadBalanced puts off a projection's load until the loader's calibration, if there will be one.
func (l Loader) loadBalanced(w *Projection, s Stack, load func(balance []float32)) {
	if _, canSample := l.source.(sampler); !canSample || !l.options.Calibrates {
		load(nil)
		return
	}
	w.pending = &pending{Loader: l, stack: s, summary: l.summary, load: load}
	l.unbalanced = append(l.unbalanced, w)
}

// Calibrate finishes loading. If any projections wait for their inputs, it gives run a pass of so many tokens.
func (l Loader) Calibrate(tokens int, run func(p *Pass)) {
	if l.err != nil || len(l.unbalanced) == 0 {
		return
	}
	p := new(Pass)
	p.startAlone(context.Background(), []int{0, tokens}, &l.inventory.Layout,
		rule.Options{Kernels: l.options.Kernels, Workers: l.options.Workers})

	// The pass leaves out any adapter, so that one which is resumed or served finds the weights that it was trained on.
	for w := range l.adapted {
		w.updates = nil
	}
	run(p)
	for w, updates := range l.adapted {
		w.updates = updates
	}
	for _, w := range l.unbalanced {
		w.Balance(Value{}) // The pass misses some if it overflows.
	}
}

// Balance loads a projection that waits for its inputs, and does nothing to any other.
func (w *Projection) Balance(x Value) {
	waiting := w.pending
	if waiting == nil {
		return
	}
	w.pending = nil
	waiting.Loader.summary = waiting.summary
	if x.Mat.Rows == 0 {
		waiting.load(nil)
		return
	}
	waiting.load(neural.Balance(waiting.options.Kernels, x.Mat, waiting.sampleWeights()))
}

// sampleWeights returns a few hundred rows from all over the stack, which tell the size of each column well enough.
func (p *pending) sampleWeights() simd.Mat {
	const bands, bandRows = 32, 8
	stride := max(p.stack.Rows()/bands, bandRows)
	room := make([]float32, (2*bands+len(p.stack.Parts))*bandRows*p.stack.Cols)
	sample := rowsOf(room, p.stack.Cols)
	var rows int
	for part := range p.stack.parts() {
		for first := 0; first < part.rows(); first += stride {
			band := sample.RowRange(rows, min(bandRows, part.rows()-first))
			p.sample(part, first, band)
			rows += band.Rows
		}
	}
	return sample.Top(rows)
}

// sample fills dst from a part's rows, from row first on.
func (p *pending) sample(part Part, first int, dst simd.Mat) {
	err := p.source.(sampler).Sample(p.prefix+part.name+".weight", p.stack.shape(part), first, dst)
	p.err = cmp.Or(p.err, err)
}
