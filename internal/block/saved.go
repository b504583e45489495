package block

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A SavedSlot is the tensors of a slot by name. Those names and shapes are a stored format, which
// docs/layers.md and docs/models.md describe.
type SavedSlot map[string]safetensors.Entry

// Export returns the tensors of a slot, which share its memory.
func (s *States) Export(slot int) SavedSlot {
	saved := SavedSlot{}
	s.exportUnder("", saved, slot)
	return saved
}

func (s *States) exportUnder(prefix string, saved SavedSlot, slot int) {
	for _, part := range s.parts(slot) {
		saved[prefix+part.name] = safetensors.FromTensor(part.Tensor)
	}
}

// Restore sets a slot from the saved tensors of [States.Export], or leaves it as it was.
func (s *States) Restore(r io.Reader, label checkpoint.SlotLabel, slot int) error {
	staged := NewStates(s.shape, 1)
	if err := checkpoint.ReadSlot(r, label, func(p *checkpoint.SlotPlan) { staged.planUnder("", p) }); err != nil {
		return err
	}
	s.copySlot(slot, staged, 0)
	return nil
}

// planUnder has the tensors under a prefix read into the first slot.
func (s *States) planUnder(prefix string, p *checkpoint.SlotPlan) {
	for _, part := range s.parts(0) {
		p.Float32s(part.Data(), prefix+part.name, part.Shape()...)
	}
}

// These name the tensors of a whole model's slot.
const lengthName = "length"

func mixerPrefix(i int) string   { return fmt.Sprintf("mixer.%d.", i) }
func softmaxPrefix(i int) string { return fmt.Sprintf("softmax.%d.", i) }

// cachedWidth returns the width of one token's keys in a layer, which is also that of its values.
func cachedWidth(l attention.Layout) int { return l.Heads * l.KeyWidth }

// Export returns the tensors of a slot. Those of the mixers share its memory.
func (s *Slots) Export(slot int) SavedSlot {
	tokens := s.Tokens(slot)
	length := binary.LittleEndian.AppendUint64(nil, uint64(tokens))
	saved := SavedSlot{lengthName: safetensors.FromBytes(safetensors.I64, []int{1}, length)}
	for i, mixer := range s.mixers {
		mixer.exportUnder(mixerPrefix(i), saved, slot)
	}

	// A page can hold the tokens of other slots too, so only the slot's own rows are copied out.
	pages := s.cache.past(slot).appendFloats(nil)
	for i, layout := range s.cache.layouts {
		width := cachedWidth(layout)
		keys, values := tensor.New[float32](tokens, width), tensor.New[float32](tokens, width)
		layout.Read(simd.Fastest(), pages, 0, rowsOf(keys.Data(), width), rowsOf(values.Data(), width))
		saved[softmaxPrefix(i)+"keys"] = safetensors.FromTensor(keys)
		saved[softmaxPrefix(i)+"values"] = safetensors.FromTensor(values)
	}
	return saved
}

func rowsOf(data []float32, width int) simd.Mat {
	return simd.MatOf(data, len(data)/width, width, width)
}

// Restore sets a slot from the saved tensors of [Slots.Export], or leaves it as it was.
func (s *Slots) Restore(r io.Reader, label checkpoint.SlotLabel, slot int) error {
	staged := s.model.NewSlots(1)
	var length [1]int64
	err := checkpoint.ReadSlot(r, label, func(p *checkpoint.SlotPlan) {
		p.Int64s(length[:], lengthName, 1)
		for i, mixer := range staged.mixers {
			mixer.planUnder(mixerPrefix(i), p)
		}
		staged.cache.plan(p)
	})
	if err != nil {
		return err
	}

	past, tokens := staged.cache.past(0), length[0]
	if tokens < 0 || tokens > math.MaxInt {
		return fmt.Errorf("%w: the saved %s is not one whole number from 0 up", operand.ErrShape, lengthName)
	}
	if len(s.cache.layouts) > 0 && past.tokens != int(tokens) {
		return fmt.Errorf("%w: the saved %s is %d, and there are keys for %d tokens",
			operand.ErrShape, lengthName, tokens, past.tokens)
	}
	past.tokens = int(tokens)
	s.Copy(slot, staged, 0)
	return nil
}

// plan has the saved keys and values read into the first slot. A page is made only when the file has
// shown that it holds the page's tokens.
func (c *cache) plan(p *checkpoint.SlotPlan) {
	past := c.past(0)
	var pages [][]float32
	pagesFor := func(tokens int) [][]float32 {
		past.extend(max(tokens-past.tokens, 0), pageFloats(c.layouts))
		for _, page := range past.pages[len(pages):] {
			pages = append(pages, page.floats)
		}
		return pages
	}
	tokens := p.Rows(softmaxPrefix(0) + "keys")
	for i, layout := range c.layouts {
		p.Bands(softmaxPrefix(i)+"keys", tokens, cachedWidth(layout), func(first int, keys simd.Mat) {
			layout.Write(simd.Fastest(), pagesFor(first+keys.Rows), first, keys, simd.Mat{})
		})
		p.Bands(softmaxPrefix(i)+"values", tokens, cachedWidth(layout), func(first int, values simd.Mat) {
			layout.Write(simd.Fastest(), pagesFor(first+values.Rows), first, simd.Mat{}, values)
		})
	}
}
