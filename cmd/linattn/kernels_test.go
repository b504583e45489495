package main

// This file has the kernels that give a sample its results. chunked_test.go has one more.

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

var significantBits = map[safetensors.Type]int{
	safetensors.F64:  53,
	safetensors.F32:  24,
	safetensors.F16:  11,
	safetensors.BF16: 8,
}

// roundTo returns the function that rounds to so many significant bits.
func roundTo(bits int) func(float64) float64 {
	dropped := significantBits[safetensors.F64] - bits
	half := uint64(1) << dropped / 2
	return func(x float64) float64 {
		return math.Float64frombits((math.Float64bits(x) + half) >> dropped << dropped)
	}
}

// truncateTo returns the function that drops all but so many significant bits.
func truncateTo(bits int) func(float64) float64 {
	dropped := significantBits[safetensors.F64] - bits
	return func(x float64) float64 { return math.Float64frombits(math.Float64bits(x) >> dropped << dropped) }
}

// store gives the tokens' vectors and their gradients a type, and rounds them to it. The other
// tensors stay in float32, unless the type is wider.
func (s *sample) store(dtype safetensors.Type) {
	for id := range s.Rule.All() {
		isVector := id < rule.Vectors || id == rule.O
		if isVector || dtype == safetensors.F64 {
			s.storeOne(id, dtype)
		}
	}
}

// storeOne gives one operand and its gradient a type, and rounds them to it.
func (s *sample) storeOne(id rule.ID, dtype safetensors.Type) {
	for _, name := range []string{s.Rule.DumpName(id), "d" + s.Rule.DumpName(id)} {
		s.types[name] = dtype
		apply(s.tensors[name], roundTo(significantBits[dtype]))
	}
}

// A call has copies of a sample's arguments, which a fault may change.
type call struct {
	oracle.Args
	grad oracle.Results
}

func (s *sample) call() *call {
	c := &call{Args: oracle.Args{Rule: s.Rule, Offsets: s.Offsets}}
	if s.Norm {
		c.NormEpsilon = 1e-6
	}
	for id, field := range rule.Each(&c.Args) {
		*field = tensor.Convert[float64](s.input(id))
	}
	c.grad.O = tensor.Convert[float64](s.gradient(rule.O))
	c.grad.State = tensor.Convert[float64](s.gradient(rule.FinalState))
	return c
}

// A fault changes the arguments before a kernel uses them.
type fault func(*call)

func noFault(*call) {}

func (s *sample) setResults(out oracle.Results, gradients oracle.Args) {
	s.set("o", out.O)
	if dump.HoldsStates(s.Rule) {
		s.set("final_state", out.State)
	}
	for id, gradient := range rule.Each(&gradients) {
		s.set("d"+s.Rule.DumpName(id), *gradient)
	}
}

// compute sets the results to the oracle's, with a fault.
func (s *sample) compute(t *testing.T, f fault) {
	c := s.call()
	f(c)
	out, err := new(oracle.Meter).Forward(c.Args)
	require.NoError(t, err)
	gradients, err := new(oracle.Meter).Backward(c.Args, c.grad)
	require.NoError(t, err)
	s.setResults(out, gradients)
}

// kernel sets the results to those of a kernel in the type of q, with a fault. That is the
// library's float32 kernel, or the oracle for F64, on inputs that have been rounded again.
func (s *sample) kernel(t *testing.T, f fault) {
	dtype := s.typeOf("q")
	faultAndRounding := func(c *call) {
		f(c)
		c.roundAgain(significantBits[dtype])
	}
	if dtype == safetensors.F64 {
		s.compute(t, faultAndRounding)
		return
	}
	c := s.call()
	faultAndRounding(c)
	narrow, widen := tensor.Convert[float32, float64], tensor.Convert[float64, float32]
	in := rule.Map(c.Args, narrow, narrow)
	grad := rule.Results[float32, float32]{O: narrow(c.grad.O), State: narrow(c.grad.State)}
	out, err := rule.Forward(in, rule.Options{})
	require.NoError(t, err)
	gradients, err := rule.Backward(in, grad, rule.Options{})
	require.NoError(t, err)
	s.setResults(oracle.Results{O: widen(out.O), State: widen(out.State)}, oracle.Widen(gradients))
}

// roundAgain gives the tokens' vectors the rounding that they get in a narrow kernel, which
// multiplies each by a decay or a scale and then rounds it to so many bits again.
func (c *call) roundAgain(bits int) {
	const someFactor = 0.7
	round := roundTo(bits)
	for id := range rule.Vectors {
		apply(*c.Vector(id), func(x float64) float64 { return round(someFactor*x) / someFactor })
	}
}

// shards sets the results to those of a kernel that starts from zeros again at some tokens. It runs
// the shards of the sample's one sequence as sequences of their own.
func (s *sample) shards(t *testing.T, starts ...int) {
	count := len(starts) + 1
	place := func(state *wide, shard int) *wide {
		all := tensor.New[float64](count, state.Dim(1), state.Dim(2), state.Dim(3))
		copy(all.Slice(0, shard, shard+1).Data(), state.Data())
		return all
	}
	s.kernel(t, func(c *call) {
		c.Offsets = slices.Concat([]int{0}, starts, []int{s.T})
		c.State = place(c.State, 0)
		c.grad.State = place(c.grad.State, count-1)
	})
	s.tensors["final_state"] = s.tensors["final_state"].Slice(0, count-1, count)
	s.tensors["dinitial_state"] = s.tensors["dinitial_state"].Slice(0, 0, 1)
}

// maskedOutput returns the output of GLA in its quadratic form, for one sequence with token gates.
// weight takes a query's token i, a key's token j, and the sum of the gates from j to i.
func (s *sample) maskedOutput(weight func(i, j int, gates float64) float64) *wide {
	o := tensor.New[float64](1, s.T, s.H, s.V)
	for head := range s.H {
		sums := make([]float64, s.T)
		floats.CumSum(sums, s.input(rule.G).Slice(2, head, head+1).Contiguous().Data())
		for i := range s.T {
			for j := range min(i+2, s.T) {
				score := floats.Dot(vectorAt(s.input(rule.Q), i, head), vectorAt(s.input(rule.K), j, head))
				score *= weight(i, j, sums[i]-sums[j]) / math.Sqrt(float64(s.K))
				floats.AddScaled(vectorAt(o, i, head), score, vectorAt(s.input(rule.V), j, head))
			}
		}
	}
	return o
}

// vectorAt returns one head of one token, in the first entry of the batch. For a state, it is one
// row of one head.
func vectorAt(x *wide, token, head int) []float64 {
	return x.Data()[token*x.Stride(1)+head*x.Stride(2):][:x.Stride(2)]
}

// sumGateGradient replaces dg by the usual formula for it, the reverse sum of q·dq - k·dk, with dq
// and dk rounded to so many bits. It needs key gates, one sequence and no state.
func (s *sample) sumGateGradient(bits int) {
	round := roundTo(bits)
	q, dq := s.input(rule.Q).Data(), s.gradient(rule.Q).Data()
	k, dk := s.input(rule.K).Data(), s.gradient(rule.K).Data()
	dg, perToken := s.gradient(rule.G).Data(), s.H*s.K
	for i := range slices.Backward(dg) {
		dg[i] = q[i]*round(dq[i]) - k[i]*round(dk[i])
		if i+perToken < len(dg) {
			dg[i] += dg[i+perToken]
		}
	}
}

// sumGates replaces the gates by their running sum, which starts again at some tokens.
func (s *sample) sumGates(restarts ...int) {
	name := s.Rule.DumpName(rule.G)
	for token := 1; token < s.T; token++ {
		if !slices.Contains(restarts, token) {
			floats.Add(s.tokens(name, token, token+1), s.tokens(name, token-1, token))
		}
	}
}
