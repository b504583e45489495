package layer

import (
	"cmp"
	"fmt"
	"math"

	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
)

// mamba2 is the SSD block: hₜ = exp(Δₜ·A)·hₜ₋₁ + Δₜ·Bₜxₜᵀ, and yₜ = hₜᵀCₜ + D·xₜ.
type mamba2 struct {
	mamba2Config
	in, out        *nn.Linear
	conv           *nn.Conv
	stepBias, skip *matrix // [H] each
	a              []float32
	norm           *nn.RMSNorm
}

func (m *mamba2) mix(p *pass, u *matrix) (*nn.Linear, *matrix) {
	inner, keys := m.Heads*m.Width, m.Groups*m.StateSize
	parts := split(p.project(m.in, u), inner, inner+2*keys)
	z, xBC, step := parts[0], split(parts[1], inner, keys), parts[2]
	x, v, g := xBC[0], p.scratch(inner), p.scratch(m.Heads)
	p.each((*timeSteps)(m), step, step, nil)
	p.each((*logDecays)(m), g, step, nil)
	in := rule.Args[float32, float32]{
		Rule: rule.Named("gla"), Scale: 1,
		Q: heads(xBC[2], m.Groups, m.StateSize), K: heads(xBC[1], m.Groups, m.StateSize),
		V: heads(v, m.Heads, m.Width), G: heads(g, m.Heads),
	}
	p.convolve(m.conv, parts[1], in)
	p.each((*scaledInputs)(m), v, x, step)
	y := p.attend(in)
	p.each((*skipped)(m), y, y, x)
	return m.out, p.norm(m.norm, y, z)
}

// timeSteps is Δ = softplus(x + bias), clamped to time_step_limit.
type timeSteps mamba2

func (m *timeSteps) Rows(step, x, _ simd.Mat, _ *simd.Buffer) {
	simd.Fastest().Add(step, x, simd.RowOf(m.stepBias.Data()).Repeat(x.Rows))
	simd.Fastest().Softplus(step, step)
	for i := range step.Rows {
		for h, value := range step.Row(i) {
			step.Row(i)[h] = min(max(value, float32(m.Limit[0])), float32(m.Limit[1]))
		}
	}
}

// logDecays is Δ·A.
type logDecays mamba2

func (m *logDecays) Rows(g, step, _ simd.Mat, _ *simd.Buffer) {
	simd.Fastest().Product(g, step, simd.RowOf(m.a).Repeat(g.Rows))
}

// scaledInputs is Δ·x.
type scaledInputs mamba2

func (m *scaledInputs) Rows(v, x, step simd.Mat, _ *simd.Buffer) {
	for i := range v.Rows {
		simd.Fastest().ScaleRows(v.Split(i, m.Width), step.Split(i, 1), x.Split(i, m.Width))
	}
}

// skipped is y + D·x.
type skipped mamba2

func (m *skipped) Rows(dst, y, x simd.Mat, _ *simd.Buffer) {
	for i := range dst.Rows {
		simd.Fastest().AddScaled(dst.Split(i, m.Width), y.Split(i, m.Width), simd.ColumnOf(m.skip.Data()), x.Split(i, m.Width))
	}
}

type mamba2Config struct {
	Heads     int      `json:"num_heads"`
	Width     int      `json:"head_dim"`
	StateSize int      `json:"state_size"`
	Groups    int      `json:"n_groups"`
	Taps      int      `json:"conv_kernel"`
	Bias      bool     `json:"use_bias"`
	ConvBias  bool     `json:"use_conv_bias"`
	Epsilon   float64  `json:"layer_norm_epsilon"`
	Limit     []number `json:"time_step_limit"`
}

func newMamba2Config() family {
	return &mamba2Config{128, 64, 128, 8, 4, false, true, 1e-5, []number{0, number(math.Inf(1))}}
}

func (*mamba2Config) block() string     { return "mixer" }
func (*mamba2Config) isLinear(int) bool { return true }

func (m *mamba2Config) check(c *config) error {
	if len(m.Limit) != 2 || !(m.Limit[0] <= m.Limit[1]) {
		return fmt.Errorf("%s: time_step_limit is %v, want a least and a greatest step", c.path, m.Limit)
	}
	return cmp.Or(c.requireSizes(map[string]int{
		"num_heads": m.Heads, "head_dim": m.Width, "state_size": m.StateSize, "n_groups": m.Groups, "conv_kernel": m.Taps,
	}), c.requireGroups("num_heads", m.Heads, "n_groups", m.Groups))
}

func (m *mamba2Config) load(r *reader, c *config, _ int) *Layer {
	inner := m.Heads * m.Width
	channels := inner + 2*m.Groups*m.StateSize
	projected := inner + channels + m.Heads
	mixer := &mamba2{
		mamba2Config: *m,
		in:           r.linear(c.Hidden, r.optional(m.Bias, "in_proj.bias", projected), whole("in_proj", projected)),
		conv:         r.conv(m.Taps, r.optional(m.ConvBias, "conv1d.bias", channels), whole("conv1d", channels)),
		stepBias:     r.vector("dt_bias", m.Heads),
		skip:         r.vector("D", m.Heads),
		norm:         r.norm("norm", inner, inner, m.Groups, m.Epsilon, nn.SiLUBefore),
		out:          r.linear(inner, r.optional(m.Bias, "out_proj.bias", c.Hidden), whole("out_proj", c.Hidden)),
	}
	if aLog := r.vector("A_log", m.Heads); aLog != nil {
		for _, value := range aLog.Data() {
			mixer.a = append(mixer.a, float32(-math.Exp(float64(value))))
		}
	}
	return &Layer{mixer, shape{c.Hidden, m.Heads, m.StateSize, m.Width, channels, m.Taps}}
}
