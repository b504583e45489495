package layer_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

func TestPrefillPiecesAndSteps(t *testing.T) {
	testkit.EachSet(t, func(t *testing.T, kernels simd.Set) {
		eachFixtureOn(t, kernels, func(f fixture) {
			f.requirePrefill()
			for _, length := range []int{1, 2, 5, 17} {
				states := f.NewStates(1)
				f.serve(states, inPlace, span{})
				for start := 0; start < f.x.Dim(0); start += length {
					f.serve(states, inPlace, span{start, min(start+length, f.x.Dim(0))})
				}
			}
		})
	})
}

func TestForksSnapshotsAndDrafts(t *testing.T) {
	eachFixture(t, func(f fixture) {
		for _, batchTokens := range []int{100, 3} {
			f.SetBatchTokens(batchTokens)
			states := f.NewStates(5)
			snapshots := []pool.Snapshot{{Tokens: 2, To: 1}, {Tokens: 19, To: 2}}
			f.serve(states, pool.Route{From: []int{none}, To: []int{0}, Snapshots: snapshots}, span{0, 30})

			// Slots 0 and 1 swap, while others fork from them.
			f.serve(states, pool.Route{From: []int{0, 1, 1, 0, 2, none}, To: []int{1, 0, 3, none, none, none}},
				span{30, 31}, span{2, 9}, span{2, 3}, span{30, 37}, span{19, 23}, span{0, 4})
			f.serve(states, pool.Route{From: []int{2}, To: []int{4}}, span{})

			all := []int{0, 1, 2, 3, 4}
			f.serve(states, pool.Route{From: all, To: all},
				span{9, 12}, span{31, 37}, span{19, 20}, span{3, 5}, span{19, 21})
		}
	})
}

func TestLongSequenceHasTheBitsOfSeparateCalls(t *testing.T) {
	eachFixture(t, func(f fixture) {
		states := f.NewStates(1)
		want := slices.Concat(f.serve(states, inPlace, span{0, 20}).Data(), f.serve(states, inPlace, span{20, 37}).Data())

		f.SetBatchTokens(20)
		got := f.serve(states, pool.Route{From: []int{none, none, none}, To: []int{none, 0, none}},
			span{0, 3}, span{0, 37}, span{0, 37})
		require.Equal(f, want, got.Slice(0, 3, 40).Data())
		require.Equal(f, want, got.Slice(0, 40, 77).Data())
	})
}

func TestOutputThatOverlapsLaterInput(t *testing.T) {
	f := open(t, "testdata/qwen3_next")
	f.SetBatchTokens(4)
	tokens := f.x.Dim(0)
	memory := tensor.New[float32](tokens+2, f.Hidden())
	copy(memory.Data(), f.x.Data())
	x, y := memory.Slice(0, 0, tokens), memory.Slice(0, 2, tokens+2)
	require.NoError(t, f.Serve(y, x, nil, f.NewStates(1), inPlace, gla.Options{}))
	f.requireTokens(y, 0)
}

// Together these sequences' states would pass the 2³¹ elements that an operator's Forward allows.
func TestManySequencesWithLargeStates(t *testing.T) {
	const sequences, heads, width = 2049, 64, 128
	const values, channels = heads * width, (heads + 2) * width
	dir := copyOf(t, "qwen3_5_text").Add(`"hidden_size": 1, "linear_key_head_dim": 128, "linear_value_head_dim": 128,
		"linear_num_key_heads": 1, "linear_num_value_heads": 64, "linear_conv_kernel_dim": 1`).Dir
	tensors := map[string]any{}
	for name, length := range map[string]int{
		"in_proj_qkv.weight": channels, "in_proj_z.weight": values, "in_proj_b.weight": heads, "in_proj_a.weight": heads,
		"conv1d.weight": channels, "A_log": heads, "dt_bias": heads, "norm.weight": width, "out_proj.weight": values,
	} {
		tensors[qwen+name] = random.Fill(rand.New(rand.NewPCG(1, 1)), (*rand.Rand).NormFloat64, length)
	}
	require.NoError(t, nn.Write(filepath.Join(dir, "model.safetensors"), tensors, nil))
	l, err := layer.Load(dir, 1)
	require.NoError(t, err)

	x := tensor.New[float32](1, 1)
	x.Set(1, 0, 0)
	want, err := l.Forward(x, gla.Options{})
	require.NoError(t, err)
	offsets := append(make([]int, sequences), 1) // only the last sequence has a token
	nowhere := slices.Repeat([]int{none}, sequences)
	require.NoError(t, l.Serve(x, x, offsets, l.NewStates(0), pool.Route{From: nowhere, To: nowhere}, gla.Options{}))
	require.Equal(t, want, x)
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

func TestBadArgumentsLeaveTheStates(t *testing.T) {
	other := open(t, "testdata/mamba2-groups").NewStates(1)
	eachFixture(t, func(f fixture) {
		states := f.NewStates(1)
		f.serve(states, inPlace, span{0, 10})
		x, y := f.x.Slice(0, 10, 14), tensor.New[float32](4, f.Hidden())
		var opt gla.Options

		require.ErrorContains(f, f.Serve(y, nil, nil, states, inPlace, opt), "x is nil")
		require.ErrorContains(f, f.Serve(y.Slice(1, 0, 3), x, nil, states, inPlace, opt), "y has shape [4 3]")
		require.ErrorIs(f, f.Serve(y, x, nil, nil, inPlace, opt), gla.ErrShape)
		require.ErrorIs(f, f.Serve(y, x, []int{0, 3}, states, inPlace, opt), gla.ErrOffsets)
		require.ErrorIs(f, f.Serve(y, x, nil, states, pool.Route{From: []int{1}, To: []int{0}}, opt), pool.ErrRoute)
		require.ErrorIs(f, f.Serve(y, x, nil, states, inPlace, gla.Options{ChunkSize: -1}), gla.ErrOption)
		if !strings.HasSuffix(f.Name(), "groups") {
			require.ErrorContains(f, f.Serve(y, x, nil, other, inPlace, opt), "not from NewStates of a layer like this one")
		}
		require.Equal(f, tensor.New[float32](y.Shape()...), y)
		f.serve(states, inPlace, span{10, 14})
	})
}

// The bad token comes several batches into the call, after a sequence that would write a slot.
func TestBadTokensLeaveTheStates(t *testing.T) {
	inf := float32(math.Inf(1))
	eachFixture(t, func(f fixture) {
		f.SetBatchTokens(4)
		states := f.NewStates(2)
		f.serve(states, inPlace, span{0, 10})
		before := slices.Concat(f.saved(states, 0), f.saved(states, 1))
		route := pool.Route{From: []int{0, 0, none}, To: []int{0, 1, none}}

		for _, bad := range []float32{inf - inf, inf, -inf, math.MaxFloat32} {
			x, y := tensor.Convert[float32](f.x), tensor.New[float32](f.x.Shape()...)
			for col := range f.Hidden() {
				x.Set(bad, 18, col)
			}
			x.Set(inf, 30, 0)
			err := f.Serve(y, x, []int{0, 9, 20, 37}, states, route, gla.Options{})

			var fault *pool.SequenceError
			require.ErrorAs(f, err, &fault)
			require.Equal(f, 1, fault.Sequence, err)
			require.ErrorIs(f, err, gla.ErrGate)
			if bad == math.MaxFloat32 {
				require.ErrorContains(f, err, "rows 9 to 19 that the result overflows")
			} else {
				require.ErrorContains(f, err, fmt.Sprintf("x has %v at [18 0]", bad))
			}
			require.Equal(f, tensor.New[float32](y.Shape()...), y)
			require.Equal(f, before, slices.Concat(f.saved(states, 0), f.saved(states, 1)))
		}
	})
}

func TestTokensOfAnySizeGiveFiniteResultsOrAnError(t *testing.T) {
	eachFixture(t, func(f fixture) {
		for exponent := 0; exponent < 38; exponent += 2 {
			x := tensor.Convert[float32](f.x.Slice(0, 0, 6))
			for i := range x.Data() {
				x.Data()[i] *= float32(math.Pow10(exponent))
			}
			states := f.NewStates(1)
			if err := f.Serve(x, x, nil, states, inPlace, gla.Options{}); err != nil {
				require.Greater(f, exponent, 6, "nothing overflows yet: %v", err)
				continue
			}
			for _, value := range x.Data() {
				require.LessOrEqual(f, math.Abs(float64(value)), math.MaxFloat32, "at 1e%d", exponent)
			}
		}
	})
}

// A huge token stays in the convolution's history. Here the newest tap is tiny, so the overflow
// comes only with the ordinary tokens after it.
func TestHugeTokenThatOverflowsInALaterCall(t *testing.T) {
	edited := copyOf(t, "mamba2")
	taps := read[float32](t, edited.Dir, mamba+"conv1d.weight")
	for channel := range taps.Dim(0) {
		taps.Set(1e-20, channel, 0, taps.Dim(2)-1)
	}
	edited.Add(`"time_step_limit": [0.5, 1]`).Set(mamba+"conv1d.weight", safetensors.FromTensor(taps))
	f := open(t, edited.Dir)
	huge := tensor.New[float32](1, f.Hidden())
	huge.Set(1e20, 0, 0)

	// The history reaches slots 0 to 3 as a final state, as a snapshot, by a fork and from a file.
	states := f.NewStates(4)
	route := pool.Route{From: []int{none}, To: []int{0}, Snapshots: []pool.Snapshot{{Tokens: 1, To: 1}}}
	require.NoError(t, f.Serve(huge, huge, nil, states, route, gla.Options{}))
	f.serve(states, pool.Route{From: []int{0}, To: []int{2}}, span{})
	before := f.saved(states, 0)
	require.NoError(t, states.Restore(bytes.NewReader(before), 3))

	x, y := f.x.Slice(0, 0, 2), tensor.New[float32](2, f.Hidden())
	for slot := range 4 {
		err := f.Serve(y, x, nil, states, pool.Route{From: []int{slot}, To: []int{slot}}, gla.Options{})
		require.ErrorIs(t, err, gla.ErrGate)
		require.ErrorContains(t, err, fmt.Sprintf("what earlier tokens left in slot %d", slot))
		require.Equal(t, before, f.saved(states, slot))
	}
}

func TestLayerThatWasNotLoaded(t *testing.T) {
	x := tensor.New[float32](1, 1)
	for _, l := range []*layer.Layer{nil, {}} {
		require.Zero(t, l.Hidden())
		require.Zero(t, l.SlotBytes())
		require.ErrorContains(t, l.Serve(x, x, nil, l.NewStates(1), inPlace, gla.Options{}), "want one from Load")
		_, err := l.Forward(x, gla.Options{})
		require.ErrorContains(t, err, "want one from Load")
	}
}
