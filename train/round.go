package train

import (
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// A half is a 16-bit float. Its bits are a sign and a magnitude, so adding 1 gives the next number away from 0.
type half interface {
	tensor.BFloat16 | tensor.Float16
	Float32() float32
}

// rounded returns a parameter in a 16-bit type that has some largest number.
//
// Fine-tuning moves many weights by less than half of the gap between two such numbers, so rounding to the nearest
// would put them back where they began. Instead each goes to one of its two neighbours at random, with the odds that
// make it right on average. A product sums many weights, and so keeps the update. The draws depend only on the name.
func rounded[E half](p *parameter, largest float64) (safetensors.Entry, error) {
	draws := rand.New(rand.NewPCG(uint64(crc32.ChecksumIEEE([]byte(p.Name))), 0))
	result := tensor.Convert[E](p.Value)
	halves := result.Data()
	for i, value := range p.weight.Value {
		size := math.Abs(float64(value))
		if size > largest {
			return safetensors.Entry{}, fmt.Errorf("%s has a weight beyond ±%g, which its 16-bit type cannot hold; "+
				"save the model in float32", p.Name, largest)
		}
		if magnitude(halves[i]) > size {
			halves[i]--
		}
		below, above := magnitude(halves[i]), magnitude(halves[i]+1)
		if draws.Float64() < (size-below)/(above-below) {
			halves[i]++
		}
	}
	return safetensors.FromTensor(result), nil
}

func magnitude[E half](x E) float64 { return math.Abs(float64(x.Float32())) }
