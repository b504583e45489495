package slots

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

// A Format says how a slot is saved. Its names and shapes are stored by users, and docs/models.md
// describes them.
type Format struct {
	// Name is one of the constants below.
	Name string

	// Identity is a digest of the weights and the settings. A slot is restored only under the same one.
	Identity string
}

// The formats.
const (
	ModelFormat = "linattn.model"
	LayerFormat = "linattn.layer" // It has no length, and its states have no prefix.
)

const lengthName = "length"

func (f Format) label() checkpoint.SlotLabel {
	return checkpoint.SlotLabel{Format: f.Name, Version: "1", Weights: f.Identity}
}

// stateNames returns the name that each state is saved under. A model counts its states of each name.
func (p *Pool) stateNames() (names []string) {
	counts := map[string]int{}
	for _, s := range p.layout.States {
		name := s.Name
		if p.format.Name == ModelFormat {
			name = fmt.Sprintf("mixer.%d.%s", counts[s.Name], s.Name)
		}
		names = append(names, name)
		counts[s.Name]++
	}
	return names
}

func keysName(cache int) string   { return fmt.Sprintf("softmax.%d.keys", cache) }
func valuesName(cache int) string { return fmt.Sprintf("softmax.%d.values", cache) }

// Save writes a slot as a safetensors file.
func (p *Pool) Save(w io.Writer, slot int) error {
	if err := p.Check(slot); err != nil {
		return err
	}
	saved, tokens := map[string]safetensors.Entry{}, p.Tokens(slot)
	if p.format.Name == ModelFormat {
		length := binary.LittleEndian.AppendUint64(nil, uint64(tokens))
		saved[lengthName] = safetensors.FromBytes(safetensors.I64, []int{1}, length)
	}
	for state, name := range p.stateNames() {
		saved[name] = safetensors.FromTensor(p.states[state].Slice(0, slot, slot+1))
	}

	// A page can hold the tokens of other slots too, so only the slot's own rows are copied out.
	pages := p.past(slot).appendFloats(nil)
	for i, cache := range p.layout.Caches {
		keys := tensor.New[float32](tokens, cache.Heads*cache.KeyWidth)
		values := tensor.New[float32](tokens, cache.Heads*cache.ValueWidth)
		cache.Read(simd.Fastest(), pages, 0, rowsOf(keys.Data(), keys.Dim(1)), rowsOf(values.Data(), values.Dim(1)))
		saved[keysName(i)] = safetensors.FromTensor(keys)
		saved[valuesName(i)] = safetensors.FromTensor(values)
	}
	return checkpoint.WriteSlot(w, p.format.label(), saved)
}

// Restore sets a slot to one that [Pool.Save] wrote, or leaves it as it was.
func (p *Pool) Restore(r io.Reader, slot int) error {
	if err := p.Check(slot); err != nil {
		return err
	}
	staged := p.Fork(pool.None)
	defer staged.Release()
	length := []int64{1} // All that matters of a layer's length is that the slot is not empty.
	err := checkpoint.ReadSlot(r, p.format.label(), func(plan *checkpoint.SlotPlan) {
		if p.format.Name == ModelFormat {
			plan.Int64s(length, lengthName, 1)
		}
		for state, name := range p.stateNames() {
			plan.Float32s(staged.elements(state, 0), name, staged.states[state].Shape()...)
		}
		staged.planCaches(plan)
	})
	if err != nil {
		return err
	}

	past, tokens := staged.past(0), length[0]
	if tokens < 0 || tokens > math.MaxInt {
		return fmt.Errorf("%w: the saved %s is not one whole number from 0 up", operand.ErrShape, lengthName)
	}
	if len(p.layout.Caches) > 0 && past.tokens != int(tokens) {
		return fmt.Errorf("%w: the saved %s is %d, and there are keys for %d tokens",
			operand.ErrShape, lengthName, tokens, past.tokens)
	}
	past.tokens = int(tokens)
	staged.gauge(0)
	p.Resume(slot, staged)
	return nil
}

// planCaches has the saved keys and values read into the first slot. A page is made only when the file
// has shown that it holds the page's tokens.
func (p *Pool) planCaches(plan *checkpoint.SlotPlan) {
	past := p.past(0)
	var pages [][]float32
	pagesFor := func(tokens int) [][]float32 {
		past.extend(max(tokens-past.tokens, 0), p.store)
		for _, page := range past.pages[len(pages):] {
			pages = append(pages, page.floats)
		}
		return pages
	}
	tokens := plan.Rows(keysName(0))
	for i, cache := range p.layout.Caches {
		plan.Bands(keysName(i), tokens, cache.Heads*cache.KeyWidth, func(first int, keys simd.Mat) {
			cache.Write(simd.Fastest(), pagesFor(first+keys.Rows), first, keys, simd.Mat{})
		})
		plan.Bands(valuesName(i), tokens, cache.Heads*cache.ValueWidth, func(first int, values simd.Mat) {
			cache.Write(simd.Fastest(), pagesFor(first+values.Rows), first, simd.Mat{}, values)
		})
	}
}
