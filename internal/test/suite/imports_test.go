package suite

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestImportersLinkLittle(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the go command")
	}
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", "../../../gla", "../../../delta", "../../../dplr").Output()
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"github.com/x448/float16", "golang.org/x/sys"}, strings.Fields(string(out)))
}
