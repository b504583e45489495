package gguf

import (
	"bytes"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/gguftest"
)

// typesFile has random bytes in each quantised type. model/testdata/gguf_fixtures.py writes it.
func typesFile(t testing.TB) []byte {
	content, err := os.ReadFile("testdata/types.gguf")
	require.NoError(t, err)
	return content
}

func read(content []byte) (*File, error) { return Read(bytes.NewReader(content), int64(len(content))) }

func TestEachTypeHasTheWeightsThatLlamaCppGivesIt(t *testing.T) {
	f, err := read(typesFile(t))
	require.NoError(t, err)
	for _, storedAs := range types {
		if !storedAs.IsQuantised() {
			continue
		}
		require.Same(t, storedAs, f.tensors[storedAs.Name].Type)
		got, err := f.tensors[storedAs.Name].floats()
		require.NoError(t, err)
		want, err := f.tensors[storedAs.Name+".want"].floats()
		require.NoError(t, err)
		require.Len(t, want, 512)
		require.Equal(t, want, got, storedAs.Name)
	}
}

func TestAFileThatIsCutShortIsRefused(t *testing.T) {
	content := typesFile(t)
	for _, length := range []int{5, 20, 30, 100, 700, 2000, len(content) - 1} {
		_, err := read(content[:length])
		require.ErrorContains(t, err, "cut short", length)
	}
}

func TestDamageIsRefused(t *testing.T) {
	content := typesFile(t)
	key := bytes.Index(content, []byte("general.architecture"))
	value := key + len("general.architecture")
	record := bytes.Index(content, []byte("Q4_1")) + len("Q4_1") // Its axes, type and offset follow.
	huge := strings.Repeat("\xff", 8)
	for want, edit := range map[string]struct {
		at    int
		bytes string
	}{
		"nor a GGUF file":                    {0, "GGML"},
		"Git LFS pointer":                    {0, "version https://git-lfs.github.com/spec/v1"},
		"version 4 of GGUF":                  {4, "\x04"},
		"big-endian":                         {4, "\x00\x00\x00\x03"},
		"tensors, past the limit":            {8, huge},
		"keys, past the limit":               {16, huge},
		"bytes in a string, past the limit":  {key - 8, huge},
		"of kind 13":                         {value, "\x0d"},
		"elements in a list, past the limit": {value, "\x09\x00\x00\x00\x08\x00\x00\x00" + huge},
		`the tensor "Q4_0" twice`:            {record - 1, "0"},
		"has 5 axes":                         {record, "\x05"},
		"an axis of length 0":                {record + 4, "\x00\x00"},
		"an axis of length 1844":             {record + 4, huge},
		"needs a multiple of 32":             {record + 4, "\x10\x00"},
		"overlaps another":                   {record + 24, "\x00\x00"},
		`lacks some of the tensor "Q4_1"`:    {record + 24, "\xe0" + huge[1:]},
	} {
		damaged := slices.Clone(content)
		copy(damaged[edit.at:], edit.bytes)
		_, err := read(damaged)
		require.ErrorContains(t, err, want)
	}
	_, err := read(gguftest.WithKeys(content, gguftest.Keys{"general.alignment": 0}))
	require.ErrorContains(t, err, "general.alignment is 0, want a power of two")
}

func TestKeys(t *testing.T) {
	f, err := read(gguftest.WithKeys(typesFile(t), gguftest.Keys{
		"a.epsilon": float32(1e-6), "a.sparse": []float32{0, 3, 3}, "a.uneven": []float32{2, 3},
		"a.negative": -1, "a.nan": float32(math.NaN()), "a.text": "x",
	}))
	require.NoError(t, err)
	keys := f.Keys("a.")
	require.Equal(t, 1e-6, keys.Float("epsilon", 0))
	require.Equal(t, 3, keys.Int("sparse", 0))
	keys.Ignore("n")
	require.Equal(t, []string{"text", "uneven"}, keys.Unread())
	require.NoError(t, keys.Err())

	for key, want := range map[string]string{
		"uneven": "the same for every layer", "negative": "a whole number", "nan": "a finite number",
		"text": "a.text is x, want a number", "absent": "a.absent is missing",
	} {
		keys := f.Keys("a.")
		keys.Size(key, 0)
		require.ErrorContains(t, keys.Err(), want)
	}
}

func TestTransposedRowsCanBeReadFromAnyByte(t *testing.T) {
	const stored, want = "....aaAAbbBBccCCddDDeeEEffFF", "....aaAAddDDbbBBeeEEccCCffFF"
	data := io.NewSectionReader(strings.NewReader(stored), 0, int64(len(stored)))
	tensor := Tensor{Type: TypeNamed("F16"), Shape: []int{len(stored) / 2}, data: data}
	transposed := tensor.Transpose(Grid{First: 2, Outer: 2, Inner: 3, Height: 2})
	for start := range len(want) {
		for end := start + 1; end <= len(want); end++ {
			got := make([]byte, end-start)
			_, err := transposed.data.ReadAt(got, int64(start))
			require.NoError(t, err)
			require.Equal(t, want[start:end], string(got))
		}
	}
	require.ErrorContains(t, tensor.Transpose(Grid{Outer: 2, Inner: 3, Height: 2}).err, "does not fit")
}

func FuzzRead(f *testing.F) {
	content := typesFile(f)
	f.Add(content[:1500])
	f.Add(gguftest.WithKeys(content, gguftest.Keys{"a": []string{"b"}, "c": []float32{1}, "d": true})[:1700])
	f.Fuzz(func(t *testing.T, header []byte) {
		whole := slices.Concat(header, make([]byte, len(content)))
		file, err := read(whole)
		if err != nil {
			return
		}
		var stored int64
		for _, tensor := range file.tensors {
			stored += tensor.data.Size()
			if tensor.Type.isSupported() {
				weights, err := tensor.floats()
				require.NoError(t, err)
				require.EqualValues(t, tensor.Elements(), len(weights))
			}
		}
		require.Less(t, stored, int64(len(whole)))
	})
}
