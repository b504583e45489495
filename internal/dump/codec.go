package dump

import (
	"encoding/binary"
	"fmt"

	"github.com/nlpodyssey/safetensors"

	"github.com/linattn/linattn/tensor"
)

type codec struct {
	decode func(data []byte, shape []int) (*tensor.Tensor[float64], error)
	encode func(*tensor.Tensor[float64]) ([]byte, error)
}

var codecs = map[safetensors.DType]codec{
	safetensors.F64:  codecFor[float64](),
	safetensors.F32:  codecFor[float32](),
	safetensors.F16:  codecFor[tensor.Float16](),
	safetensors.BF16: codecFor[tensor.BFloat16](),
}

func codecFor[E tensor.Float]() codec {
	return codec{
		func(data []byte, shape []int) (*tensor.Tensor[float64], error) {
			t := tensor.New[E](shape...)
			_, err := binary.Decode(data, binary.LittleEndian, t.Data())
			return tensor.Convert[float64](t), err
		},
		func(t *tensor.Tensor[float64]) ([]byte, error) {
			return binary.Append(nil, binary.LittleEndian, tensor.Convert[E](t).Data())
		},
	}
}

func decodeFloats(view safetensors.TensorView) (*tensor.Tensor[float64], error) {
	c, ok := codecs[view.DType()]
	if !ok {
		return nil, fmt.Errorf("has type %v, want F64, F32, F16 or BF16", view.DType())
	}
	// Only in an empty tensor can a dimension be larger than the file.
	if len(view.Data()) == 0 {
		return nil, fmt.Errorf("has shape %v, want at least one element", view.Shape())
	}
	return c.decode(view.Data(), converted[int](view.Shape()))
}

func encodeFloats(dtype safetensors.DType, t *tensor.Tensor[float64]) (safetensors.TensorView, error) {
	data, err := codecs[dtype].encode(t)
	if err != nil {
		return safetensors.TensorView{}, err
	}
	return safetensors.NewTensorView(dtype, converted[uint64](t.Shape()), data)
}

func decodeOffsets(view safetensors.TensorView) ([]int, error) {
	decode := map[safetensors.DType]func(safetensors.TensorView) ([]int, error){
		safetensors.I32: decodeInts[int32], safetensors.I64: decodeInts[int64],
	}[view.DType()]
	if decode == nil || len(view.Shape()) != 1 {
		return nil, fmt.Errorf("is %v %v, want a vector of I32 or I64", view.DType(), view.Shape())
	}
	return decode(view)
}

func decodeInts[I int32 | int64](view safetensors.TensorView) ([]int, error) {
	values := make([]I, view.Shape()[0])
	_, err := binary.Decode(view.Data(), binary.LittleEndian, values)
	return converted[int](values), err
}

func converted[To, From int | int32 | int64 | uint64](values []From) []To {
	result := make([]To, len(values))
	for i, v := range values {
		result[i] = To(v)
	}
	return result
}
