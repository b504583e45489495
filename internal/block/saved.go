package block

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/linattn/linattn/internal/attention"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/operand"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/tensor"
)

// A SavedSlot is the tensors of a slot by name. Those names and shapes are a stored format, which
// docs/layers.md and docs/models.md describe.
type SavedSlot map[string]safetensors.Entry

// load returns the elements of a tensor that must have some shape.
func (saved SavedSlot) load(name string, shape ...int) ([]float32, error) {
	entry := saved[name]
	if entry.Type != safetensors.F32 || !slices.Equal(entry.Shape, shape) {
		return nil, fmt.Errorf("%w: the saved %s is %.20s %v, want F32 %v",
			operand.ErrShape, name, entry.Type.Printable(), entry.Shape, shape)
	}
	t, err := safetensors.Load[float32](entry)
	if err != nil {
		return nil, fmt.Errorf("the saved %s %w", name, err)
	}
	return t.Data(), nil
}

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

// Import sets a slot from the tensors of [States.Export], or leaves it as it was.
func (s *States) Import(slot int, saved SavedSlot) error {
	staged := NewStates(s.shape, 1)
	if err := staged.importUnder("", saved); err != nil {
		return err
	}
	s.copySlot(slot, staged, 0)
	return nil
}

// importUnder sets the first slot from the tensors under a prefix.
func (s *States) importUnder(prefix string, saved SavedSlot) error {
	for _, part := range s.parts(0) {
		values, err := saved.load(prefix+part.name, part.Shape()...)
		if err != nil {
			return err
		}
		copy(part.Data(), values)
	}
	return nil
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

// length returns how many tokens a whole model's slot had seen.
func (saved SavedSlot) length() (int, error) {
	length, err := safetensors.LoadInts(saved[lengthName])
	if err != nil || len(length) != 1 || length[0] < 0 {
		return 0, fmt.Errorf("%w: the saved %s is not one whole number from 0 up", operand.ErrShape, lengthName)
	}
	return length[0], nil
}

// Import sets a slot from the tensors of [Slots.Export], or leaves it as it was.
func (s *Slots) Import(slot int, saved SavedSlot) error {
	tokens, err := saved.length()
	if err != nil {
		return err
	}
	staged := s.model.NewSlots(1)
	for i, mixer := range staged.mixers {
		if err := mixer.importUnder(mixerPrefix(i), saved); err != nil {
			return err
		}
	}
	past := staged.cache.past(0)
	for i, layout := range s.cache.layouts {
		width := cachedWidth(layout)
		keys, err := saved.load(softmaxPrefix(i)+"keys", tokens, width)
		if err != nil {
			return err
		}
		values, err := saved.load(softmaxPrefix(i)+"values", tokens, width)
		if err != nil {
			return err
		}
		// The pages are made only now that the file has shown that it holds so many tokens.
		past.extend(tokens-past.tokens, pageFloats(s.cache.layouts))
		layout.Write(simd.Fastest(), past.appendFloats(nil), 0, rowsOf(keys, width), rowsOf(values, width))
	}
	past.tokens = tokens
	s.Copy(slot, staged, 0)
	return nil
}
