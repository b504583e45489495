package block

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/neural"
	"github.com/linattn/linattn/internal/rule"
	"github.com/linattn/linattn/internal/simd"
)

// randomSource has a random tensor of any name and shape, which it gives in blocks of 5 rows.
type randomSource struct{}

func (randomSource) Has(string) bool { return true }

func (randomSource) Format(string, []int) (simd.Format, error) { return simd.Float32, nil }

func (randomSource) Read(_ string, shape []int, use func(int, simd.View) error) error {
	const blockRows = 5
	data := random.Fill(rand.New(rand.NewPCG(1, 1)), random.Normal, shape...).Data()
	cols := 1
	if len(shape) > 1 {
		cols = shape[len(shape)-1]
	}
	all := simd.AsView(rowsOf(data, cols))
	for first := 0; first < all.Rows; first += blockRows {
		if err := use(first, all.RowRange(first, min(blockRows, all.Rows-first))); err != nil {
			return err
		}
	}
	return nil
}

func loaderAt(p neural.Precision) Loader {
	l := NewLoader(randomSource{}, simd.Fastest())
	l.SetPrecision(p)
	return l
}

// project returns the projection of one fixed token.
func project(w *Projection, cols int) []float32 {
	p := Pass{options: rule.Options{Kernels: simd.Fastest()}}
	x := random.Fill(rand.New(rand.NewPCG(2, 2)), random.Normal, cols).Data()
	return p.Project(w, Value{Mat: simd.RowOf(x)}).Mat.Row(0)
}

func TestExactRowsKeepTheBitsOfFloat32(t *testing.T) {
	const narrowRows, exactRows, cols = 8, 4, 40
	stack := Dense("w", narrowRows+exactRows, cols).WithBias(true)
	stack.ExactRows = exactRows
	want := project(loaderAt(neural.Float32).Projection(stack), cols)
	got := project(loaderAt(neural.Int8).Projection(stack), cols)

	require.Equal(t, want[narrowRows:], got[narrowRows:])
	require.NotEqual(t, want[:narrowRows], got[:narrowRows])
	require.InDeltaSlice(t, want, got, 0.3)
}

func TestFusedExpertsAreDividedWhereverBlocksEnd(t *testing.T) {
	const count, rows, cols = 4, 3, 6
	l := loaderAt(neural.Float32)
	var got []float32
	for _, w := range l.projections("w", count, rows, cols) {
		got = append(got, project(w, cols)...)
	}
	require.Equal(t, project(l.Projection(Dense("w", count*rows, cols)), cols), got)
}

func TestATiedEmbeddingIsTheHead(t *testing.T) {
	s := ModelSettings{Vocabulary: 7, Hidden: 4, Embedding: "table", Head: "table"}
	m := s.Load(loaderAt(neural.Int8))
	require.Same(t, m.Head, m.embedding)
}
