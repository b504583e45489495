package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/oracle"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// requireCause requires a dump to be wrong, for one cause only. An empty one means none.
func requireCause(t *testing.T, s *sample, cause string, flags ...string) {
	t.Helper()
	text := linattn(t, 1, append([]string{"check", s.save(t)}, flags...)...)
	require.Equal(t, cause != "", strings.Contains(text, "Likely cause"), text)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "Likely cause") {
			require.Contains(t, line, cause, text)
		}
	}
}

// pickHeads returns the listed heads of x.
func pickHeads(x *wide, heads ...int) *wide {
	if x == nil {
		return nil
	}
	picked := tensor.New[float64](1, x.Dim(1), len(heads), x.Dim(3))
	for token := range x.Dim(1) {
		for i, h := range heads {
			copy(picked.Slice(1, token, token+1).Slice(2, i, i+1).Data(), x.Slice(1, token, token+1).Slice(2, h, h+1).Data())
		}
	}
	return picked
}

func TestRecomputedCauses(t *testing.T) {
	kernel := func(fault func(*oracle.Args)) func(*testing.T, *sample) {
		return func(t *testing.T, s *sample) { s.kernel(t, fault) }
	}
	faults := map[string]func(*testing.T, *sample){
		"try -v-first":    func(_ *testing.T, s *sample) { s.relayout(false, true) },
		"is transposed":   func(_ *testing.T, s *sample) { s.tensors["final_state"] = s.tensors["final_state"].Permute(0, 1, 3, 2) },
		"initial state":   kernel(func(in *oracle.Args) { clear(in.State.Data()) }),
		"in base 2":       kernel(func(in *oracle.Args) { apply(in.G, times(math.Ln2)) }),
		"try -scale 1.\n": kernel(func(in *oracle.Args) { in.Scale = 1 }),
		"factor of 4, which": func(_ *testing.T, s *sample) {
			apply(s.tensors["dq"], times(4))
		},
		"try -norm-eps 1e-6": func(t *testing.T, s *sample) {
			apply(s.tensors["k"], times(0.5))
			s.compute(t, func(in *oracle.Args) { in.NormEpsilon = 1e-6 })
		},
		"running sum. Save": func(_ *testing.T, s *sample) {
			s.runningSum(func(token int) bool { return token == 37 })
		},
		"running sum across the sequences. Save": func(_ *testing.T, s *sample) { s.runningSum(func(int) bool { return false }) },
		"running sum within chunks of 64, in base 2": func(_ *testing.T, s *sample) {
			s.runningSum(func(token int) bool { return token == 37 || token == 37+64 })
			apply(s.tensors["g"], times(1/math.Ln2))
		},
		"tiled": func(t *testing.T, s *sample) {
			s.kernel(t, func(in *oracle.Args) {
				for _, x := range []**wide{&in.Q, &in.K, &in.Own[0], &in.Own[1]} {
					*x = pickHeads(*x, 0, 1, 0, 1)
				}
			})
			for _, name := range []string{"dq", "dk", "da", "db"} {
				if each := s.tensors[name]; each != nil {
					s.tensors[name] = pickHeads(each, 0, 1)
					s.change(name, 0, s.T, func(i int, x float64) float64 { return x + each.Data()[i/(2*s.K)*4*s.K+2*s.K+i%(2*s.K)] })
				}
			}
		},
		"not updated by the last partial chunk of 32": func(t *testing.T, s *sample) {
			short := s.clone()
			short.kernel(t, func(in *oracle.Args) {
				for _, x := range []*wide{in.K, in.Own[1], in.G} {
					if x != nil {
						clear(x.Slice(1, 32, 37).Data())
						clear(x.Slice(1, 37+96, s.T).Data())
					}
				}
			})
			s.tensors["final_state"] = short.tensors["final_state"]
		},
	}
	for _, op := range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
		for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
			if testing.Short() && (op == rules.Delta) != (dtype == safetensors.BF16) {
				continue
			}
			right := inputs(synth.Spec{Rule: op, T: 150, Hq: 2, Hk: 2, H: 4, K: 8, V: 8, Gate: synth.Key, State: true, Offsets: []int{0, 37, 150}})
			right.store(dtype)
			right.kernel(t, func(*oracle.Args) {})
			for cause, plant := range faults {
				t.Run(op.String()+"/"+string(dtype)+"/"+cause, func(t *testing.T) {
					s := right.clone()
					plant(t, s)
					requireCause(t, s, cause)
				})
			}
		}
	}
}

func TestTiledReaders(t *testing.T) {
	s := inputs(synth.Spec{T: 40, Hq: 4, H: 2, K: 8, V: 8})
	s.compute(t, func(in *oracle.Args) { in.Q = pickHeads(in.Q, 0, 2, 1, 3) })
	s.tensors["o"] = pickHeads(s.tensors["o"], 0, 2, 1, 3)
	s.drop("do", "dq", "dk", "dv")
	requireCause(t, s, "tiled")
}

func TestRunningSumThatRoundsUpwards(t *testing.T) {
	s := inputs(synth.Spec{T: 40, H: 1, K: 8, V: 8, Gate: synth.Token})
	s.change("g", 30, 31, zero)
	s.compute(t, func(*oracle.Args) {})
	s.runningSum(func(int) bool { return false })
	s.change("g", 30, 31, func(_ int, sum float64) float64 { return float64(math.Nextafter32(float32(sum), 0)) })
	requireCause(t, s, "running sum")
}

func TestHeadFirst(t *testing.T) {
	s := sound(t, synth.Spec{T: 40, H: 3, K: 8, V: 6, Gate: synth.Token})
	s.relayout(true, false)
	require.Contains(t, linattn(t, 2, "check", s.save(t)), "Likely cause: the tensors are [B,H,T,·]: try -head-first\n")
	s.drop("final_state")
	requireCause(t, s, "try -head-first")

	s = sound(t, synth.Spec{T: 40, H: 3, K: 8, V: 6, Gate: synth.Token})
	s.drop("final_state")
	requireCause(t, s, "leave out -head-first", "-head-first")
}

func TestIllegalGates(t *testing.T) {
	for _, gate := range []struct {
		synth.Gate
		name string
	}{{synth.Gamma, "g_gamma"}, {synth.Key, "g"}} {
		for cause, form := range map[string]func(float64) float64{"positive slopes": times(-1), "exp(g)": math.Exp, "": times(-0.5)} {
			s := sound(t, synth.Spec{T: 40, H: 3, K: 8, V: 6, Gate: gate.Gate})
			apply(s.tensors[gate.name], form)
			_, advice, found := strings.Cut(linattn(t, 2, "check", s.save(t)), "Likely cause")
			require.Equal(t, cause != "", found)
			require.Contains(t, advice, cause)
		}
	}
}

func TestDiagonals(t *testing.T) {
	mask := func(sees func(i, j int) bool, top float64) func(i, j int, span float64) float64 {
		return func(i, j int, span float64) float64 {
			if !sees(i, j) {
				return 0
			}
			return math.Exp(min(span, top))
		}
	}
	for _, c := range []struct {
		cause  string
		weight func(i, j int, span float64) float64
	}{
		{"diagonal is missing", mask(func(i, j int) bool { return j < i }, 0)},
		{"leaks one diagonal", mask(func(i, j int) bool { return j <= i+1 }, 0)},
		{"leaks one diagonal", mask(func(i, j int) bool { return j <= i || j%64 != 0 }, 100)},
		{"", mask(func(i, j int) bool { return j < i-1 }, 0)},
	} {
		s := sound(t, synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token, Regime: random.Uniform(-1, 0)})
		s.tensors["o"] = s.masked(c.weight)
		requireCause(t, s, c.cause)
	}
}

func TestRoundingCauses(t *testing.T) {
	for _, op := range []*rule.Rule{rules.GLA, rules.Delta, rules.DPLR} {
		s := inputs(synth.Spec{Rule: op, T: 100, H: 2, K: 16, V: 16, Gate: synth.Token})
		s.compute(t, func(in *oracle.Args) { reround(in, 11) })
		requireCause(t, s, "TF32")
		require.Contains(t, linattn(t, 1, "check", s.save(t)), "pass -tol 0.004.")
		linattn(t, 0, "check", s.save(t), "-tol", "0.004")

		s.compute(t, func(in *oracle.Args) { apply(in.V, func(v float64) float64 { return v + 0.05*v*v }) })
		requireCause(t, s, "")

		s.compute(t, func(in *oracle.Args) { apply(in.G, toBits(8)) })
		requireCause(t, s, "rounds the gates to bfloat16")
	}
	steep := synth.Spec{T: 100, H: 2, K: 16, V: 16, Gate: synth.Key, Regime: random.Uniform(-12, -8)}
	for _, dtype := range []safetensors.Type{safetensors.F32, safetensors.BF16} {
		s := inputs(steep)
		s.store(dtype)
		s.compute(t, func(*oracle.Args) {})
		halved := s.clone()
		halved.change("dg", 20, 70, func(_ int, x float64) float64 { return x / 2 })
		requireCause(t, halved, "")
		s.sumGateGradient(significantBits[dtype])
		requireCause(t, s, "cancellation")
	}
}

func TestPatternCauses(t *testing.T) {
	plain := synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token}
	lightning := synth.Spec{T: 130, H: 16, K: 4, V: 4, Gate: synth.Gamma}
	keys := synth.Spec{T: 150, H: 1, K: 8, V: 8, Gate: synth.Key, Regime: random.Uniform(-1.4, -0.2)}
	packed, resets, step := plain, plain, plain
	packed.Offsets, resets.Regime, step.B, step.T = []int{0, 37, 150}, random.Constant(math.Inf(-1)), 3, 1

	type fault func(*sample, string)
	noise := func(lo, hi int) fault {
		return func(s *sample, name string) {
			s.change(name, lo, hi, func(i int, x float64) float64 { return x + math.Cos(float64(i)) })
		}
	}
	nan := func(lo, hi int, heads ...int) fault {
		return func(s *sample, name string) {
			s.change(name, lo, hi, func(i int, x float64) float64 {
				if slices.Contains(heads, i/s.K%s.H) {
					return math.NaN()
				}
				return x
			})
		}
	}
	padded := func(s *sample, name string) {
		s.change(name, 0, s.H, func(i int, x float64) float64 { return x * math.Exp(30*s.tensors["g_gamma"].At(i/16)) })
	}

	for name, c := range map[string]struct {
		synth.Spec
		result string
		fault
		chunk, cause string
	}{
		"overflow":                  {lightning, "dq", nan(0, 128, 0), "0", "overflow in head 0: the gates sum to -90.51 within a chunk of 128"},
		"overflow, masked":          {lightning, "o", nan(125, 128, 0), "0", "overflow in head 0"},
		"NaN before the overflow":   {lightning, "o", nan(50, 130, 0), "0", ""},
		"overflow at another chunk": {lightning, "dq", nan(0, 128, 0), "64", ""},
		"NaN in a shallow head":     {lightning, "dq", nan(0, 128, 7), "0", ""},
		"NaN in one head too many":  {lightning, "dq", nan(0, 128, 0, 1), "128", ""},
		"NaN in one key":            {keys, "final_state", func(s *sample, name string) { s.tensors[name].Set(math.NaN(), 0, 0, 3, 0) }, "0", ""},
		"resets":                    {resets, "o", nan(0, 150, 0, 1), "0", "gates of -Inf in heads 0, 1"},
		"chunk boundary":            {plain, "o", noise(64, 150), "0", "chunk boundary (a multiple of 64)"},
		"chunk boundary, backwards": {plain, "dk", noise(0, 128), "64", "chunk boundary (a multiple of 64)"},
		"only one boundary":         {plain, "o", noise(16, 48), "0", ""},
		"one token at a boundary":   {plain, "o", noise(128, 129), "0", ""},
		"inside a chunk":            {plain, "o", noise(70, 150), "64", ""},
		"partial chunk":             {plain, "dv", noise(128, 150), "0", "last partial chunk"},
		"last token":                {plain, "o", noise(149, 150), "64", ""},
		"padding":                   {lightning, "final_state", padded, "0", "padding of the last partial chunk of 32"},
		"noise in the state":        {plain, "final_state", noise(0, 2), "64", ""},
		"one slot":                  {step, "final_state", noise(0, 2), "0", ""},
		"sequence boundary":         {packed, "o", noise(37, 60), "0", "sequence boundary: all but the first"},
		"the same, backwards":       {packed, "dv", noise(20, 37), "0", "sequence boundary: all but the last"},
		"never written":             {plain, "dk", func(s *sample, name string) { s.change(name, 0, 150, zero) }, "0", "every element is 0"},
		"part never written":        {plain, "dg", func(s *sample, name string) { s.change(name, 16, 48, zero) }, "0", "wrong part is all 0"},
		"noise":                     {plain, "o", noise(0, 150), "0", ""},
		"noise in every sequence":   {packed, "dk", noise(0, 150), "0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := sound(t, c.Spec)
			c.fault(s, c.result)
			for name, result := range report(t, 1, s.save(t), "-chunk", c.chunk) {
				require.Equal(t, name != c.result, result.OK, name)
			}
			requireCause(t, s, c.cause, "-chunk", c.chunk)
		})
	}
}
