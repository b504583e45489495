package block

import (
	"math"
	"slices"
	"unsafe"

	"github.com/linattn/linattn/decay"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tensor"
)

// made returns what build makes, unless the loader has an error or gets one from it.
func made[T any](l Loader, build func() (T, error)) (piece T) {
	if l.err == nil {
		piece, l.err = build()
	}
	return piece
}

// vectorTensor returns a tensor over values, or nil for none.
func vectorTensor(values []float32) *tensor.Tensor[float32] {
	if values == nil {
		return nil
	}
	t, _ := tensor.FromSlice(values, len(values)) // the shape is that of the values
	return t
}

// gather returns the weight of a stack as one tensor, or nil after an error.
func gather[E tensor.Float](l Loader, s Stack, format simd.Format) *tensor.Tensor[E] {
	if l.err != nil {
		return nil
	}
	weight := tensor.New[E](s.Rows(), s.Cols)
	stacked := simd.ViewOf(unsafe.Pointer(&weight.Data()[0]), format, s.Rows(), s.Cols, s.Cols, 1)
	var scratch simd.Buffer
	l.readStack(s, func(first int, rows simd.View) {
		wide := scratch.Mat(rows.Rows, rows.Cols)
		rows.Load(l.kernels, wide, 0)
		stacked.Store(l.kernels, first, wide)
	})
	return weight
}

// Projection loads one product whose outputs are those of the stack's parts, side by side. It
// keeps their type, or float32 if they differ.
func (l Loader) Projection(s Stack) *nn.Linear {
	switch format := l.stackFormat(s); format {
	case simd.BFloat16:
		return projection[tensor.BFloat16](l, s, format)
	case simd.Float16:
		return projection[tensor.Float16](l, s, format)
	}
	return projection[float32](l, s, simd.Float32)
}

func projection[E float32 | tensor.BFloat16 | tensor.Float16](l Loader, s Stack, format simd.Format) *nn.Linear {
	weight, bias := gather[E](l, s, format), l.bias(s)
	return made(l, func() (*nn.Linear, error) { return nn.NewLinear(weight, vectorTensor(bias)) })
}

// Conv loads a convolution with SiLU. The stack has a row for each channel, and a column for each tap.
func (l Loader) Conv(s Stack) *nn.Conv {
	l.stackFormat(s)
	weight, bias := gather[float32](l, s, simd.Float32), l.bias(s)
	return made(l, func() (*nn.Conv, error) { return nn.NewConv(weight, vectorTensor(bias), true) })
}

// NormSettings describe an RMS norm.
type NormSettings struct {
	Channels, Groups int
	SharedWeight     bool // the weight has the length of one group, and serves them all
	Epsilon          float64
	Gate             nn.Gate
}

// Norm loads an RMS norm from the tensor name.weight.
func (l Loader) Norm(name string, s NormSettings) *nn.RMSNorm {
	length := s.Channels
	if s.SharedWeight {
		length /= s.Groups
	}
	weight := vectorTensor(l.vector(name+".weight", length))
	return made(l, func() (*nn.RMSNorm, error) { return nn.NewRMSNorm(weight, s.Channels, s.Groups, s.Epsilon, s.Gate) })
}

// SoftplusDecay loads the gates -exp(A_log)·softplus(x + dt_bias), of which a token has so many.
func (l Loader) SoftplusDecay(heads, gates int) Activation {
	a, bias := vectorTensor(l.vector("A_log", heads)), vectorTensor(l.vector("dt_bias", gates))
	return made(l, func() (Activation, error) { return decay.NewSoftplus(a, bias) })
}

// BoundedDecay loads the gates bound·sigmoid(exp(A_log)·(x + dt_bias)).
func (l Loader) BoundedDecay(heads, gates int, bound float64) Activation {
	a, bias := vectorTensor(l.vector("A_log", heads)), vectorTensor(l.vector("dt_bias", gates))
	return made(l, func() (Activation, error) { return decay.NewBounded(a, bias, bound) })
}

// TimeStep loads Mamba-2's Δ = softplus(x + dt_bias), clamped to a range.
func (l Loader) TimeStep(heads int, least, greatest float32) Activation {
	l.largestElement = max(l.largestElement, float64(least))
	return byRows{&timeStep{kernels: l.kernels, bias: l.vector("dt_bias", heads), least: least, greatest: greatest}}
}

// StepDecay loads Mamba-2's gates -exp(A_log)·Δ.
func (l Loader) StepDecay(heads int) Activation {
	rates := l.vector("A_log", heads)
	for h, logRate := range rates {
		// An infinite rate would make a NaN of a step of 0.
		rates[h] = -float32(min(math.Exp(float64(logRate)), math.MaxFloat32))
	}
	return byRows{&scaleColumns{kernels: l.kernels, factors: rates}}
}

// Skip loads Mamba-2's D, whose elements each serve an equal share of the channels.
func (l Loader) Skip(length, channels int) *Skip {
	skip := &Skip{kernels: l.kernels}
	for _, factor := range l.vector("D", length) {
		skip.factors = append(skip.factors, slices.Repeat([]float32{factor}, channels/length)...)
	}
	return skip
}
