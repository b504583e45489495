package main

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/tensor"
)

// resultsOf has the names that "run -o" gives the results which not every rule has.
var resultsOf = map[string]string{
	"gla":         "final_state dg dg_gamma dinitial_state",
	"delta":       "final_state dbeta dg dinitial_state",
	"dplr":        "final_state da db dg dinitial_state",
	"oja":         "ht dbeta dgv dh0",
	"gsa":         "hkt hvt ds dg dhk0 dhv0",
	"abc":         "ds",
	"softmax":     "",
	"deltaformer": "dbeta",
}

func everythingFor(op *rule.Rule) synth.Spec {
	spec := everything
	spec.Rule = op
	return spec
}

func TestEveryRule(t *testing.T) {
	for _, op := range rules.All {
		t.Run(op.Name, func(t *testing.T) {
			s := sound(t, everythingFor(op))
			require.Contains(t, s.check(t, statusRight, "-strict"), "rule "+op.Name)
			require.Contains(t, s.check(t, statusRight, "-json"), `"rule": "`+op.Name)

			other := s.clone()
			other.putHeadsFirst()
			other.putValuesFirst()
			other.check(t, statusRight, "-strict", "-head-first", "-v-first")

			// A fault at one token is found there, in each result that has tokens.
			var spoiled []string
			for _, field := range dump.Fields(op) {
				if field.IsResult() && field.HasTokens() {
					spoiled = append(spoiled, field.Name)
					floats.AddConst(1, s.tokens(field.Name, 50, 51))
				}
			}
			results := s.report(t, statusWrong)
			for _, name := range spoiled {
				require.Equal(t, new(50), results[name].WorstToken, name)
				require.Empty(t, results[name].Cause, name)
			}
		})
	}
}

func TestRunWritesEveryRule(t *testing.T) {
	for _, op := range rules.All {
		require.Contains(t, resultsOf, op.Name)
		s, out := inputs(everythingFor(op)), tempPath(t)
		linattn(t, statusRight, slices.Concat([]string{"run", s.save(t), "-o", out}, s.withRule())...)
		results := report(t, statusRight, out, s.withRule("-strict")...)
		want := strings.Fields("o dq dk dv " + resultsOf[op.Name])
		require.ElementsMatch(t, want, slices.Collect(maps.Keys(results)))
	}
}

// The dump is wrong as the rule that its names imply, or cannot even be read as that.
func TestAdviceToPassTheRule(t *testing.T) {
	for _, op := range rules.All {
		if slices.Contains(impliedRules, op) {
			continue
		}
		for _, tokens := range []int{2, 40} {
			s := sound(t, synth.Spec{Rule: op, T: tokens, H: 2, K: 6, V: 5, M: 7, Gate: synth.Key, State: true})
			status, text := execute("check", s.save(t))
			require.NotEqual(t, statusRight, status, text)
			require.NotEmpty(t, causesIn(text), text)
			require.True(t, allContain(causesIn(text), "try -rule "+op.Name), text)
		}
	}

	for _, op := range []*rule.Rule{rules.Delta, rules.DPLR} {
		out := tempPath(t)
		linattn(t, statusRight, "run", inputs(everythingFor(op)).save(t), "-o", out, "-rule", "gla")
		require.Contains(t, linattn(t, statusWrong, "check", out), "try -rule gla")
	}
}

func TestStateInTwoParts(t *testing.T) {
	s := sound(t, everythingFor(rule.Named("gsa")))
	s.tensors = s.savedTensors()
	const sequence, head, key, slot = 2, 3, 5, 6
	s.tensors["hkt"].Set(100, sequence, head, key, slot)
	results := s.report(t, statusWrong)
	require.Equal(t, []int{sequence, head, key, slot}, results["hkt"].Worst)
	require.Equal(t, "head 3; sequence 2; row 5", results["hkt"].Where)
	require.True(t, results["hvt"].OK)

	s.set("hk0", s.tensors["hv0"])
	require.Contains(t, s.check(t, statusUnusable), "hk0 has shape [3 4 7 5], want [3 4 6 7] = [N H K M]")

	// A part that is left out is zeros.
	s = inputs(everythingFor(rule.Named("gsa")))
	for row := range slices.Chunk(s.input(rule.State).Data(), s.K+s.V) {
		clear(row[:s.K])
	}
	s.compute(t, noFault)
	s.tensors = s.savedTensors()
	s.drop("hk0")
	require.Contains(t, s.report(t, statusRight), "dhk0")
}

func TestKeysThatOutnumberTheQueries(t *testing.T) {
	const queries, keys = 10, 50
	for _, packed := range []bool{false, true} {
		s := inputs(synth.Spec{Rule: rules.Softmax, T: keys, Hq: 4, H: 2, K: 6, V: 5})
		s.set("q", s.tensors["q"].Slice(1, 0, queries))
		s.set("do", s.tensors["do"].Slice(1, 0, queries))
		var keyOffsets []int
		if packed {
			s.Offsets = []int{0, 3, queries}
			keyOffsets = []int{0, 30, keys}
			s.extras["cu_seqlens_k"] = encodeOffsets(safetensors.I32, keyOffsets)
		}
		s.compute(t, func(c *call) { c.KeyOffsets = keyOffsets })
		require.Contains(t, s.check(t, statusRight, "-strict"), "T=10 Tk=50")

		in, out := s.save(t), tempPath(t)
		require.Contains(t, linattn(t, statusUnusable, "check", in), "try -rule softmax")
		linattn(t, statusRight, "run", in, "-o", out, "-rule", "softmax")
		linattn(t, statusRight, "check", out, "-rule", "softmax")

		addNoise(s.tokens("dv", 45, 46))
		require.Equal(t, new(45), s.report(t, statusWrong)["dv"].WorstToken)
	}
}

func TestNormAndPlainDeltaRule(t *testing.T) {
	s := sound(t, synth.Spec{Rule: rules.Delta, T: 40, H: 2, K: 8, V: 4, Norm: true})
	s.check(t, statusRight, "-norm-eps", "1e-6")

	in, out := s.save(t), tempPath(t)
	linattn(t, statusRight, "run", in, "-o", out, "-norm-eps", "1e-6")
	linattn(t, statusRight, "check", out, "-norm-eps", "1e-6")
	refusal := linattn(t, statusUnusable, "run", in, "-o", out, "-norm-eps", "1e-6", "-rule", "gla")
	require.Contains(t, refusal, "only for the delta rule")

	apply(s.tensors["beta"], constant(1))
	s.compute(t, noFault)
	s.drop("beta")
	require.Contains(t, s.report(t, statusRight, "-norm-eps", "1e-6", "-rule", "delta"), "dbeta")
}

func TestUnusableRules(t *testing.T) {
	for message, spoil := range map[string]func(*sample){
		"beta has shape [1 9 2 4], want [1 9 2]": func(s *sample) { s.set("beta", s.tensors["q"]) },
		"apply the sigmoid first":                func(s *sample) { s.tensors["beta"].Data()[3] = -1 },
		"choose with -rule":                      func(s *sample) { s.set("a", s.tensors["k"]) },
		"g_gamma is not an input of the rule":    func(s *sample) { s.set("g_gamma", tensor.New[float64](2)) },
		"the file has no b": func(s *sample) {
			s.set("a", s.tensors["k"])
			s.drop("beta")
		},
	} {
		s := sound(t, synth.Spec{Rule: rules.Delta, T: 9, H: 2, K: 4, V: 4})
		spoil(s)
		require.Contains(t, s.check(t, statusUnusable), message)
		require.Contains(t, linattn(t, statusUnusable, "run", s.save(t), "-o", tempPath(t)), message)
	}
}
