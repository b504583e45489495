package block

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/neural"
)

// Projection loads one product whose outputs are those of the stack's parts, side by side. It
// keeps their type, or float32 if they differ.
func (l Loader) Projection(s Stack) *neural.Linear {
	format := l.stackFormat(s)
	if l.err != nil {
		return nil
	}
	linear := neural.NewLinear(l.kernels, format, s.Rows(), s.Cols)
	l.readStack(s, linear.SetRows)
	linear.SetBias(l.bias(s))
	return linear
}

// Conv loads a convolution with SiLU. The stack has a row for each channel, and a column for each tap.
func (l Loader) Conv(s Stack) *neural.Conv {
	l.stackFormat(s)
	if l.err != nil {
		return nil
	}
	conv := neural.NewConv(l.kernels, s.Rows(), s.Cols, neural.SiLU)
	l.readStack(s, conv.SetRows)
	conv.SetBias(l.bias(s))
	return conv
}

// Norm loads an RMS norm from the tensor name.weight. That has so many elements: one for each
// channel, or for each channel of one group if all groups share it.
func (l Loader) Norm(name string, length int, s neural.NormSettings) *neural.RMSNorm {
	weight := l.vector(name+".weight", length)
	if l.err != nil {
		return nil
	}
	return neural.NewRMSNorm(l.kernels, weight, s)
}

// SoftplusDecay loads the gates -exp(A_log)·softplus(x + dt_bias), of which a token has so many.
func (l Loader) SoftplusDecay(heads, gates int) Activation {
	a, bias := l.vector("A_log", heads), l.vector("dt_bias", gates)
	if l.err != nil {
		return nil
	}
	return neural.NewSoftplusDecay(l.kernels, a, bias)
}

// BoundedDecay loads the gates bound·sigmoid(exp(A_log)·(x + dt_bias)).
func (l Loader) BoundedDecay(heads, gates int, bound float64) Activation {
	a, bias := l.vector("A_log", heads), l.vector("dt_bias", gates)
	if l.err != nil {
		return nil
	}
	return neural.NewBoundedDecay(l.kernels, a, bias, float32(bound))
}

// TimeStep loads Mamba-2's Δ = softplus(x + dt_bias), clamped to a range.
func (l Loader) TimeStep(heads int, least, greatest float32) Activation {
	l.largestElement = max(l.largestElement, float64(least))
	return &timeStep{kernels: l.kernels, bias: l.vector("dt_bias", heads), least: least, greatest: greatest}
}

// StepDecay loads Mamba-2's gates -exp(A_log)·Δ.
func (l Loader) StepDecay(heads int) Activation {
	rates := l.vector("A_log", heads)
	for h, logRate := range rates {
		// An infinite rate would make a NaN of a step of 0.
		rates[h] = -float32(min(math.Exp(float64(logRate)), math.MaxFloat32))
	}
	return &scaleColumns{kernels: l.kernels, factors: rates}
}

// Skip loads Mamba-2's D, whose elements each serve an equal share of the channels.
func (l Loader) Skip(length, channels int) *Skip {
	skip := &Skip{kernels: l.kernels}
	for _, factor := range l.vector("D", length) {
		skip.factors = append(skip.factors, slices.Repeat([]float32{factor}, channels/length)...)
	}
	return skip
}
