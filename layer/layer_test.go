package layer_test

import (
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/ref"
	"github.com/linattn/linattn/tensor"
)

type matrix = tensor.Tensor[float32]

// fixtures are the folders that testdata/fixtures.py makes with transformers.
var fixtures = []string{"mamba2", "mamba2-groups", "minimax", "qwen3_next", "qwen3_5_text", "qwen3_5_moe", "kimi_linear"}

// A fixture is layer 1 of a checkpoint, and transformers' output for some tokens.
type fixture struct {
	*testing.T
	*layer.Layer
	x    *matrix
	want *tensor.Tensor[float64]
}

func open(t *testing.T, dir string) fixture {
	l, err := layer.Load(dir, 1)
	require.NoError(t, err)
	expected, err := nn.Open(filepath.Join(dir, "expected.safetensors"))
	require.NoError(t, err)
	x, err := nn.Read[float32](expected, "x")
	require.NoError(t, err)
	want, err := nn.Read[float64](expected, "y")
	require.NoError(t, err)
	return fixture{t, l, x, want}
}

func eachFixture(t *testing.T, test func(fixture)) {
	for _, name := range fixtures {
		t.Run(name, func(t *testing.T) { test(open(t, filepath.Join("testdata", name))) })
	}
}

// requireTokens holds each row of y to that of a token, from the first on.
func (f fixture) requireTokens(y *matrix, first int) {
	f.Helper()
	diff, err := ref.Compare(y, f.want.Slice(0, first, first+y.Dim(0)), 0)
	require.NoError(f, err)
	require.LessOrEqual(f, diff.Max(), 2e-5, "worst at %v", diff.Worst)
}

func (f fixture) requirePrefill() {
	y, err := f.Forward(f.x, gla.Options{})
	require.NoError(f, err)
	f.requireTokens(y, 0)
}

// serve runs ranges of the tokens as one sequence each, in place.
func (f fixture) serve(states *layer.States, route pool.Route, ranges ...[2]int) {
	f.Helper()
	var data []float32
	offsets := []int{0}
	for _, r := range ranges {
		data = append(data, f.x.Slice(0, r[0], r[1]).Data()...)
		offsets = append(offsets, len(data)/f.Hidden())
	}
	x, err := tensor.FromSlice(data, len(data)/f.Hidden(), f.Hidden())
	require.NoError(f, err)
	require.NoError(f, f.Serve(x, x, offsets, states, route, gla.Options{}))
	for n, r := range ranges {
		if r[0] < r[1] {
			f.requireTokens(x.Slice(0, offsets[n], offsets[n+1]), r[0])
		}
	}
}

var inPlace = pool.Route{From: []int{0}, To: []int{0}}

func TestPrefillPiecesAndSteps(t *testing.T) {
	t.Run(tensor.InstructionSet(), func(t *testing.T) {
		eachFixture(t, func(f fixture) {
			f.requirePrefill()
			for _, length := range []int{1, 2, 5, 17} {
				states := f.NewStates(1)
				f.serve(states, inPlace, [2]int{})
				for start := 0; start < f.x.Dim(0); start += length {
					f.serve(states, inPlace, [2]int{start, min(start+length, f.x.Dim(0))})
				}
			}
		})
	})
}

func TestForksSnapshotsAndDrafts(t *testing.T) {
	const none = pool.None
	eachFixture(t, func(f fixture) {
		states := f.NewStates(4)
		f.serve(states, pool.Route{From: []int{none}, To: []int{0}, Snapshots: []pool.Snapshot{{Tokens: 2, To: 1}, {Tokens: 19, To: 2}}}, [2]int{0, 30})
		f.serve(states, pool.Route{From: []int{0, 1, 1, 2, none}, To: []int{1, 0, 3, none, none}},
			[2]int{30, 31}, [2]int{2, 9}, [2]int{2, 3}, [2]int{19, 23}, [2]int{0, 4})
		f.serve(states, pool.Route{From: []int{0, 1, 2, 3}, To: []int{0, 1, 2, 3}}, [2]int{9, 12}, [2]int{31, 37}, [2]int{19, 20}, [2]int{3, 5})
	})
}

func TestBitsDoNotDependOnWorkers(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	eachFixture(t, func(f fixture) {
		want, err := f.Forward(f.x, gla.Options{Workers: 1})
		require.NoError(f, err)
		got, err := f.Forward(f.x.Permute(1, 0).Contiguous().Permute(1, 0), gla.Options{Workers: 4})
		require.NoError(f, err)
		require.True(f, slices.Equal(want.Data(), got.Data()))
	})
}

func TestErrorsLeaveTheStates(t *testing.T) {
	other := open(t, "testdata/mamba2-groups").NewStates(1)
	eachFixture(t, func(f fixture) {
		states, x, y := f.NewStates(1), f.x.Slice(0, 10, 14), tensor.New[float32](4, f.Hidden())
		f.serve(states, inPlace, [2]int{0, 10})
		require.ErrorContains(f, f.Serve(y, nil, nil, states, inPlace, gla.Options{}), "x is nil")
		require.ErrorContains(f, f.Serve(y.Slice(1, 0, 3), x, nil, states, inPlace, gla.Options{}), "y has shape [4 3]")
		require.ErrorIs(f, f.Serve(y, x, nil, nil, inPlace, gla.Options{}), gla.ErrShape)
		require.ErrorIs(f, f.Serve(y, x, []int{0, 3}, states, inPlace, gla.Options{}), gla.ErrOffsets)
		require.ErrorIs(f, f.Serve(y, x, nil, states, pool.Route{From: []int{1}, To: []int{0}}, gla.Options{}), pool.ErrRoute)
		require.ErrorIs(f, f.Serve(y, x, nil, states, inPlace, gla.Options{ChunkSize: -1}), gla.ErrOption)
		if !strings.HasSuffix(f.Name(), "groups") {
			require.ErrorContains(f, f.Serve(y, x, nil, other, inPlace, gla.Options{}), "not from NewStates of a layer like this one")
		}
		if !strings.HasSuffix(f.Name(), "minimax") {
			bad := tensor.Convert[float32](x)
			bad.Set(float32(math.NaN()), 3, 0)
			var fault *pool.SequenceError
			require.ErrorAs(f, f.Serve(y, bad, []int{0, 2, 4}, states, pool.Route{From: []int{0, 0}, To: []int{0, pool.None}}, gla.Options{}), &fault)
			require.Equal(f, 1, fault.Sequence)
		}
		require.Equal(f, tensor.New[float32](y.Shape()...), y)
		f.serve(states, inPlace, [2]int{10, 14})
	})
}
