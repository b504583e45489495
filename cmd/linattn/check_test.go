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
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// everything has groups of heads, both kinds of gate, a state, and packed sequences with an empty one.
var everything = synth.Spec{
	T: 90, Hq: 2, Hk: 2, H: 4, K: 6, V: 5, M: 7,
	Gate: synth.GammaKey, State: true, Offsets: []int{0, 20, 20, 90},
}

func TestCheckPassesSoundResults(t *testing.T) {
	s := sound(t, everything)
	require.Len(t, s.report(t, statusRight), 8)
	require.Contains(t, s.check(t, statusRight), "Right: every head")

	s.drop("o", "final_state", "dq", "dk", "dg")
	s.types["cu_seqlens"] = safetensors.I32
	require.Len(t, s.report(t, statusRight), 3)
}

// With so many heads, the oracle takes them a few groups at a time.
func TestManyHeads(t *testing.T) {
	for _, heads := range []struct{ queries, keys int }{{30, 50}, {300, 75}} {
		s := sound(t, synth.Spec{
			B: 2, T: 35, Hq: heads.queries, Hk: heads.keys, H: 150, K: 3, V: 2,
			Gate: synth.GammaToken, State: true,
		})
		s.check(t, statusRight)
		s.tensors["dk"].Set(1e3, 1, 34, 49, 2)
		require.Equal(t, "head 49; sequence 1; token 34", s.report(t, statusWrong)["dk"].Where)
	}
}

func TestCheckSuppliesZerosForGradientsWithoutInputs(t *testing.T) {
	s := sound(t, synth.Spec{T: 9, H: 2, K: 3, V: 4, Gate: synth.Token, Regime: random.Constant(0)})
	s.drop("g")
	require.Contains(t, s.report(t, statusRight), "dg")
}

func TestOtherNamesAndLayouts(t *testing.T) {
	s := sound(t, everything)
	s.tensors["o"].Set(100, 0, 70, 3, 1)
	s.putHeadsFirst()
	s.putValuesFirst()
	s.rename("initial_state", "h0")
	s.rename("final_state", "ht")
	s.rename("dinitial_state", "dh0")
	s.rename("dfinal_state", "dht")
	s.rename("g", "gk")
	s.tensors["\x1b[2Jbeta"] = s.tensors["q"] // a name that would clear the terminal

	results := s.report(t, statusWrong, "-head-first", "-v-first")
	require.True(t, results["ht"].OK && results["dh0"].OK && results["dg"].OK)
	require.Equal(t, []int{0, 3, 70, 1}, results["o"].Worst)
	text := s.check(t, statusWrong, "-head-first", "-v-first")
	require.Contains(t, text, `Not used: ["\x1b[2Jbeta"]`)
	require.NotContains(t, text, "\x1b")
	require.Contains(t, s.check(t, statusUnusable), "-head-first")
}

func TestMapShowsWhere(t *testing.T) {
	s := sound(t, synth.Spec{T: 16, H: 2, K: 8, V: 8})
	s.tensors["o"].Set(math.NaN(), 0, 3, 0, 0)
	s.tensors["o"].Set(1e3, 0, 14, 1, 0)
	require.Contains(t, s.check(t, statusWrong), `
o by token, 1 to a column
  head 0   ···!············
  head 1   ··············█·
Wrong in heads 0, 1; tokens 3, 14.
`)
}

func TestUnusableDumps(t *testing.T) {
	right := sound(t, everything)
	requireRefused := func(message string, spoil func(*sample)) {
		s := right.clone()
		spoil(s)
		require.Contains(t, s.check(t, statusUnusable), message)
	}
	requireRefused(`has no v; the names not used are ["value"]`, func(s *sample) { s.rename("v", "value") })
	requireRefused("k has shape [1 89 2 6], want [1 90 2 6]", func(s *sample) {
		s.set("k", s.tensors["k"].Slice(1, 1, 90))
	})
	requireRefused("dv has shape [1 90 2 6], want [1 90 4 5]", func(s *sample) { s.set("dv", s.tensors["dq"]) })
	requireRefused("o has shape [4]", func(s *sample) { s.set("o", s.tensors["g_gamma"]) })
	requireRefused("nothing to check", func(s *sample) {
		s.dropGradients()
		s.drop("o", "final_state")
	})
	requireRefused("neither do nor dfinal_state", func(s *sample) { s.drop("do", "dfinal_state") })
	requireRefused("both g and gk", func(s *sample) { s.set("gk", s.tensors["g"]) })
	requireRefused("q has type I16", func(s *sample) {
		s.extras["q"] = safetensors.FromBytes("I16", nil, []byte{0, 0})
	})
	requireRefused("want a vector of I32 or I64", func(s *sample) { s.types["cu_seqlens"] = safetensors.F32 })
	requireRefused("want the last to be T = 90", func(s *sample) { s.Offsets = []int{0, 20, 20, 80} })
	requireRefused("want at least one element", func(s *sample) {
		s.set("q", tensor.New[float64](1<<30, 0, 1, 1))
	})
	requireRefused("the input do has a NaN", func(s *sample) { s.tensors["do"].Data()[7] = math.NaN() })
	requireRefused("got 0.5 at [0 0 1 1], want a log decay in [-Inf, 0]\n", func(s *sample) {
		s.tensors["g"].Data()[7] = 0.5
	})
}

func TestUnusableFiles(t *testing.T) {
	whole, err := os.ReadFile(sound(t, everything).save(t))
	require.NoError(t, err)
	withLength := func(header string) []byte {
		return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...)
	}
	for _, data := range [][]byte{
		nil,
		whole[:50],
		whole[:len(whole)-1],
		[]byte("not a safetensors file"),
		withLength(`{"q":{"dtype":"F32","shape":[1000000,1000000,1,1],"data_offsets":[0,4000000000000]}}`),
		withLength(`{"q":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`),
	} {
		text := linattn(t, statusUnusable, "check", writeTemp(t, data))
		require.Contains(t, text, "is truncated or is not a safetensors file")
	}
	pointer := writeTemp(t, []byte("version https://git-lfs.github.com/spec/v1\n"))
	require.Contains(t, linattn(t, statusUnusable, "check", pointer), "not safetensors but a Git LFS pointer")
	require.Contains(t, linattn(t, statusUnusable, "check", "-json", "absent"), `"error": "open absent`)
}

func TestScaleInTheFile(t *testing.T) {
	for source, add := range map[string]func(*sample){
		"metadata": func(s *sample) { s.metadata["scale"] = "2.0" },
		"tensor":   func(s *sample) { s.extras["scale"] = scalar(2) },
		"tensor)": func(s *sample) {
			s.extras["scale"] = safetensors.FromBytes(safetensors.I32, nil, []byte{2, 0, 0, 0})
		},
	} {
		s := inputs(everything)
		s.compute(t, func(c *call) { c.Scale = 2 })
		add(s)
		require.Contains(t, s.check(t, statusRight, "-strict"), "scale 2 (from the file's "+source)
		overridden := s.check(t, statusWrong, "-scale", "3")
		require.Contains(t, overridden, "scale 3 (from -scale, which overrides the file's 2)")

		in, out := s.save(t), tempPath(t)
		linattn(t, statusRight, "run", in, "-o", out)
		linattn(t, statusRight, "check", out, "-scale", "2")
		linattn(t, statusRight, "run", in, "-o", out, "-scale", "3")
		require.Contains(t, linattn(t, statusRight, "check", out), "scale 3 (from the file's")
	}

	s := sound(t, everything)
	s.metadata["scale"] = "1"
	s.extras["scale"] = scalar(2)
	require.Contains(t, s.check(t, statusUnusable), "choose with -scale")

	s.metadata["scale"] = "None"
	s.extras["scale"] = encode(safetensors.F32, s.tensors["g_gamma"])
	require.Contains(t, s.check(t, statusRight), `Not used: ["__metadata__.scale" "scale"]`)
}

func scalar(x float64) safetensors.Entry {
	t := tensor.New[float64]()
	t.Set(x)
	return encode(safetensors.F32, t)
}

func TestUnusedNames(t *testing.T) {
	s := sound(t, everything)
	s.metadata["kernel"] = "mine"
	s.extras["rope"] = safetensors.FromBytes("F8_E4M3", []int{3}, []byte{1, 2, 3})
	s.set("db", s.tensors["q"])
	s.set("grad_g", s.tensors["dg"])
	require.Contains(t, s.check(t, statusRight), `Not used: ["db" "grad_g" "rope"]`)
	require.Contains(t, s.check(t, statusUnusable, "-strict"), `not used: ["db" "grad_g" "rope"]`)

	in, out := s.save(t), tempPath(t)
	linattn(t, statusUnusable, "run", in, "-o", out, "-strict")
	require.NoFileExists(t, out)
	linattn(t, statusRight, "run", in, "-o", out)
	requireKept(t, in, out, "db", "grad_g", "rope", "q", "cu_seqlens")

	// A name that some other rule has is no reason to refuse a right dump.
	for _, name := range []string{"beta", "a", "s", "gv", "hk0", "cu_seqlens_k"} {
		other := s.clone()
		other.set(name, s.tensors["k"])
		require.Regexp(t, `Not used: .*"`+name+`"`, other.check(t, statusRight))
	}
}

func TestProgressShowsOnlyOnATerminal(t *testing.T) {
	path := sound(t, everything).save(t)
	var out, terminal strings.Builder
	c := console{out: &out, err: &terminal, errIsTerminal: true}
	require.Equal(t, statusRight, c.execute([]string{"check", path}))
	require.Regexp(t, `^\rforward .*%.*\rbackward .*%.*\r +\r$`, terminal.String())
	require.Equal(t, out.String(), linattn(t, statusRight, "check", path))
}
