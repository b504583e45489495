package tensor_test

import (
	"fmt"
	"log"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/linattn/linattn/tensor"
)

// A slice of any type that is a uint16 underneath can be wrapped with no copy.
func ExampleFromSlice_otherLibrary() {
	type otherBFloat16 uint16
	theirs := []otherBFloat16{0x3f80, 0x4000}

	ours := unsafe.Slice((*tensor.BFloat16)(unsafe.SliceData(theirs)), len(theirs))
	t, err := tensor.FromSlice(ours, 2)
	if err != nil {
		log.Fatal(err)
	}
	t.Set(tensor.NewBFloat16(-1), 0)
	fmt.Printf("%v %#x\n", t, theirs)
	// Output: [2]: [-1 2] [0xbf80 0x4000]
}

// Matrices pass to and from gonum with no copy, strided ones too. For float32,
// blas32.General has the same fields.
func ExampleTensor_Raw_gonum() {
	m := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	t, err := tensor.FromSlice(m.RawMatrix().Data, 2, 3)
	if err != nil {
		log.Fatal(err)
	}

	right := t.Slice(1, 1, 3)
	var view mat.Dense
	view.SetRawMatrix(blas64.General{
		Rows:   right.Dim(0),
		Cols:   right.Dim(1),
		Stride: right.Stride(0),
		Data:   right.Raw(),
	})
	view.Scale(10, &view)
	fmt.Println(t, m.At(1, 2))
	// Output: [2 3]: [[1 20 30] [4 50 60]] 60
}
