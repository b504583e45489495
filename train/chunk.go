package train

import (
	"math"
	"slices"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A chunk is some elements of a parameter: a task, in the work that treats each element alone.
type chunk struct {
	*parameter
	index      int // among the chunks of one call
	start, end int
}

// chunkFloats is small enough for a chunk of four tensors to stay in the L2 cache.
const chunkFloats = 16 << 10

// of returns the chunk's elements in a slice that is as long as the parameter.
func (c chunk) of(elements []float32) []float32 { return elements[c.start:c.end] }

// A tensorOf returns a chunk's elements in one of its parameter's tensors. The methods value,
// gradient and stagedGradient each have this type.
type tensorOf func(chunk) []float32

func (c chunk) value() []float32          { return c.of(c.weight.Value) }
func (c chunk) gradient() []float32       { return c.of(c.Gradient.Data()) }
func (c chunk) stagedGradient() []float32 { return c.of(c.staged) }

func chunksOf(parameters []*parameter) []chunk {
	var chunks []chunk
	for _, p := range parameters {
		for start, size := 0, len(p.weight.Value); start < size; start += chunkFloats {
			end := min(start+chunkFloats, size)
			chunks = append(chunks, chunk{parameter: p, index: len(chunks), start: start, end: end})
		}
	}
	return chunks
}

// eachChunk calls do for every chunk of some parameters, on the model's workers.
func (m *Model) eachChunk(parameters []*parameter, do func(chunk)) {
	const chunksPerWorker = 16
	chunks := chunksOf(parameters)
	workers := work.Workers(m.options.Workers, float64(len(chunks))/chunksPerWorker)
	var runner work.Runner
	runner.Run(work.Func(func(_, i int) { do(chunks[i]) }), len(chunks), workers)
}

// norm returns the Euclidean norm of some tensors together, one for each parameter. If one has
// an element that is not finite, it returns the first such parameter instead.
func (m *Model) norm(parameters []*parameter, elements tensorOf) (norm float64, faulty *parameter) {
	chunks := chunksOf(parameters)
	squares := make([]float64, len(chunks))
	m.eachChunk(parameters, func(c chunk) { squares[c.index] = sumOfSquares(m.options.Kernels, elements(c)) })

	var total float64
	for i, sum := range squares {
		if !isFinite(sum) {
			return 0, chunks[i].parameter
		}
		total += sum
	}
	return math.Sqrt(total), nil
}

// sumOfSquares is finite if all of the elements are.
func sumOfSquares(set simd.Set, elements []float32) float64 {
	const longestInFloat32 = 1024
	var total float64
	sum := make([]float32, 1)
	for run := range slices.Chunk(elements, longestInFloat32) {
		sum[0] = 0
		set.AddDots(simd.ColumnOf(sum), simd.RowOf(run), simd.RowOf(run))
		if isFinite(float64(sum[0])) {
			total += float64(sum[0])
			continue
		}
		for _, x := range run {
			total += float64(x) * float64(x) // which cannot overflow
		}
	}
	return total
}

// largestElement returns the largest magnitude in some tensors, and the parameter that has it.
// It is slow, and only for errors.
func largestElement(parameters []*parameter, elements tensorOf) (largest float64, holder *parameter) {
	for _, c := range chunksOf(parameters) {
		for _, x := range elements(c) {
			if magnitude := math.Abs(float64(x)); magnitude >= largest {
				largest, holder = magnitude, c.parameter
			}
		}
	}
	return largest, holder
}

func isFinite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
