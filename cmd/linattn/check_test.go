package main

import (
	"encoding/binary"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/check/verify"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

var everything = synth.Spec{T: 90, Hq: 2, Hk: 2, H: 4, K: 6, V: 5, Gate: synth.GammaKey, State: true, Offsets: []int{0, 20, 20, 90}}

func TestCheckPassesSoundResults(t *testing.T) {
	s := sound(t, everything)
	require.Len(t, report(t, 0, s.save(t)), 8)
	require.Contains(t, linattn(t, 0, "check", s.save(t)), "Right: every head")

	s.drop("o", "final_state", "dq", "dk", "dg")
	s.types["cu_seqlens"] = safetensors.I32
	require.Len(t, report(t, 0, s.save(t)), 3)
}

// With so many heads, the oracle takes them a few groups at a time.
func TestManyHeads(t *testing.T) {
	for _, spec := range []synth.Spec{{Hq: 30, Hk: 50}, {Hq: 300, Hk: 75}} {
		spec.B, spec.T, spec.H, spec.K, spec.V, spec.Gate, spec.State = 2, 35, 150, 3, 2, synth.GammaToken, true
		s := sound(t, spec)
		report(t, 0, s.save(t))
		s.tensors["dk"].Set(1e3, 1, 34, 49, 2)
		require.Equal(t, "head 49; sequence 1; token 34", report(t, 1, s.save(t))["dk"].Where)
	}
}

func TestCheckSuppliesZerosForGradientsWithoutInputs(t *testing.T) {
	s := sound(t, synth.Spec{T: 9, H: 2, K: 3, V: 4, Gate: synth.Token, Regime: random.Constant(0)})
	s.drop("g")
	require.Contains(t, report(t, 0, s.save(t)), "dg")
}

func TestToleranceSuitsTheTypes(t *testing.T) {
	s := sound(t, everything)
	for name := range s.tensors {
		s.types[name] = safetensors.F64
	}
	s.types["o"], s.types["dq"], s.types["dk"] = safetensors.BF16, safetensors.F16, safetensors.F32
	results := report(t, 0, s.save(t))
	for name, want := range map[string]float64{"o": 2e-2, "dq": 4e-3, "dk": 5e-5, "dv": 1e-10} {
		require.Equal(t, want, results[name].Tolerance, name)
	}
	require.False(t, report(t, 1, s.save(t), "-tol", "1e-3")["o"].OK)

	s.types["k"] = safetensors.BF16
	require.Equal(t, 2e-2, report(t, 0, s.save(t))["dv"].Tolerance)
}

func TestOtherNamesAndLayouts(t *testing.T) {
	s := sound(t, everything)
	s.tensors["o"].Set(100, 0, 70, 3, 1)
	s.relayout(true, true)
	for name, alias := range map[string]string{"initial_state": "h0", "final_state": "ht", "dfinal_state": "dht", "dinitial_state": "dh0", "g": "gk"} {
		s.tensors[alias] = s.tensors[name]
		s.drop(name)
	}
	s.tensors["\x1b[2Jbeta"] = s.tensors["q"]
	path := s.save(t)

	results := report(t, 1, path, "-head-first", "-v-first")
	require.True(t, results["ht"].OK && results["dh0"].OK && results["dg"].OK)
	require.Equal(t, []int{0, 3, 70, 1}, results["o"].Worst)
	text := linattn(t, 1, "check", path, "-head-first", "-v-first")
	require.Contains(t, text, `Not used: ["\x1b[2Jbeta"]`)
	require.NotContains(t, text, "\x1b")
	require.Contains(t, linattn(t, 2, "check", path), "-head-first")
}

func TestMapShowsWhere(t *testing.T) {
	s := sound(t, synth.Spec{T: 16, H: 2, K: 8, V: 8})
	s.tensors["o"].Set(math.NaN(), 0, 3, 0, 0)
	s.tensors["o"].Set(1e3, 0, 14, 1, 0)
	require.Contains(t, linattn(t, 1, "check", s.save(t)), `
o by token, 1 to a column
  head 0   ···!············
  head 1   ··············█·
Wrong in heads 0, 1; tokens 3, 14.
`)
}

func TestUnusableDumps(t *testing.T) {
	for message, spoil := range map[string]func(*sample){
		`has no v; the names not used are ["value"]`:                func(s *sample) { s.tensors["value"] = s.tensors["v"]; s.drop("v") },
		"k has shape [1 89 2 6], want [1 90 2 6]":                   func(s *sample) { s.tensors["k"] = s.tensors["k"].Slice(1, 1, 90) },
		"dv has shape [1 90 2 6], want [1 90 4 5]":                  func(s *sample) { s.tensors["dv"] = s.tensors["dq"] },
		"o has shape [4]":                                           func(s *sample) { s.tensors["o"] = s.tensors["g_gamma"] },
		"nothing to check":                                          func(s *sample) { s.drop(verify.Names...) },
		"neither do nor dfinal_state":                               func(s *sample) { s.drop("do", "dfinal_state") },
		"both g and gk":                                             func(s *sample) { s.tensors["gk"] = s.tensors["g"] },
		"q has type I16":                                            func(s *sample) { s.extras["q"] = safetensors.FromBytes("I16", nil, []byte{0, 0}) },
		"want a vector of I32 or I64":                               func(s *sample) { s.types["cu_seqlens"] = safetensors.F32 },
		"want the last to be T = 90":                                func(s *sample) { s.Offsets = []int{0, 20, 20, 80} },
		"want at least one element":                                 func(s *sample) { s.tensors["q"] = tensor.New[float64](1<<30, 0, 1, 1) },
		"the input do has a NaN":                                    func(s *sample) { s.tensors["do"].Data()[7] = math.NaN() },
		"got 0.5 at [0 0 1 1], want a log decay in [-Inf, 0]\n\x00": func(s *sample) { s.tensors["g"].Data()[7] = 0.5 },
	} {
		s := sound(t, everything)
		spoil(s)
		require.Contains(t, linattn(t, 2, "check", s.save(t))+"\x00", message)
	}
}

func TestUnusableFiles(t *testing.T) {
	whole, err := os.ReadFile(sound(t, everything).save(t))
	require.NoError(t, err)
	headed := func(header string) []byte {
		return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	}
	for _, data := range [][]byte{
		nil, whole[:50], whole[:len(whole)-1], []byte("not a safetensors file"),
		headed(`{"q":{"dtype":"F32","shape":[1000000,1000000,1,1],"data_offsets":[0,4000000000000]}}`),
		headed(`{"q":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`),
	} {
		require.Contains(t, linattn(t, 2, "check", writeTemp(t, data)), "is truncated or is not a safetensors file")
	}
	require.Contains(t, linattn(t, 2, "check", writeTemp(t, []byte("version https://git-lfs.github.com/spec/v1\n"))), "not safetensors but a Git LFS pointer")
	require.Contains(t, linattn(t, 2, "check", "-json", "absent"), `"error": "open absent`)
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	path := sound(t, everything).save(t)
	var out, terminal strings.Builder
	require.Zero(t, console{out: &out, err: &terminal, interactive: true}.execute([]string{"check", path}))
	require.Regexp(t, `^\rforward .*%.*\rbackward .*%.*\r +\r$`, terminal.String())
	require.Equal(t, out.String(), linattn(t, 0, "check", path))
}
