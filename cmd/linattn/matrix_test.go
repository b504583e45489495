package main

import (
	"flag"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

var wholeMatrix = flag.Bool("matrix", false, "run every cell of TestMatrix, for the rates in docs/checking.md")

func zero(int, float64) float64 { return 0 }

// planted has the faults. Each spoils a copy of a right kernel's dump.
var planted = map[string]func(*testing.T, *sample){
	"first token unwritten": func(_ *testing.T, s *sample) { s.change("o", 0, 1, zero) },
	"last token unwritten":  func(_ *testing.T, s *sample) { s.change("o", s.T-1, s.T, zero) },
	"one token of dk negated": func(_ *testing.T, s *sample) {
		s.change("dk", s.T/2, s.T/2+1, func(_ int, x float64) float64 { return -x })
	},
	"one state row unwritten": func(_ *testing.T, s *sample) { clear(s.tensors["final_state"].Data()[:s.V]) },
	"half of dg unwritten":    func(_ *testing.T, s *sample) { s.change("dg", s.T/2, s.T, zero) },
	"initial state ignored":   func(t *testing.T, s *sample) { s.kernel(t, func(in *oracle.Args) { in.State = nil }) },
	"one key dropped": func(t *testing.T, s *sample) {
		s.kernel(t, func(in *oracle.Args) { clear(in.K.Slice(1, s.T/2, s.T/2+1).Data()) })
	},
	"gates in base 2": func(t *testing.T, s *sample) { s.kernel(t, func(in *oracle.Args) { apply(in.G, times(math.Ln2)) }) },
	"scale 1% off": func(t *testing.T, s *sample) {
		s.kernel(t, func(in *oracle.Args) { in.Scale = 1.01 / math.Sqrt(float64(s.K)) })
	},
}

// plain has, for each type, the change in one row that check must not miss.
var plain = map[safetensors.Type]float64{safetensors.F64: 1e-9, safetensors.F32: 5e-4, safetensors.F16: 4e-2, safetensors.BF16: 0.2}

// largestChange returns the most that a fault has moved any row of any tensor,
// relative to the larger of that row and the tensor's root mean square row.
func largestChange(right, faulty *sample) (largest float64) {
	for name, x := range right.tensors {
		width := x.Stride(2)
		typical := floats.Norm(x.Data(), 2) / math.Sqrt(float64(len(x.Data())/width))
		for lo := 0; lo < len(x.Data()); lo += width {
			row := x.Data()[lo : lo+width]
			largest = max(largest, floats.Distance(row, faulty.tensors[name].Data()[lo:lo+width], 2)/max(floats.Norm(row, 2), typical))
		}
	}
	return largest
}

// TestMatrix runs right kernels and planted faults over the rules, types, lengths and gates.
func TestMatrix(t *testing.T) {
	type cell struct {
		kernel string
		dtype  safetensors.Type
	}
	types := []safetensors.Type{safetensors.F64, safetensors.F32, safetensors.F16, safetensors.BF16}
	flagged, runs := map[cell]int{}, map[cell]int{}
	judge := func(kernel string, s *sample) bool {
		path := s.save(t)
		defer os.Remove(path)
		status, c := console{out: io.Discard, err: io.Discard}.execute([]string{"check", path}), cell{kernel, s.types["q"]}
		require.Contains(t, []int{0, 1}, status)
		flagged[c], runs[c] = flagged[c]+status, runs[c]+1
		return status == 1
	}

	var seed uint64
	for _, tokens := range []int{1, 2, 17, 300, 8192} {
		for _, op := range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
			for _, gate := range []synth.Gate{synth.Token, synth.Key} {
				for regime, draw := range []random.Draw{synth.Mild, random.Uniform(-12, -8)} {
					for _, dtype := range types {
						// Every fifth cell still has every rule, gate and type.
						if seed++; !*wholeMatrix && (seed%5 != 0 || tokens == 8192 && seed%35 != 0 || testing.Short() && (seed%25 != 0 || tokens == 8192)) {
							continue
						}
						spec := synth.Spec{Rule: op, T: tokens, H: 2, K: 16, V: 16, Gate: gate, Regime: draw, State: true, Seed: seed}
						s := inputs(spec)
						s.store(dtype)
						s.kernel(t, func(*oracle.Args) {})
						if judge("right", s) {
							t.Errorf("false alarm in %s: %+v", dtype, spec)
						}
						for name, plant := range planted {
							faulty := s.clone()
							if plant(t, faulty); !judge(name, faulty) && !(largestChange(s, faulty) < plain[dtype]) {
								t.Errorf("missed %q in %s, regime %d: %+v", name, dtype, regime, spec)
							}
						}
					}
				}
			}
		}
	}
	for _, kernel := range append([]string{"right"}, slices.Sorted(maps.Keys(planted))...) {
		for _, dtype := range types {
			t.Logf("%-24s %-4s called wrong in %d of %d", kernel, dtype, flagged[cell{kernel, dtype}], runs[cell{kernel, dtype}])
		}
	}
}

func TestOneTokenOfMany(t *testing.T) {
	s := inputs(synth.Spec{T: 8192, H: 1, K: 8, V: 8, Gate: synth.Token})
	s.store(safetensors.BF16)
	s.kernel(t, func(*oracle.Args) {})
	s.drop("dq", "dk", "dv", "dg")
	s.change("o", 8191, 8192, zero)
	o := report(t, 1, s.save(t))["o"]
	require.Less(t, *o.Error, o.Tolerance, "the head alone would pass")
	require.Greater(t, *o.RowError, 0.2)
	require.Equal(t, new(8191), o.WorstToken)
}

// Of many heads that rest on one token each, some cancel by chance.
func TestChanceIsNotAFault(t *testing.T) {
	for _, op := range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
		for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
			for _, tokens := range []int{1, 9} {
				for _, state := range []bool{false, true} {
					s := inputs(synth.Spec{Rule: op, T: tokens, H: 64, K: 8, V: 8, Gate: synth.Token, Regime: random.Uniform(-6, -2), State: state})
					s.change("do", 0, tokens-1, zero)
					s.store(dtype)
					s.kernel(t, func(*oracle.Args) {})
					report(t, 0, s.save(t))
					s.change("dq", tokens-1, tokens, func(_ int, x float64) float64 { return 1.2 * x })
					require.False(t, report(t, 1, s.save(t))["dq"].OK)
				}
			}
		}
	}
}

func TestFloat16Underflows(t *testing.T) {
	s := inputs(synth.Spec{T: 8, H: 2, K: 8, V: 8, Gate: synth.Token, Regime: random.Constant(-25), State: true})
	s.store(safetensors.F16)
	s.kernel(t, func(*oracle.Args) {})
	clear(s.tensors["dinitial_state"].Data())
	report(t, 0, s.save(t))
}

func TestGateGradientThatIsZeroButForRounding(t *testing.T) {
	s := inputs(synth.Spec{T: 1, H: 8, K: 16, V: 16, Gate: synth.GammaKey})
	s.store(safetensors.BF16)
	s.kernel(t, func(*oracle.Args) {})
	s.sumGateGradient(8)
	require.Positive(t, slices.Max(s.tensors["dg"].Data()))
	s.tensors["dg_gamma"].Data()[0] = 1e-3
	report(t, 0, s.save(t))

	s.tensors["dg"].Data()[0], s.tensors["dg_gamma"].Data()[0] = 3, 3
	results := report(t, 1, s.save(t))
	require.False(t, results["dg"].OK || results["dg_gamma"].OK)
}
