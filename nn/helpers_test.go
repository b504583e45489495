package nn_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/tensor"
)

// The arithmetic is held to float64 in internal/neural, on every instruction set. The tests here
// check that each call reaches the right arithmetic, and refuses what it should.

type floats = tensor.Tensor[float32]

var nan = float32(math.NaN())

func filled(value float32, shape ...int) *floats {
	return random.Fill(nil, random.Constant(float64(value)), shape...)
}

func normal(seed uint64, shape ...int) *floats {
	return random.Fill(rand.New(rand.NewPCG(seed, 0)), (*rand.Rand).NormFloat64, shape...)
}

func from(t testing.TB, data []float32, shape ...int) *floats {
	x, err := tensor.FromSlice(data, shape...)
	require.NoError(t, err)
	return x
}

// row returns a matrix of one token.
func row(t testing.TB, values ...float32) *floats {
	return from(t, slices.Clone(values), 1, len(values))
}

// must returns what a constructor made from arguments that are right.
func must[T any](piece T, err error) T {
	if err != nil {
		panic(err)
	}
	return piece
}

// second returns a constructor's error.
func second[T any](_ T, err error) error { return err }
