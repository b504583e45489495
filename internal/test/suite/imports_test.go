package suite

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A program that imports an operator should not get the dependencies of the checker or the tests.
func TestImportersLinkLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	const otherModules = "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}"
	args := []string{"list", "-deps", "-f", otherModules}
	for _, public := range publicFunctions {
		args = append(args, filepath.Join("../../..", public.dir))
	}
	out, err := exec.Command("go", args...).Output()
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"github.com/x448/float16", "golang.org/x/sys"}, strings.Fields(string(out)))
}
