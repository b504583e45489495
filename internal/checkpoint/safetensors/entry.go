package safetensors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"unsafe"

	"github.com/linattn/linattn/tensor"
)

// A Type is an element type, as the header spells it. A file may have any others
// beside those below: they can be listed and copied, but not loaded.
type Type string

// The types that can be loaded.
const (
	F64  Type = "F64"
	F32  Type = "F32"
	F16  Type = "F16"
	BF16 Type = "BF16"
	I64  Type = "I64"
	I32  Type = "I32"
)

// sizes has the bytes in an element, for each type that has a whole number of them.
var sizes = map[Type]int{
	F64: 8, I64: 8, "U64": 8, "C64": 8,
	F32: 4, I32: 4, "U32": 4,
	F16: 2, BF16: 2, "I16": 2, "U16": 2,
	"I8": 1, "U8": 1, "BOOL": 1,
}

// An Entry is one tensor of a file. Any number of goroutines may load it at once.
type Entry struct {
	Type  Type
	Shape []int
	data  io.SectionReader
}

// Bytes returns a reader of the elements as they are stored, in little-endian order.
func (e Entry) Bytes() *io.SectionReader { return &e.data }

// Load reads a floating-point tensor, and converts it to E if it has another type.
func Load[E tensor.Float](e Entry) (*tensor.Tensor[E], error) {
	switch e.Type {
	case F64:
		return loadAs[E, float64](e)
	case F32:
		return loadAs[E, float32](e)
	case F16:
		return loadAs[E, tensor.Float16](e)
	case BF16:
		return loadAs[E, tensor.BFloat16](e)
	}
	return nil, fmt.Errorf("has type %.20s, want F64, F32, F16 or BF16", e.Type.Printable())
}

func loadAs[E, Stored tensor.Float](e Entry) (*tensor.Tensor[E], error) {
	values, err := elements[Stored](e)
	if err != nil {
		return nil, err
	}
	stored, err := tensor.FromSlice(values, e.Shape...)
	if err != nil {
		return nil, err
	}
	if same, ok := any(stored).(*tensor.Tensor[E]); ok {
		return same, nil
	}
	return tensor.Convert[E](stored), nil
}

// LoadInts reads a vector of integers.
func LoadInts(e Entry) ([]int, error) {
	switch {
	case len(e.Shape) == 1 && e.Type == I64:
		return loadInts[int64](e)
	case len(e.Shape) == 1 && e.Type == I32:
		return loadInts[int32](e)
	}
	return nil, fmt.Errorf("is %.20s %v, want a vector of I32 or I64", e.Type.Printable(), e.Shape)
}

func loadInts[I int32 | int64](e Entry) ([]int, error) {
	values, err := elements[I](e)
	ints := make([]int, len(values))
	for i, v := range values {
		ints[i] = int(v)
		if I(ints[i]) != v {
			return nil, fmt.Errorf("has the element %d, which is too large for this machine", v)
		}
	}
	return ints, err
}

func elements[E any](e Entry) ([]E, error) {
	if e.data.Size() > math.MaxInt {
		return nil, fmt.Errorf("has %d bytes, which is too large for this machine", e.data.Size())
	}
	values := make([]E, int(e.data.Size())/e.Type.Size())
	if err := ReadElements(&e.data, values); err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	return values, nil
}

// ReadElements fills dst with elements that are stored in its own type.
func ReadElements[E any](r io.Reader, dst []E) error {
	data := bytesOf(dst)
	_, err := io.ReadFull(r, data)
	swapIfBigEndian(data, int(unsafe.Sizeof(dst[0])))
	return err
}

// FromTensor returns an entry with the elements of t. It may share their memory.
func FromTensor[E tensor.Float](t *tensor.Tensor[E]) Entry {
	dtype := F32
	switch any(t).(type) {
	case *tensor.Tensor[float64]:
		dtype = F64
	case *tensor.Tensor[tensor.Float16]:
		dtype = F16
	case *tensor.Tensor[tensor.BFloat16]:
		dtype = BF16
	}
	data := bytesOf(t.Contiguous().Data())
	if bigEndian {
		data = slices.Clone(data)
	}
	dtype.SwapIfBigEndian(data)
	return FromBytes(dtype, t.Shape(), data)
}

// FromBytes returns an entry of any type, given its elements in little-endian order.
func FromBytes(dtype Type, shape []int, data []byte) Entry {
	return FromReader(dtype, shape, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// FromReader returns an entry whose elements are read when they are asked for.
func FromReader(dtype Type, shape []int, data *io.SectionReader) Entry {
	return Entry{Type: dtype, Shape: shape, data: *data}
}

func bytesOf[E any](values []E) []byte {
	first := (*byte)(unsafe.Pointer(unsafe.SliceData(values)))
	return unsafe.Slice(first, uintptr(len(values))*unsafe.Sizeof(values[0]))
}

var bigEndian = binary.NativeEndian.Uint16([]byte{0, 1}) == 1

// Size returns the bytes in an element, or 0 if that is unknown or not a whole number.
func (t Type) Size() int { return sizes[t] }

// SwapIfBigEndian turns elements from a file's byte order to this machine's, or back.
func (t Type) SwapIfBigEndian(data []byte) { swapIfBigEndian(data, t.Size()) }

func swapIfBigEndian(data []byte, elementSize int) {
	if bigEndian {
		for element := range slices.Chunk(data, elementSize) {
			slices.Reverse(element)
		}
	}
}

// Printable escapes the type, which comes from a file and may hold anything.
func (t Type) Printable() string {
	quoted := fmt.Sprintf("%+q", string(t))
	return quoted[1 : len(quoted)-1]
}
