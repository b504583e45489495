package neural

import "github.com/linattn/linattn/internal/simd"

// A Gate says how an [RMSNorm] multiplies by an activation of a second input, z.
type Gate int

// The gates, which package nn exports.
const (
	NoGate        Gate = iota
	SiLUBefore         // norm(x·SiLU(z))
	SiLUAfter          // norm(x)·SiLU(z)
	SigmoidBefore      // norm(x·sigmoid(z))
	SigmoidAfter       // norm(x)·sigmoid(z)
)

func (g Gate) before() bool { return g == SiLUBefore || g == SigmoidBefore }
func (g Gate) after() bool  { return g == SiLUAfter || g == SigmoidAfter }

// activation returns the function of z. There must be a gate.
func (g Gate) activation() Activation {
	if g == SiLUBefore || g == SiLUAfter {
		return SiLU
	}
	return Sigmoid
}

// NormSettings describe an [RMSNorm].
type NormSettings struct {
	Channels, Groups int // the channels are divided into equal groups
	Epsilon          float64
	Gate             Gate
	Offset           float32 // is added to each weight, since Qwen stores its weights less 1
}

// An RMSNorm computes weight·x/√(mean(x²) + ε), with a mean for each group of channels. It is a
// kernel for package rowwise, whose second input is z.
type RMSNorm struct {
	NormSettings
	set    simd.Set
	weight []float32 // for each channel
}

// NewRMSNorm returns a norm with a weight as for [RMSNorm.SetWeight].
func NewRMSNorm(set simd.Set, weight []float32, s NormSettings) *RMSNorm {
	n := &RMSNorm{NormSettings: s, set: set, weight: make([]float32, s.Channels)}
	n.SetWeight(weight)
	return n
}

// SetWeight copies a weight, which has an element for each channel, or for each channel of one
// group if all groups share it.
func (n *RMSNorm) SetWeight(weight []float32) {
	for channel := range n.weight {
		n.weight[channel] = weight[channel%len(weight)] + n.Offset
	}
}

// Rows sets dst to the norm of x, gated by z.
func (n *RMSNorm) Rows(dst, x, z simd.Mat, scratch *simd.Buffer) {
	spare := scratch.Mat(x.Rows+1, x.Cols)
	gates := spare.Top(x.Rows)
	inverses := spare.Row(x.Rows)[:n.Groups]

	if n.Gate != NoGate {
		n.Gate.activation().apply(n.set, gates, z)
	}
	if n.Gate.before() {
		n.set.Product(dst, x, gates)
		x = dst
	}
	for i := range x.Rows {
		n.normalise(n.groups(dst, i), n.groups(x, i), inverses)
	}
	n.set.Product(dst, dst, simd.RowOf(n.weight).Repeat(x.Rows))
	if n.Gate.after() {
		n.set.Product(dst, dst, gates)
	}
}

// groups returns one token of m as a matrix with a row for each group.
func (n *RMSNorm) groups(m simd.Mat, token int) simd.Mat { return m.Split(token, n.Channels/n.Groups) }

// normalise sets each row of dst to that of x, times the factor that it leaves in inverses.
func (n *RMSNorm) normalise(dst, x simd.Mat, inverses []float32) {
	n.set.InverseNorms(inverses, x, 1/float64(x.Cols), n.Epsilon)
	n.set.ScaleRows(dst, simd.ColumnOf(inverses), x)
}
