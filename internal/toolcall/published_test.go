package toolcall

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/test/tokentest"
)

var templateFiles = flag.String("templates", "", "a pattern that matches files of published chat templates")

// TestPublishedTemplates logs which templates have a form. In each form, it reads back the calls that it forces.
func TestPublishedTemplates(t *testing.T) {
	if *templateFiles == "" {
		t.Skip("no -templates are given")
	}
	paths, err := filepath.Glob(*templateFiles)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		template, err := os.ReadFile(path)
		require.NoError(t, err)
		specials := regexp.MustCompile(`<\|\w+\|>`).FindAllString(string(template), -1)
		specials = slices.DeleteFunc(specials, func(token string) bool { return token == tokentest.End })
		m, err := newModel(t, string(template), slices.Compact(slices.Sorted(slices.Values(specials)))...)
		if err != nil {
			t.Logf("%s: %v", filepath.Base(path), err)
			continue
		}
		t.Logf("%s: %q, %q, %q, %T", filepath.Base(path), m.form.opening, m.form.between, m.form.closing, m.form.body)
		m.checkForcedCalls(t, 3)
	}
}
