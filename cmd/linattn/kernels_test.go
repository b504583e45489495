package main

import (
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

var significantBits = map[safetensors.Type]int{safetensors.F64: 53, safetensors.F32: 24, safetensors.F16: 11, safetensors.BF16: 8}

func toBits(bits int) func(float64) float64 {
	return func(x float64) float64 {
		fraction, exponent := math.Frexp(x)
		return math.Ldexp(math.RoundToEven(math.Ldexp(fraction, bits)), exponent-bits)
	}
}

// store rounds the tokens' vectors to a type, and marks them and their results as having it.
func (s *sample) store(dtype safetensors.Type) {
	for _, name := range []string{"q", "k", "v", "a", "b", "o"} {
		s.types[name], s.types["d"+name] = dtype, dtype
		apply(s.tensors[name], toBits(significantBits[dtype]))
		apply(s.tensors["d"+name], toBits(significantBits[dtype]))
	}
	for _, name := range []string{"beta", "g", "g_gamma", "initial_state", "final_state"} {
		if dtype == safetensors.F64 {
			s.types[name], s.types["d"+name] = dtype, dtype
		}
	}
}

// reround gives each of the tokens' vectors the rounding that it gets in a kernel, which
// multiplies it by a decay or a scale and narrows it again.
func reround(in *oracle.Args, bits int) {
	for _, x := range []*wide{in.Q, in.K, in.V, in.Own[0], in.Own[1]} {
		apply(x, func(x float64) float64 { return toBits(bits)(0.7*x) / 0.7 })
	}
}

// kernel sets the results to those of a kernel in the type of q: the library's float32
// one on inputs that are rounded again, or for F64 the oracle. fault changes its inputs.
func (s *sample) kernel(t *testing.T, fault func(*oracle.Args)) {
	bits := significantBits[s.types["q"]]
	if bits == 53 {
		s.compute(t, func(in *oracle.Args) { fault(in); reround(in, bits) })
		return
	}
	args, narrow := s.args(), tensor.Convert[float32, float64]
	fault(&args)
	reround(&args, bits)
	in := rule.Map(args, narrow, narrow)
	out, err := rule.Forward(in, rule.Options{})
	require.NoError(t, err)
	d, err := rule.Backward(in, rule.Results[float32, float32]{O: narrow(s.tensors["do"]), State: narrow(s.tensors["dfinal_state"])}, rule.Options{})
	require.NoError(t, err)
	for name, x := range maps.All(verify.Collect(out, d)) {
		s.tensors[name] = tensor.Convert[float64](x)
	}
}

// masked returns the output of GLA in its quadratic form, for one sequence with token
// gates. weight takes two tokens and the sum of the gates from j to i.
func (s *sample) masked(weight func(i, j int, span float64) float64) *wide {
	q, k, v, o := s.tensors["q"], s.tensors["k"], s.tensors["v"], tensor.New[float64](1, s.T, s.H, s.V)
	for h := range s.H {
		sums := make([]float64, s.T+1)
		for i := range s.T {
			sums[i+1] = sums[i] + s.tensors["g"].At(0, i, h)
		}
		for i := range s.T {
			for j := range min(i+2, s.T) {
				var score float64
				for c := range s.K {
					score += q.At(0, i, h, c) * k.At(0, j, h, c)
				}
				score *= weight(i, j, sums[i+1]-sums[j+1]) / math.Sqrt(float64(s.K))
				for c := range s.V {
					o.Set(o.At(0, i, h, c)+score*v.At(0, j, h, c), 0, i, h, c)
				}
			}
		}
	}
	return o
}

// sumGateGradient replaces dg by the usual formula for it, in so many bits: the reverse
// sum of q·dq - k·dk. It needs key gates, one sequence and no state.
func (s *sample) sumGateGradient(bits int) {
	round, dg := toBits(bits), s.tensors["dg"]
	q, dq, k, dk := s.tensors["q"].Data(), s.tensors["dq"].Data(), s.tensors["k"].Data(), s.tensors["dk"].Data()
	for i := len(q) - 1; i >= 0; i-- {
		if dg.Data()[i] = q[i]*round(dq[i]) - k[i]*round(dk[i]); i+dg.Stride(1) < len(q) {
			dg.Data()[i] += dg.Data()[i+dg.Stride(1)]
		}
	}
}

// runningSum replaces g by its running sum, which restarts at some tokens.
func (s *sample) runningSum(restarts func(token int) bool) {
	g := s.tensors["g"]
	for i := range g.Data() {
		if token := i / g.Stride(1) % s.T; token > 0 && !restarts(token) {
			g.Data()[i] += g.Data()[i-g.Stride(1)]
		}
	}
}
