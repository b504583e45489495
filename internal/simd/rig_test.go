package simd_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

var nan = float32(math.NaN())

// A rig lays a kernel's operands against guard pages, with NaN between their rows. A test makes
// the operands, runs the kernel, and says what it expects of those that are written. The rig then
// checks every element of every operand, so it also sees a write where none belongs.
type rig struct {
	*testing.T
	set      simd.Set
	random   *rand.Rand
	atEnd    bool // Whether the guard page follows each operand, or comes before it.
	operands []*operand
}

func newRig(t *testing.T, set simd.Set, seed uint64, atEnd bool) *rig {
	return &rig{T: t, set: set, random: rand.New(rand.NewPCG(seed, 0)), atEnd: atEnd}
}

// An operand is a matrix in a rig.
type operand struct {
	simd.Mat
	memory []float32
	before []float32       // A copy of the memory from before the kernel ran.
	want   map[int]float64 // The expected values, by index into memory. Nothing else may change.
}

// sweep runs a test on each instruction set, at each of the heights, at widths that reach every
// length of tail and every width of strip, and with the guard pages on either side.
func sweep(t *testing.T, heights []int, test func(r *rig, rows, cols int)) {
	widths := []int{47, 48, 63, 64, 65, 81, 128, 147, 200}
	for cols := 1; cols <= 34; cols++ {
		widths = append(widths, cols)
	}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, cols := range widths {
			for _, rows := range heights {
				for _, atEnd := range []bool{false, true} {
					r := newRig(t, set, uint64(1000*rows+cols), atEnd)
					test(r, rows, cols)
					r.check(rows, cols)
				}
			}
		}
	})
}

// filled returns an operand with a gap between its rows, whose elements are drawn in order.
func (r *rig) filled(rows, cols int, draw func() float32) *operand {
	return r.strided(rows, cols, cols+3, draw)
}

func (r *rig) strided(rows, cols, stride int, draw func() float32) *operand {
	memory := testkit.Guarded[float32](r, (rows-1)*stride+cols, r.atEnd)
	for i := range memory {
		memory[i] = nan
		if i%stride < cols {
			memory[i] = draw()
		}
	}
	o := &operand{
		Mat:    simd.MatOf(memory, rows, cols, stride),
		memory: memory,
		before: slices.Clone(memory),
		want:   map[int]float64{},
	}
	r.operands = append(r.operands, o)
	return o
}

// values returns an operand with elements between -1 and 1.
func (r *rig) values(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 { return 2*r.random.Float32() - 1 })
}

// decays returns an operand with elements between ½ and 1, and some resets, which are 0.
func (r *rig) decays(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 {
		if r.random.IntN(12) == 0 {
			return 0
		}
		return 1 - r.random.Float32()/2
	})
}

// poisoned returns an operand of NaN, for a result that the kernel must write and not read.
func (r *rig) poisoned(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 { return nan })
}

// was returns an element as it was before the kernel ran.
func (o *operand) was(i, j int) float64 { return float64(o.before[i*o.Stride+j]) }

// wanted returns what an element has been expected to be.
func (o *operand) wanted(i, j int) float64 { return o.want[i*o.Stride+j] }

// expect says what each element should now be. It goes through them row by row.
func (o *operand) expect(element func(i, j int) float64) {
	for i := range o.Rows {
		for j := range o.Cols {
			o.want[i*o.Stride+j] = element(i, j)
		}
	}
}

// expectAdded says what each element should have gained.
func (o *operand) expectAdded(term func(i, j int) float64) {
	o.expect(func(i, j int) float64 { return o.was(i, j) + term(i, j) })
}

// expectCausal is expect for the square weights of some writes, one below the other. They may
// hold anything where j > i.
func (o *operand) expectCausal(element func(write, j, i int) float64) {
	for row := range o.Rows {
		clear(o.Row(row)[:row%o.Cols])
	}
	o.expect(func(row, i int) float64 {
		write, j := row/o.Cols, row%o.Cols
		if j > i {
			return 0
		}
		return element(write, j, i)
	})
}

func (o *operand) view() *simd.View {
	v := simd.AsView(o.Mat)
	return &v
}

// check holds every operand to what is expected of it. The size is only for its message.
func (r *rig) check(rows, cols int) {
	expectations := 0
	for n, o := range r.operands {
		expectations += len(o.want)
		for i, got := range o.memory {
			want, written := o.want[i]
			ok := math.Abs(float64(got)-want) <= 4e-6*(1+math.Abs(want))
			if !written {
				want = float64(o.before[i])
				ok = math.Float32bits(got) == math.Float32bits(o.before[i])
			}
			if !ok {
				row, col := i/o.Stride, i%o.Stride
				r.Fatalf("%d×%d, operand %d at [%d %d] is %v, want %v", rows, cols, n, row, col, got, want)
			}
		}
	}
	require.NotZero(r, expectations)
}

// sum returns term(0) + … + term(n-1).
func sum(n int, term func(int) float64) (total float64) {
	for i := range n {
		total += term(i)
	}
	return total
}
