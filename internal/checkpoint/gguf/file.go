// Package gguf reads llama.cpp's files: a header of metadata and of tensors' places, and then the tensors' bytes.
//
// [Read] checks a header, and [Keys] reads its metadata. [Translate] turns a file back into what it was converted
// from, which is a config and tensors as transformers has them. Each family [Register]s how, so this package
// names none. Quantised tensors stay as they are stored, until [Type.Unpack] turns them into codes without loss.
package gguf

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"math/bits"
	"slices"
)

// These limits are well above what the largest published models need.
const (
	maxHeaderBytes = 100 << 20
	maxKeys        = 10_000
	maxElements    = 4_000_000 // of all the lists in a header
	maxTensors     = 100_000
	maxNameBytes   = 1<<16 - 1
	maxAxes        = 4
)

// A File is the header of a model. Its tensors read their elements when they are asked for them.
type File struct {
	// Each value is a string, a float64, or a list of either. False and true are 0 and 1.
	metadata map[string]any
	tensors  map[string]Tensor

	headerBytes int64
}

// Read reads and checks the header of a file of size bytes. The reader must stay open while the tensors are in use.
func Read(r io.ReaderAt, size int64) (*File, error) {
	d := newDecoder(r, size)
	if err := d.signature(); err != nil {
		return nil, err
	}
	tensors := d.count("tensors", maxTensors)
	keys := d.count("keys", maxKeys)

	f := &File{metadata: map[string]any{}, tensors: map[string]Tensor{}}
	for i := 0; i < keys && d.err == nil; i++ {
		key := d.text(maxNameBytes)
		if _, repeats := f.metadata[key]; repeats {
			d.fail("it has the key %.100q twice", key)
		}
		f.metadata[key] = d.value()
	}
	var records []record
	for i := 0; i < tensors && d.err == nil; i++ {
		records = append(records, d.record())
	}
	if d.err != nil {
		return nil, d.err
	}
	f.headerBytes = d.offset
	if err := f.place(records, io.NewSectionReader(r, 0, size)); err != nil {
		return nil, err
	}
	return f, nil
}

// A record is what a header says about a tensor.
type record struct {
	Tensor
	offset uint64 // from the start of the data
}

func (d *decoder) record() record {
	name := d.text(maxNameBytes)
	axes := d.uint32()
	if axes > maxAxes {
		d.fail("the tensor %.100q has %d axes, want at most %d", name, axes, maxAxes)
		return record{}
	}
	const mostWeights = 1 << 40
	var shape []int
	weights := 1.0
	for range axes {
		length := d.uint64()
		weights *= float64(length)
		if length == 0 || length > math.MaxInt32 || weights > mostWeights {
			d.fail("the tensor %.100q has an axis of length %d", name, length)
		}
		shape = append(shape, int(length))
	}
	if axes == 0 {
		shape = []int{1}
	}
	slices.Reverse(shape) // The file lists the columns first.
	storedAs := typeNumbered(d.uint32())
	return record{Tensor: Tensor{Type: storedAs, Shape: shape, name: name}, offset: d.uint64()}
}

// place finds each tensor's bytes. No two may share any, so a model is never larger than its file.
func (f *File) place(records []record, whole *io.SectionReader) error {
	const alignmentKey = "general.alignment"
	keys := f.Keys("")
	alignment := uint64(keys.Int(alignmentKey, 32))
	if bits.OnesCount64(alignment) != 1 {
		keys.Refuse(alignmentKey, "want a power of two")
	}
	if err := keys.Err(); err != nil {
		return err
	}
	start := (uint64(f.headerBytes) + alignment - 1) / alignment * alignment
	room := max(uint64(whole.Size()), start) - start

	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.offset, b.offset) })
	var end uint64
	for _, r := range records {
		if _, repeats := f.tensors[r.name]; repeats {
			return damaged("it has the tensor %.100q twice", r.name)
		}
		if r.Type.isSupported() && r.cols()%r.Type.weights != 0 {
			return damaged("the tensor %.100q has rows of %d weights, and %s needs a multiple of %d",
				r.name, r.cols(), r.Type.Name, r.Type.weights)
		}
		size := uint64(r.Type.Bytes(r.Elements()))
		if r.offset < end || r.offset%alignment != 0 {
			return damaged("the tensor %.100q overlaps another, or is not aligned", r.name)
		}
		if r.offset > room || size > room-r.offset {
			return fmt.Errorf("the file is cut short, and lacks some of the tensor %.100q; download it again", r.name)
		}
		end = r.offset + size
		r.data = io.NewSectionReader(whole, int64(start+r.offset), int64(size))
		f.tensors[r.name] = r.Tensor
	}
	return nil
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the file is damaged: "+format, args...)
}

// IsQuantised reports whether any tensor is.
func (f *File) IsQuantised() bool {
	for _, t := range f.tensors {
		if t.Type.IsQuantised() {
			return true
		}
	}
	return false
}
