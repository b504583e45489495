package simd_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/test/testkit"
)

var nan = float32(math.NaN())

// A rig lays a kernel's operands against guard pages, with NaN between their
// rows, and checks what every element holds afterwards.
type rig struct {
	*testing.T
	set      simd.Set
	random   *rand.Rand
	atEnd    bool
	operands []*operand
}

type operand struct {
	simd.Mat
	memory, before []float32
	want           map[int]float64 // by index into memory; all else must not change
}

// sweep runs a test for every tail length, with guards on either side.
func sweep(t *testing.T, heights []int, test func(r *rig, rows, cols int)) {
	widths := []int{47, 48, 63, 64, 65, 81, 128, 147, 200}
	for cols := range 34 {
		widths = append(widths, cols+1)
	}
	testkit.EachSet(t, func(t *testing.T, set simd.Set) {
		for _, cols := range widths {
			for _, rows := range heights {
				for _, atEnd := range []bool{false, true} {
					r := &rig{T: t, set: set, random: rand.New(rand.NewPCG(uint64(rows), uint64(cols))), atEnd: atEnd}
					test(r, rows, cols)
					r.check(rows, cols)
				}
			}
		}
	})
}

func (r *rig) filled(rows, cols int, draw func() float32) *operand {
	return r.strided(rows, cols, cols+3, draw)
}

func (r *rig) strided(rows, cols, stride int, draw func() float32) *operand {
	memory := testkit.Guarded[float32](r, (rows-1)*stride+cols, r.atEnd)
	for i := range memory {
		if memory[i] = nan; i%stride < cols {
			memory[i] = draw()
		}
	}
	o := &operand{simd.MatOf(memory, rows, cols, stride), memory, append([]float32(nil), memory...), map[int]float64{}}
	r.operands = append(r.operands, o)
	return o
}

func (r *rig) values(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 { return 2*r.random.Float32() - 1 })
}

// decays includes some resets.
func (r *rig) decays(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 { return float32(min(r.random.IntN(12), 1)) * (1 - r.random.Float32()/2) })
}

func (r *rig) poisoned(rows, cols int) *operand {
	return r.filled(rows, cols, func() float32 { return nan })
}

// was returns an element as it was before the kernel ran.
func (o *operand) was(i, j int) float64 { return float64(o.before[i*o.Stride+j]) }

func (o *operand) expect(element func(i, j int) float64) {
	for i := range o.Rows {
		for j := range o.Cols {
			o.want[i*o.Stride+j] = element(i, j)
		}
	}
}

// expectCausal is expect for weights, which may hold anything where j > i.
func (o *operand) expectCausal(element func(j, i int) float64) {
	for j := range o.Rows {
		clear(o.Row(j)[:j])
	}
	o.expect(func(j, i int) float64 {
		if j > i {
			return 0
		}
		return element(j, i)
	})
}

func (o *operand) view() *simd.View {
	v := simd.ViewOf(unsafe.Pointer(&o.memory[0]), simd.Float32, o.Rows, o.Cols, o.Stride, 1)
	return &v
}

func (r *rig) check(rows, cols int) {
	expectations := 0
	for n, o := range r.operands {
		expectations += len(o.want)
		for i, got := range o.memory {
			want, written := o.want[i]
			ok := math.Abs(float64(got)-want) <= 4e-6*(1+math.Abs(want))
			if !written {
				want, ok = float64(o.before[i]), math.Float32bits(got) == math.Float32bits(o.before[i])
			}
			if !ok {
				r.Fatalf("%d×%d, operand %d at [%d %d] is %v, want %v", rows, cols, n, i/o.Stride, i%o.Stride, got, want)
			}
		}
	}
	require.NotZero(r, expectations)
}

func sum(n int, term func(int) float64) (total float64) {
	for i := range n {
		total += term(i)
	}
	return total
}
