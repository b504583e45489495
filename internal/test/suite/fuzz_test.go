package suite

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/delta"
	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/rule"
)

// FuzzArguments edits a good call, three bytes for each edit; what is left over picks
// the rule. It must then work, or be refused with nothing written, and the oracle must
// take the same inputs.
func FuzzArguments(f *testing.F) {
	for _, edits := range []string{"", "\x00\x00\x00", "\x01\x01\x00", "\x04\x02\x07", "\x08\x03\x02", "\x03\x04\x01", "\x05\x05\x09", "\x00\x06\x10\x05\x00\x00\x09\x00\x00", "\x00\x07\xff"} {
		for _, op := range []string{"", "-", "--"} {
			f.Add([]byte(edits + op))
		}
	}
	f.Fuzz(func(t *testing.T, edits []byte) {
		a := goodArguments(rules.All[len(edits)%3])
		fields := slices.Concat(inputFields(&a.inputs), []**floats{&a.grad.O, &a.grad.State, &a.out.O, &a.out.State}, inputFields(&a.d))
		for ; len(edits) >= 3; edits = edits[3:] {
			x, kind, n := fields[int(edits[0])%len(fields)], edits[1]%8, int(edits[2])
			switch usable := *x != nil && len((*x).Raw()) > 0; {
			case kind == 0:
				*x = []*floats{nil, new(floats)}[n%2]
			case kind == 1 && usable:
				*x = (*x).Slice(n%(*x).Rank(), 0, n/4%(*x).Dim(n%(*x).Rank()))
			case kind == 2:
				*x = zeros([]int{n % 2, n / 2 % 4, n / 8 % 5, n / 40, 1}[:1+n%5]...)
			case kind == 3:
				*x = *fields[n%len(fields)]
			case kind == 4 && usable:
				(*x).Raw()[n%len((*x).Raw())] = []float32{nan, inf, -inf, 1}[n%4]
			case kind == 5:
				a.Scale = []float64{0, -1, math.NaN(), math.Inf(1), 1e-300}[n%5]
			case kind == 6:
				if a.Offsets == nil {
					a.Offsets = []int{0}
				}
				a.Offsets = append(a.Offsets, int(int8(n)))
			case kind == 7:
				a.opt = rule.Options{ChunkSize: int(int8(n)) * 9, Workers: n%5 - 1}
			}
		}
		_, want := new(oracle.Meter).Forward(oracle.Widen(a.inputs))
		_, got := rule.Forward(a.inputs, rule.Options{})
		require.Equal(t, want == nil, got == nil, "gla says %v, ref says %v", got, want)
		for _, try := range []func() error{a.forward, a.backward} {
			before := a.writableBits()
			if err := try(); err != nil {
				sentinels := []error{gla.ErrShape, gla.ErrOffsets, gla.ErrGate, gla.ErrOption, gla.ErrOverlap, delta.ErrBeta}
				require.True(t, slices.ContainsFunc(sentinels, func(s error) bool { return errors.Is(err, s) }), err)
				require.Equal(t, before, a.writableBits())
			}
		}
	})
}

func FuzzParity(f *testing.F) {
	for i := range uint8(len(regimes)) {
		f.Add(uint64(i), 37*uint16(i), 11*uint16(i), 5*i, 70-3*i, i, i, i, 7*i)
	}
	f.Fuzz(func(t *testing.T, seed uint64, length, chunk uint16, k, v, heads, gate, regime, cut uint8) {
		h := [][3]int{{1, 1, 1}, {4, 1, 2}, {2, 1, 4}, {3, 3, 3}}[heads%4]
		s := synth.Spec{
			T: int(length % 700), Hq: h[0], Hk: h[1], H: h[2], K: 1 + int(k%70), V: 1 + int(v%70), Seed: seed, State: seed%2 == 0,
			Gate: everyGate[int(gate)%len(everyGate)], Regime: regimes[int(regime)%len(regimes)].draw,
		}
		s.Offsets = []int{0, min(int(cut), s.T), s.T}
		if s.Rule, s.Norm = rules.All[heads/4%3], seed%4 < 2; s.Rule != rules.GLA {
			s.K, s.V, s.T = s.K+15, s.V+15, s.T+16 // these rules subtract, so their heads must be too large to cancel
			s.Offsets[2] = s.T
		}
		in, grad := s.Make()
		// A head of a few elements can cancel to nothing by chance, and no float32
		// kernel has a small relative error then. Sums of positive terms cannot.
		for _, x := range []*floats{in.Q, in.K, in.V, in.State, grad.O, grad.State} {
			for i := 0; s.Rule == rules.GLA && x != nil && i < len(x.Data()); i++ {
				x.Data()[i] = 0.1 + max(x.Data()[i], -x.Data()[i])
			}
		}
		requireParity(t, in, grad, rule.Options{ChunkSize: int(chunk % 1025), Workers: int(seed % 3)})
	})
}
