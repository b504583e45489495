// Package blockcheck tests any block with random weights: its gradients against finite differences, and its
// served results against those of training.
package blockcheck

import (
	"context"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/graph"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/slots"
	"github.com/linattn/linattn/pool"
)

// Width is that of the tokens which a checked block takes and gives.
const Width = 6

const vocabulary = 7

// The first sequence is longer than a tile, and the second is shorter than a convolution.
var (
	tokens  = []int{3, 1, 4, 1, 5, 2, 6, 5, 3, 5, 0, 2, 0, 6, 4, 2, 3, 1, 6, 4}
	offsets = []int{0, 18, 20}
	options = rule.Options{Workers: 1, Kernels: simd.Fastest()}
)

// Source has a random tensor of any name and shape, which it gives in bands of 5 rows. It claims to have
// only the tensors that it lists.
type Source []string

// Has implements [graph.Source].
func (s Source) Has(name string) bool { return slices.Contains(s, name) }

// Format implements [graph.Source].
func (Source) Format(string, []int) (simd.Format, error) { return simd.Float32, nil }

// Read implements [graph.Source].
func (Source) Read(name string, shape []int, use func(int, simd.View) error) error {
	const bandRows = 5
	seed := fnv.New64a()
	seed.Write([]byte(name))
	r := rand.New(rand.NewPCG(1, seed.Sum64()))

	rows, cols := shape[0], 1
	for _, length := range shape[1:] {
		rows, cols = rows*cols, length
	}
	for first := 0; first < rows; first += bandRows {
		band := make([]float32, min(bandRows, rows-first)*cols)
		for i := range band {
			band[i] = float32(0.6 * r.NormFloat64())
		}
		if err := use(first, simd.AsView(simd.MatOf(band, len(band)/cols, cols, cols))); err != nil {
			return err
		}
	}
	return nil
}

// A Func is a block that is only a function.
type Func func(p *graph.Pass, x graph.Value) graph.Value

// Forward calls f.
func (f Func) Forward(p *graph.Pass, x graph.Value) graph.Value { return f(p, x) }

// A Load loads a block.
type Load = func(graph.Loader) graph.Block

// Run checks some blocks, which follow one another between an embedding and a head.
func Run(t *testing.T, source Source, loads ...Load) {
	t.Helper()
	m := load(t, source, loads, true)
	slopes := m.differences()

	kept := m.gradients(graph.Keep, m.Params)
	require.Equal(t, kept, m.gradients(graph.Recompute, m.Params), "with Recompute")
	for i, param := range m.Params {
		if param.Kind != graph.ConstantKind {
			requireClose(t, slopes[i], kept[i], 3e-3, param.Name)
			requireClose(t, kept[i], m.gradients(graph.Recompute, m.Params[i:i+1])[0], 1e-5, param.Name+" alone")
		}
	}
	requireClose(t, m.trainingOutput(), load(t, source, loads, false).servedOutput(), 1e-5, "the served output")
}

type model struct {
	*testing.T
	*graph.Inventory
	embedding, head *graph.Projection
	blocks          []graph.Block
	pass            graph.Pass
	served          []float32
}

func load(t *testing.T, source Source, loads []Load, trainable bool) *model {
	l := graph.NewLoader(source, graph.Options{Kernels: options.Kernels, Trainable: trainable})
	m := &model{T: t}
	m.embedding = l.Projection(graph.Dense("embedding", vocabulary, Width))
	m.head = l.Projection(graph.Dense("head", vocabulary, Width))
	for _, load := range loads {
		m.blocks = append(m.blocks, load(l))
	}
	require.NoError(t, l.Err())
	m.Inventory = l.Inventory()
	return m
}

func (m *model) forward(tokens []int) graph.Value {
	h := m.pass.Embed(m.embedding, tokens, graph.NoPadding)
	for _, b := range m.blocks {
		h = m.pass.Run(b, h)
	}
	return h
}

func (m *model) loss(memory graph.Memory) float64 {
	m.Refresh()
	m.pass.StartTraining(m.Context(), offsets, memory, options)
	targets := slices.Concat(tokens[1:], tokens[:1])
	loss := graph.NewLoss(len(targets))
	require.NoError(m, m.pass.Learn(loss, m.head, m.forward(tokens), targets))
	return loss.Value()
}

// gradients returns those of some params, while all the others are frozen.
func (m *model) gradients(memory graph.Memory, trained []*graph.Param) (gradients [][]float32) {
	for _, param := range trained {
		param.Gradient = make([]float32, len(param.Value))
		gradients = append(gradients, param.Gradient)
		defer func() { param.Gradient = nil }()
	}
	m.loss(memory)
	return gradients
}

// differences returns the slope of the loss along each element of each param.
func (m *model) differences() (slopes [][]float32) {
	const nudge = 1.0 / 1024
	for _, param := range m.Params {
		row := make([]float32, len(param.Value))
		for i, element := range param.Value {
			param.Value[i] = element + nudge
			above := m.loss(graph.Keep)
			param.Value[i] = element - nudge
			below := m.loss(graph.Keep)
			param.Value[i] = element
			row[i] = float32((above - below) / (2 * nudge))
		}
		slopes = append(slopes, row)
	}
	return slopes
}

// trainingOutput returns the last block's output for the first sequence.
func (m *model) trainingOutput() []float32 {
	m.Refresh()
	m.pass.StartTraining(m.Context(), offsets, graph.Keep, options)
	return appendRows(nil, m.forward(tokens).Mat.Top(offsets[1]))
}

// servedOutput returns the same from a slot, in batches of which the last is one step.
func (m *model) servedOutput() []float32 {
	var call slots.Call
	inPlace := pool.Route{From: []int{0}, To: []int{0}}
	require.NoError(m, call.Plan(offsets[1], nil, inPlace, 1))
	states := slots.NewPool(&m.Layout, slots.Format{}, 1)
	require.NoError(m, call.Run(m.Context(), slots.Work{Job: m, Pool: states, BatchTokens: offsets[1] - 1}))
	return m.served
}

// RunBatch implements [slots.Job].
func (m *model) RunBatch(ctx context.Context, b *slots.Batch, p *slots.Pool) error {
	m.pass.Start(ctx, b, p, options)
	defer m.pass.End()
	m.served = appendRows(m.served, m.forward(tokens[b.Starts[0]:][:b.Tokens()]).Mat)
	return m.pass.Err()
}

func appendRows(elements []float32, m simd.Mat) []float32 {
	for i := range m.Rows {
		elements = append(elements, m.Row(i)...)
	}
	return elements
}

// requireClose fails unless the L2 error is within a share of the norm, and so on any NaN. The rounding of
// the loss gives each finite difference an error of its own, which a norm of 0.03 leaves room for.
func requireClose(t *testing.T, want, got []float32, share float64, name string) {
	t.Helper()
	require.Len(t, got, len(want), name)
	var difference, norm float64
	for i := range want {
		difference = math.Hypot(difference, float64(got[i])-float64(want[i]))
		norm = math.Hypot(norm, float64(want[i]))
	}
	require.Positive(t, norm, name)
	require.True(t, difference <= share*max(norm, 0.03), "%s is off by %.3g of %.3g", name, difference, norm)
}
