package train

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// Rounding to the nearest would erase these changes, which are at most an eighth of the gap between two weights.
func TestRoundingKeepsASmallUpdateOnAverage(t *testing.T) {
	const head, change = "lm_head.weight", 0x1p-14
	for _, dataType := range []string{"bfloat16", "float16"} {
		m := resized(t, `"vocab_size": 10000, "dtype": "`+dataType+`"`, Options{})
		weights := find(t, m, head).Value.Data()
		for _, start := range []float32{0.5, -0.5} {
			for i := range weights {
				weights[i] = start + change
			}
			dir := t.TempDir()
			require.NoError(t, m.SaveRounded(dir))
			var sum float64
			for _, weight := range readFixture(t, dir+"/model.safetensors").floats(t, head) {
				sum += float64(weight - start)
			}
			require.InEpsilon(t, change, sum/float64(len(weights)), 0.1, "%s from %v", dataType, start)
		}
	}
}
