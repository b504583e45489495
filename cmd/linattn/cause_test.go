package main

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/synth"
)

func TestCauses(t *testing.T) {
	plain := synth.Spec{T: 150, H: 2, K: 8, V: 8, Gate: synth.Token}
	lightning := synth.Spec{T: 130, H: 16, K: 4, V: 4, Gate: synth.Gamma}
	packed, strong, resets := plain, plain, plain
	packed.Offsets, strong.Regime, resets.Regime = []int{0, 37, 150}, synth.Uniform(-12, -8), synth.Constant(math.Inf(-1))

	type fault func(*sample, string)
	noise := func(lo, hi int, size float64) fault {
		return func(s *sample, name string) {
			s.change(name, lo, hi, func(i int, x float64) float64 { return x + size*math.Cos(float64(i)) })
		}
	}
	times := func(factor float64) fault {
		return func(s *sample, name string) {
			s.change(name, 0, 150, func(_ int, x float64) float64 { return factor * x })
		}
	}
	nanIn := func(heads ...int) fault {
		return func(s *sample, name string) {
			for _, h := range heads {
				s.tensors[name].Set(math.NaN(), 0, 5, h, 0)
			}
		}
	}

	for name, c := range map[string]struct {
		synth.Spec
		result string
		fault
		chunk, cause string
	}{
		"overflow":                   {lightning, "dq", nanIn(0), "0", "overflow in head 0: the gates sum to -90.51 within a chunk of 128"},
		"overflow at another chunk":  {lightning, "dq", nanIn(0), "64", ""},
		"NaN in a shallow head":      {lightning, "dq", nanIn(7), "0", ""},
		"NaN in one head too many":   {lightning, "dq", nanIn(0, 1), "128", ""},
		"resets":                     {resets, "o", nanIn(0, 1), "0", "gates of -Inf in heads [0 1]"},
		"chunk boundary":             {plain, "o", noise(64, 150, 1), "64", "chunk boundary, before token 64"},
		"chunk boundary, backwards":  {plain, "dk", noise(0, 128, 1), "0", "chunk boundary, before token 128"},
		"chunk of a packed sequence": {packed, "o", noise(69, 150, 1), "32", "before token 32 of sequence 1"},
		"inside a chunk":             {plain, "o", noise(70, 150, 1), "64", ""},
		"partial chunk":              {plain, "dv", noise(128, 150, 1), "0", "last partial chunk"},
		"last token":                 {plain, "o", noise(149, 150, 1), "64", "last partial chunk of 64, from token 149"},
		"last update":                {plain, "final_state", noise(0, 2, 1), "64", "update by the last partial chunk"},
		"last update, whole chunks":  {plain, "final_state", noise(0, 2, 1), "50", ""},
		"sequence boundary":          {packed, "o", noise(37, 60, 1), "0", "sequence boundary, the first token of sequence 1"},
		"the same, backwards":        {packed, "dv", noise(20, 37, 1), "0", "sequence boundary, the last token of sequence 0"},
		"scale":                      {plain, "o", times(math.Sqrt(8)), "0", "constant factor of 2.82843, as from a wrong scale: try -scale 1"},
		"never written":              {plain, "dk", times(0), "0", "every element is 0"},
		"cancellation":               {strong, "dg", noise(0, 150, 1e-5), "0", "cancellation"},
		"dg far off":                 {strong, "dg", noise(0, 150, 1), "0", ""},
		"noise":                      {plain, "o", noise(0, 150, 1), "0", ""},
		"noise in every sequence":    {packed, "dk", noise(0, 150, 1), "0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := sound(t, c.Spec)
			c.fault(s, c.result)
			path := s.save(t)
			for name, result := range report(t, 1, path, "-chunk", c.chunk) {
				require.Equal(t, name != c.result, result.OK, name)
			}
			if text := linattn(t, 1, "check", path, "-chunk", c.chunk); c.cause == "" {
				require.NotContains(t, text, "Likely cause")
			} else {
				require.Contains(t, text, c.cause)
			}
		})
	}
}
