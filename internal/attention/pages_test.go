package attention_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
	"github.com/linattn/linattn/internal/work"
	"github.com/linattn/linattn/softmax"
	"github.com/linattn/linattn/tensor"
)

var nan = float32(math.NaN())

// withProcs lets the workers outnumber this machine's cores for one test.
func withProcs(t *testing.T, n int) {
	previous := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(previous) })
}

// tokenRows returns the tokens from start up to end of a [1,T,heads,width] tensor.
func tokenRows(x *tensor.Tensor[float32], start, end int) simd.Mat {
	width := x.Dim(2) * x.Dim(3)
	return simd.MatOf(x.Data()[start*width:], end-start, width, width)
}

// forks returns a batch whose requests are different parts of one sequence, and share its pages.
// It also returns the rows that one call of package softmax gives them.
func forks(t *testing.T) (batch attention.Batch, want []float32) {
	const tokens, queryHeads = 1100, 6
	layout := attention.Layout{Heads: 2, KeyWidth: 20, ValueWidth: 12, Start: 7}
	r := rand.New(rand.NewPCG(1, 2))
	in := softmax.Inputs[float32]{
		Q:     random.Fill(r, random.Normal, 1, tokens, queryHeads, layout.KeyWidth),
		K:     random.Fill(r, random.Normal, 1, tokens, layout.Heads, layout.KeyWidth),
		V:     random.Fill(r, random.Normal, 1, tokens, layout.Heads, layout.ValueWidth),
		Scale: 1.5, // Some scores are then large enough to be computed again.
	}
	out, err := softmax.Forward(in, softmax.Options{})
	require.NoError(t, err)

	pages := make([][]float32, work.CeilDiv(tokens, attention.PageTokens))
	for i := range pages {
		pages[i] = slices.Repeat([]float32{nan}, layout.Start+layout.Floats())
	}
	for _, part := range [][2]int{{0, 70}, {70, 71}, {71, tokens}} {
		start, end := part[0], part[1]
		layout.Write(simd.Fastest(), pages, start, tokenRows(in.K, start, end), tokenRows(in.V, start, end))
	}

	batch = attention.Batch{Layout: layout, Scale: in.Scale}
	var queries []float32
	rows := 0
	for _, request := range []attention.Request{
		{Length: 1, Tokens: 1},
		{Length: 150, Tokens: 150},
		{Length: 600, Tokens: 101},
		{Length: 64, Tokens: 0},
		{Length: 1026, Tokens: 5}, // The first three of these see nothing of the last segment.
		{Length: tokens, Tokens: 1},
	} {
		request.Pages, request.FirstRow = pages, rows
		batch.Requests = append(batch.Requests, request)
		for token := request.Length - request.Tokens; token < request.Length; token++ {
			queries = append(queries, tokenRows(in.Q, token, token+1).Row(0)...)
			want = append(want, tokenRows(out.O, token, token+1).Row(0)...)
		}
		rows += request.Tokens
	}
	batch.Q = simd.MatOf(queries, rows, len(queries)/rows, len(queries)/rows)
	batch.O = new(simd.Buffer).Mat(rows, queryHeads*layout.ValueWidth)
	return batch, want
}

func TestPagesGiveTheBitsOfOnePrefill(t *testing.T) {
	withProcs(t, 5)
	batch, want := forks(t)
	var pager attention.Pager
	for _, workers := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			simd.Fastest().Fill(batch.O, nan)
			pager.Attend(batch, 0, workers)
			for i := range batch.O.Rows {
				require.Equal(t, want[i*batch.O.Cols:][:batch.O.Cols], batch.O.Row(i), "row %d", i)
			}
		})
	}
}

func TestWarmPagerAllocatesNothing(t *testing.T) {
	batch, _ := forks(t)
	var pager attention.Pager
	require.Zero(t, testing.AllocsPerRun(2, func() { pager.Attend(batch, 0, 1) }))
}

// A step reads float16 where it lies, and a prefill widens it first. Both must give the bits of
// package softmax on what the pages hold.
func TestFloat16PagesGiveTheBitsOfOnePrefill(t *testing.T) {
	const tokens, scale = 150, 0.5 // Some scores are then large enough to be computed again.
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, readers := range []int{1, 3, 4, 7} {
			layout := attention.Layout{Heads: 2, KeyWidth: 150, ValueWidth: 77, IsFloat16: true}
			r := rand.New(rand.NewPCG(1, 2))
			in := rule.Args[float32, float32]{
				Rule:  rules.Softmax,
				Q:     random.Fill(r, random.Normal, 1, tokens, readers*layout.Heads, layout.KeyWidth),
				K:     random.Fill(r, random.Normal, 1, tokens, layout.Heads, layout.KeyWidth),
				V:     random.Fill(r, random.Normal, 1, tokens, layout.Heads, layout.ValueWidth),
				Scale: scale,
			}
			keys, values := tokenRows(in.K, 0, tokens), tokenRows(in.V, 0, tokens)
			// These need scales, so their bands cannot be read in place.
			set.Scale(keys.RowRange(70, 1), keys.RowRange(70, 1), 1e-6)
			set.Scale(values.RowRange(140, 1), values.RowRange(140, 1), 1e6)
			set.Scale(keys.RowRange(20, 1), keys.RowRange(20, 1), 30)

			pages := make([][]float32, work.CeilDiv(tokens, attention.PageTokens))
			for i := range pages {
				pages[i] = slices.Repeat([]float32{nan}, layout.Floats())
			}
			for _, part := range [][2]int{{0, 20}, {20, 21}, {21, tokens}} {
				start, end := part[0], part[1]
				layout.Write(set, pages, start, tokenRows(in.K, start, end), tokenRows(in.V, start, end))
			}
			layout.Read(set, pages, 0, keys, values)
			want, err := rule.Forward(in, rule.Options{Kernels: set})
			require.NoError(t, err)

			for _, part := range [][2]int{{0, 1}, {30, 31}, {62, 66}, {100, 101}, {149, tokens}, {0, tokens}} {
				start, end := part[0], part[1]
				rows := tokenRows(want.O, start, end)
				batch := attention.Batch{
					Layout:   layout,
					Requests: []attention.Request{{Pages: pages, Length: end, Tokens: end - start}},
					Q:        tokenRows(in.Q, start, end),
					O:        new(simd.Buffer).Mat(rows.Rows, rows.Cols),
					Scale:    scale,
				}
				new(attention.Pager).Attend(batch, set, 1)
				for i := range rows.Rows {
					require.Equal(t, rows.Row(i), batch.O.Row(i), "%d readers, token %d", readers, start+i)
				}
			}
		}
	})
}

func TestStepsOnAFloat16PageAllocateNothing(t *testing.T) {
	const width = 16
	layout := attention.Layout{Heads: 1, KeyWidth: width, ValueWidth: width, IsFloat16: true}
	pages := [][]float32{make([]float32, layout.Floats())}
	row := simd.RowOf(slices.Repeat([]float32{0.5}, width))
	batch := attention.Batch{Layout: layout, Q: row, O: simd.RowOf(make([]float32, width)), Scale: 1}
	batch.Requests = []attention.Request{{Pages: pages, Tokens: 1}}
	var pager attention.Pager
	step := func() {
		layout.Write(simd.Fastest(), pages, batch.Requests[0].Length, row, row)
		batch.Requests[0].Length++
		pager.Attend(batch, 0, 1)
	}
	// The first run is not counted, and only the second takes the page to its end.
	runs := []int{1, attention.PageTokens - 1}
	require.Zero(t, testing.AllocsPerRun(1, func() {
		for range runs[0] {
			step()
		}
		runs = runs[1:]
	}))
}

func TestFloat16PagesHoldAnyMagnitude(t *testing.T) {
	const width = 5
	layout := attention.Layout{Heads: 1, KeyWidth: width, ValueWidth: width, IsFloat16: true}
	sizes := []float32{1, 0, 65530, 32767.9, 1e30, 0x1p-8 - 0x1p-22, 1e-25}
	values := new(simd.Buffer).Mat(len(sizes), width)
	for i, size := range sizes {
		copy(values.Row(i), []float32{-size, size / 3, size / 7, size / 1e4, 0})
	}
	roundTrip := func(written simd.Mat) ([]float32, simd.Mat) {
		page, read := make([]float32, layout.Floats()), new(simd.Buffer).Mat(len(sizes), width)
		layout.Write(simd.Fastest(), [][]float32{page}, 0, simd.Mat{}, written)
		layout.Read(simd.Fastest(), [][]float32{page}, 0, simd.Mat{}, read)
		return page, read
	}
	page, read := roundTrip(values)
	_, again := roundTrip(read)
	for i, size := range sizes {
		require.InDeltaSlice(t, values.Row(i), read.Row(i), float64(size)/2048, "row %d", i)
		require.Equal(t, read.Row(i), again.Row(i), "row %d", i)
	}

	// The keys are zeros, so a query gets the mean of the values.
	request := attention.Request{Pages: [][]float32{page}, Length: len(sizes), Tokens: 1}
	q, o := simd.RowOf(make([]float32, width)), simd.RowOf(make([]float32, width))
	batch := attention.Batch{Layout: layout, Requests: []attention.Request{request}, Q: q, O: o, Scale: 1}
	new(attention.Pager).Attend(batch, 0, 1)
	require.InEpsilon(t, -1e30/7, o.Row(0)[0], 1e-3)
}
