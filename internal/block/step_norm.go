package block

import "github.com/linattn/linattn/internal/neural"

// A Norm is an RMS norm, perhaps with a gate.
type Norm struct {
	*neural.RMSNorm
	weight *Weight // only in training
}

// Norm loads a norm from the tensor name.weight. That has so many elements: one for each
// channel, or for each channel of one group if all groups share it.
func (l Loader) Norm(name string, length int, s neural.NormSettings) *Norm {
	return l.offsetNorm(name, length, 0, s)
}

// offsetNorm loads a norm that multiplies by offset + weight.
func (l Loader) offsetNorm(name string, length int, offset float32, s neural.NormSettings) *Norm {
	weight := l.vector(name+".weight", length)
	if l.err != nil {
		return nil
	}
	for i := range weight {
		weight[i] += offset
	}
	return &Norm{RMSNorm: neural.NewRMSNorm(l.kernels, weight, s), weight: l.weight(name + ".weight")}
}

// A NormStyle is what the norms of a model have in common, apart from those in its mixers.
type NormStyle struct {
	Epsilon float64
	Offset  float32 // is added to each weight. Qwen stores its weights less 1.
}

// load loads a norm without a gate, for tokens of so many heads that share one weight.
func (s NormStyle) load(l Loader, name string, heads, width int) *Norm {
	settings := neural.NormSettings{Channels: heads * width, Groups: heads, Epsilon: s.Epsilon}
	return l.offsetNorm(name, width, s.Offset, settings)
}

// Norm returns the norm of x, gated by z, which is the zero Value if there is no gate. It consumes x.
func (p *Pass) Norm(n *Norm, x, z Value) Value { return p.byRows(n, x, x, z) }

// NormOfCopy returns the norm of x, with no gate.
func (p *Pass) NormOfCopy(n *Norm, x Value) Value {
	return p.byRows(n, p.newFor(x, x.Mat.Cols), x, Value{})
}
