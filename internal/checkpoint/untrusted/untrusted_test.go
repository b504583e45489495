package untrusted_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

func FuzzDecodeJSONAgreesWithGo(f *testing.F) {
	for _, seed := range []string{
		`{"a": [1, -2.5e3, "NaN \" [[ Infinity \\"], "b": null}`, `[NaN, -Infinity]`, `"\`, "]][[", "", "-",
		strings.Repeat("[", 101) + strings.Repeat("]", 101),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, want any
		err := untrusted.DecodeJSON(text, 1000, &got)
		switch {
		case errors.Is(err, untrusted.ErrLimit):
			require.Greater(t, len(text), 100)
		case json.Unmarshal(text, &want) == nil:
			require.NoError(t, err)
			require.Equal(t, want, got)
		case err == nil:
			require.Regexp(t, "NaN|Infinity", string(text))
		}
	})
}

func TestPrintable(t *testing.T) {
	require.NoError(t, untrusted.Printable(nil))
	err := untrusted.Printable(fmt.Errorf("C:\\模型 \"é\" \x1b[2J\r\n\u009b\u202e\xff: %w", fs.ErrNotExist))
	require.EqualError(t, err, `C:\模型 "é" \x1b[2J\r\n\u009b\u202e\xff: file does not exist`)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
