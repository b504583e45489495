package safetensors

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/tensor"
)

func headed(header, data string) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + data
}

func read(data string) (*File, error) { return Read(strings.NewReader(data), int64(len(data))) }

func encode(t testing.TB, f *File) string {
	data, err := io.ReadAll(f.Reader())
	require.NoError(t, err)
	return string(data)
}

func example() *File {
	x, _ := tensor.FromSlice([]float64{1, -2, 0.5, 3, 0, 8}, 2, 3)
	return &File{Metadata: map[string]string{"scale": "1"}, Tensors: map[string]Entry{
		"f64":    FromTensor(x),
		"f32":    FromTensor(tensor.Convert[float32](x)),
		"f16":    FromTensor(tensor.Convert[tensor.Float16](x)),
		"bf16":   FromTensor(tensor.Convert[tensor.BFloat16](x)),
		"view":   FromTensor(x.Permute(1, 0)),
		"empty":  FromTensor(tensor.New[float32](0, 4)),
		"scalar": FromTensor(tensor.New[float32]()),
		"i32":    FromBytes(I32, []int{2}, []byte{1, 0, 0, 0, 255, 255, 255, 255}),
		"fp4":    FromBytes("F4", []int{6}, []byte("abc")),
	}}
}

func TestRoundTrip(t *testing.T) {
	data := encode(t, example())
	f, err := read(data)
	require.NoError(t, err)
	require.Equal(t, example().Metadata, f.Metadata)
	for _, name := range []string{"f64", "f32", "f16", "bf16"} {
		require.Equal(t, Type(strings.ToUpper(name)), f.Tensors[name].Type)
		x, err := Load[float32](f.Tensors[name])
		require.NoError(t, err)
		require.Equal(t, []int{2, 3}, x.Shape())
		require.Equal(t, []float32{1, -2, 0.5, 3, 0, 8}, x.Data())
	}
	view, err := Load[float64](f.Tensors["view"])
	require.NoError(t, err)
	require.Equal(t, []float64{1, 3, -2, 0, 0.5, 8}, view.Data())
	ints, err := LoadInts(f.Tensors["i32"])
	require.NoError(t, err)
	require.Equal(t, []int{1, -1}, ints)

	_, err = Load[float32](f.Tensors["fp4"])
	require.EqualError(t, err, "has type F4, want F64, F32, F16 or BF16")
	_, err = LoadInts(f.Tensors["f32"])
	require.EqualError(t, err, "is F32 [2 3], want a vector of I32 or I64")
	require.Equal(t, data, encode(t, f), "a copy keeps every byte, whatever the types")
}

func TestBytesWritten(t *testing.T) {
	one, _ := tensor.FromSlice([]float32{1})
	f := &File{Tensors: map[string]Entry{"a": FromBytes("U8", []int{1}, []byte{7}), "b": FromTensor(one)}}
	const header = `{"a":{"dtype":"U8","shape":[1],"data_offsets":[4,5]},` +
		`"b":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}       `
	require.Equal(t, headed(header, "\x00\x00\x80\x3f\x07"), encode(t, f))
}

// A shard of a terabyte, of which only the first bytes can be read.
func TestLoadReadsOneTensor(t *testing.T) {
	const header = `{"a":{"dtype":"BF16","shape":[1],"data_offsets":[0,2]},` +
		`"b":{"dtype":"X","shape":[1],"data_offsets":[2,1099511627778]}}`
	start := headed(header, "\x80\x3f")
	f, err := Read(strings.NewReader(start), int64(len(start))+1<<40)
	require.NoError(t, err)
	a, err := Load[float32](f.Tensors["a"])
	require.NoError(t, err)
	require.Equal(t, []float32{1}, a.Data())
}

func TestLengthThatSpellsAMagicNumber(t *testing.T) {
	_, err := read(headed(fmt.Sprintf("%-640s", "{}"), "")) // 640 is 80 02, like a pickle
	require.NoError(t, err)
}

func one(dtype, shape, offsets, data string) string {
	return headed(fmt.Sprintf(`{"x":{"dtype":%q,"shape":[%s],"data_offsets":[%s]}}`, dtype, shape, offsets), data)
}

var unusable = map[string]string{
	"only 0 bytes":                         "",
	"does not start with a header":         "some text that is long enough",
	"not safetensors but a zip":            "PK\x03\x04\x00\x00\x08\x08\x00\x00\x00\x00",
	"not safetensors but a pickle":         "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20",
	"not safetensors but a NumPy":          "\x93NUMPY\x01\x00v\x00{'descr'",
	"not safetensors but a Git LFS":        "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
	"past the 100 MB":                      "\x01\xe1\xf5\x05\x00\x00\x00\x00{}",
	"header has 9 bytes, and only 2":       "\x09\x00\x00\x00\x00\x00\x00\x00{}",
	"header is not JSON":                   headed(`{"x":`, ""),
	"metadata is not a map of strings":     headed(`{"__metadata__":{"scale":1}}`, ""),
	"two rising data_offsets":              one("U8", "1", "1,0", "a"),
	"impossible shape [-1 -1]":             one("U8", "-1,-1", "0,1", "a"),
	"impossible shape [0 2000000000 ":      one("F32", "0,2000000000,2000000000", "0,0", ""),
	"has 3 bytes, which do not make F32":   one("F32", "1", "0,3", "abc"),
	"starts at byte 1 of the data, want 0": one("U8", "1", "1,2", "ab"),
	"ends at byte 2 of the data":           one("U8", "2", "0,2", "a"),
	"1 bytes follow":                       one("U8", "1", "0,1", "ab"),
}

func TestUnusableFiles(t *testing.T) {
	for message, data := range unusable {
		_, err := read(data)
		require.ErrorContains(t, err, message)
	}
}

// FuzzRead holds that a file is refused, or else loads and copies whole.
func FuzzRead(f *testing.F) {
	f.Add([]byte(encode(f, example())))
	for _, data := range unusable {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Read(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		for _, e := range file.Tensors {
			if x, err := Load[float64](e); err == nil {
				require.Equal(t, e.data.Size(), int64(len(x.Data())*sizes[e.Type]))
			} else if ints, err := LoadInts(e); err == nil {
				require.Len(t, ints, e.Shape[0])
			}
		}
		first := encode(t, file)
		copied, err := read(first)
		require.NoError(t, err)
		require.Len(t, copied.Tensors, len(file.Tensors))
		require.Equal(t, first, encode(t, copied))
	})
}
