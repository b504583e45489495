package main

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/internal/check/random"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/check/synth"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/rule"
)

var wholeMatrix = flag.Bool("matrix", false, "run every cell of TestMatrix, which needs -timeout 1h")

// matrixFaults are planted in copies of a right kernel's dump. The only cause that may be named for
// each is its own, and it need not get one.
var matrixFaults = map[string]plantedFault{
	"first token of o unwritten": {
		cause: "never written",
		plant: func(_ *testing.T, s *sample) { clear(s.tokens("o", 0, 1)) },
	},
	"last token of o unwritten": {
		cause: "never written",
		plant: func(_ *testing.T, s *sample) { clear(s.tokens("o", s.T-1, s.T)) },
	},
	"one token of dk negated": {
		cause: "factor of -1",
		plant: func(_ *testing.T, s *sample) { floats.Scale(-1, s.tokens("dk", s.T/2, s.T/2+1)) },
	},
	"half of dg unwritten": {
		cause: "never written",
		suits: has(rule.G),
		plant: func(_ *testing.T, s *sample) { clear(s.tokens("d"+s.Rule.DumpName(rule.G), s.T/2, s.T)) },
	},
	"one key dropped": {
		cause: noCause,
		plant: inKernel(func(c *call) { clear(c.K.Slice(1, c.K.Dim(1)/2, c.K.Dim(1)/2+1).Data()) }),
	},
	"initial state ignored": {
		cause: "ignores the initial state",
		suits: has(rule.State),
		plant: inKernel(func(c *call) { c.State = nil }),
	},
	"gates in base 2": {
		cause: "in base 2",
		suits: has(rule.G),
		plant: inKernel(func(c *call) { apply(c.G, times(math.Ln2)) }),
	},
	"one row of the state unwritten": {
		cause: "never written",
		suits: has(rule.State),
		plant: func(_ *testing.T, s *sample) {
			// GSA saves the first K columns as a tensor of their own, transposed.
			row := vectorAt(s.tensors["final_state"], 0, 0)
			clear(row[len(row)-s.V:])
		},
	},
	"state zeroed halfway": {
		cause: "state is zeroed",
		suits: func(s *sample) bool { return has(rule.State)(s) && s.T > 1 },
		plant: func(t *testing.T, s *sample) { s.shards(t, s.T/2) },
	},
	"beta ignored": {
		cause: "ignores beta",
		suits: has(rule.Beta),
		plant: inKernel(func(c *call) { apply(c.Beta, constant(1)) }),
	},
	"scale 1% off": {
		cause: "a constant factor of 1.0",
		plant: inKernel(func(c *call) { c.Scale = 1.01 / math.Sqrt(float64(c.K.Dim(3))) }),
	},
}

// plainChange has, for each type, the change in one row that check must not miss. It is ten times
// the tolerance.
var plainChange = map[safetensors.Type]float64{
	safetensors.F64:  1e-9,
	safetensors.F32:  5e-4,
	safetensors.F16:  4e-2,
	safetensors.BF16: 0.2,
}

var allTypes = []safetensors.Type{safetensors.F64, safetensors.F32, safetensors.F16, safetensors.BF16}

// largestChange returns the most that a fault has moved any row of any tensor, relative to the larger
// of that row and the tensor's root mean square row.
func largestChange(right, faulty *sample) float64 {
	var largest float64
	for name, x := range right.tensors {
		before, after, width := x.Data(), faulty.tensors[name].Data(), x.Stride(2)
		typical := floats.Norm(before, 2) / math.Sqrt(float64(len(before)/width))
		if typical < 1e-12 {
			continue // it has cancelled exactly, as dk does in a softmax over one key
		}
		for lo := 0; lo < len(before); lo += width {
			change := floats.Distance(before[lo:lo+width], after[lo:lo+width], 2)
			largest = max(largest, change/max(floats.Norm(before[lo:lo+width], 2), typical))
		}
	}
	return largest
}

// A matrixCell is one right dump.
type matrixCell struct {
	synth.Spec
	dtype safetensors.Type
}

// matrixCells returns a cell for each length, rule, kind and size of gate, and type.
func matrixCells(ops []*rule.Rule, lengths ...int) []matrixCell {
	var cells []matrixCell
	for _, tokens := range lengths {
		for _, op := range ops {
			for _, gate := range []synth.Gate{synth.Token, synth.Key} {
				for _, regime := range []random.Draw{synth.Mild, random.Uniform(-12, -8)} {
					for _, dtype := range allTypes {
						spec := synth.Spec{
							Rule: op, T: tokens, H: 2, K: 16, V: 16,
							Gate: gate, Regime: regime, State: true, Seed: uint64(len(cells) + 1),
						}
						cells = append(cells, matrixCell{spec, dtype})
					}
				}
			}
		}
	}
	return cells
}

// TestMatrix runs right kernels and planted faults over the rules, types, lengths and gates.
func TestMatrix(t *testing.T) {
	others := slices.DeleteFunc(slices.Clone(rules.All), func(op *rule.Rule) bool {
		return slices.Contains(impliedRules, op)
	})
	// The oracle of a rule that keeps every key would take too long at the greatest length.
	const long = 8192
	cells := slices.Concat(matrixCells(impliedRules, 1, 2, 17, 300, long), matrixCells(others, 1, 2, 17, 300))
	var shortCells, longCells []matrixCell
	for _, cell := range cells {
		if cell.T == long {
			longCells = append(longCells, cell)
		} else {
			shortCells = append(shortCells, cell)
		}
	}
	t.Run("short", func(t *testing.T) { runMatrix(t, shortCells) })
	t.Run("long", func(t *testing.T) { runMatrix(t, longCells) })
}

// In this cell, one head of the gradient at the initial state cancels by chance, and is no part of any
// fault. Its gates are so steep that a zeroed state shows only as zeros in the gradients at b and g.
func TestChanceAndZerosGetNoFalseCause(t *testing.T) {
	if testing.Short() {
		t.Skip("the dump has to be long")
	}
	spec := synth.Spec{
		Rule: rules.DPLR, T: 8192, H: 2, K: 16, V: 16,
		Gate: synth.Token, Regime: random.Uniform(-12, -8), State: true, Seed: 232,
	}
	right := inputs(spec)
	right.store(safetensors.BF16)
	right.kernel(t, noFault)
	for _, name := range []string{"first token of o unwritten", "state zeroed halfway"} {
		faulty, fault := right.clone(), matrixFaults[name]
		fault.plant(t, faulty)
		text := faulty.check(t, statusWrong)
		assert.NotRegexp(t, "dinitial_state .* WRONG", text)
		assert.True(t, allContain(causesIn(text), fault.cause), "false cause for %q:\n%s", name, text)
	}
}

// isSampled reports whether a cell is run without -matrix. The strides are odd, so that the cells
// which are run still have every type and gate.
func (c matrixCell) isSampled() bool {
	switch {
	case testing.Short():
		return c.T < 300 && c.Seed%37 == 0
	case c.T < 300:
		return c.Seed%11 == 0
	}
	return c.T == 300 && c.Seed%29 == 0
}

// A tally counts the dumps of one kernel in one type.
type tally struct{ dumps, wrong, named int }

// tallies has a tally for each kernel and type.
type tallies map[string]tally

func runMatrix(t *testing.T, cells []matrixCell) {
	counts := tallies{}
	for _, cell := range cells {
		if *wholeMatrix || cell.isSampled() {
			t.Run(fmt.Sprintf("%v,T=%d,seed=%d", cell.Rule, cell.T, cell.Seed), func(t *testing.T) { cell.run(t, counts) })
		}
	}
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		n := counts[key]
		t.Logf("%s called wrong in %d of %d, with a cause in %d", key, n.wrong, n.dumps, n.named)
	}
}

func (c matrixCell) run(t *testing.T, counts tallies) {
	right := inputs(c.Spec)
	right.store(c.dtype)
	right.kernel(t, noFault)
	wrong, text := counts.judge(t, "right", right)
	assert.False(t, wrong, "false alarm:\n%s", text)

	for name, f := range matrixFaults {
		if !f.canBeIn(right) {
			continue
		}
		faulty := right.clone()
		f.plant(t, faulty)
		wrong, text := counts.judge(t, name, faulty)
		tooFaint := largestChange(right, faulty) < plainChange[c.dtype]
		assert.True(t, wrong || tooFaint, "missed %q:\n%s", name, text)
		if causes := causesIn(text); len(causes) > 0 {
			isTrue := f.cause != noCause && allContain(causes, f.cause)
			assert.True(t, isTrue, "false cause for %q:\n%s", name, text)
		}
	}
}

// judge checks a dump, and counts the outcome under the name of its kernel.
func (counts tallies) judge(t *testing.T, kernel string, s *sample) (wrong bool, text string) {
	status, text := s.judge(t)
	require.NotEqual(t, statusUnusable, status, text)

	key := fmt.Sprintf("%-30s %-4s", kernel, s.typeOf("q"))
	n := counts[key]
	n.dumps++
	if status == statusWrong {
		n.wrong++
	}
	if len(causesIn(text)) > 0 {
		n.named++
	}
	counts[key] = n
	return status == statusWrong, text
}
