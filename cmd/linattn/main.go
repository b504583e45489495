// Linattn runs language models and linear attention, and checks other kernels'
// results against a float64 oracle.
//
// Usage:
//
//	linattn generate DIR [PROMPT]        answer a prompt with a language model
//	linattn run [flags]                  time and check a generated layer
//	linattn run FILE -o OUT [flags]      compute the results for a file's inputs
//	linattn check FILE [flags]           say whether a file's results are right
//	linattn version
//
// Files are safetensors; docs/checking.md lists the names in them. Each command
// explains its flags under -h.
//
// The exit status is 0 for right, 1 for wrong, and 2 for a file or flag that
// cannot be used. It is 130 after Ctrl-C has stopped an answer.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"

	"golang.org/x/term"

	"github.com/linattn/linattn/tensor"
)

const usage = `linattn runs language models and linear attention, and checks other kernels against float64.

Examples:
  linattn generate DIR "Why is the sky blue?"     answer with the model in a transformers folder
  linattn run                                     time and check a Lightning layer
  linattn run -gate key -tokens 4096 -chunks 16   the same for GLA
  linattn run in.safetensors -o out.safetensors   compute the results for a file's inputs
  linattn check dump.safetensors                  say whether a kernel's results are right
  linattn check dump.safetensors -chunk 64 -json  the same for CI
  linattn version                                 show the version and the instruction set

"linattn COMMAND -h" lists the flags of a command.
Exit status: 0 right, 1 wrong, 2 a file or flag that cannot be used.
`

// These are the exit statuses.
const (
	statusRight    = 0
	statusWrong    = 1
	statusUnusable = 2
)

// errWrong means that a report has been printed, and has a wrong result in it.
var errWrong = errors.New("wrong result")

// A console is where a command reads and writes.
type console struct {
	out, err    io.Writer
	interactive bool // says that err is a terminal

	in     io.Reader
	typing bool // says that in is a terminal
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func main() {
	// A file's tensors are most of the heap and have no pointers, so collecting often
	// is cheap, and keeps the memory near their size.
	debug.SetGCPercent(25)
	c := console{
		out:         os.Stdout,
		err:         os.Stderr,
		interactive: isTerminal(os.Stderr),
		in:          os.Stdin,
		typing:      isTerminal(os.Stdin),
	}
	os.Exit(c.execute(os.Args[1:]))
}

// execute runs a command line and returns its exit status.
func (c console) execute(args []string) int {
	if len(args) == 0 {
		fmt.Fprint(c.err, usage)
		return statusUnusable
	}
	var err error
	switch args[0] {
	case "generate":
		err = c.generate(args[1:])
	case "run":
		err = c.run(args[1:])
	case "check":
		err = c.check(args[1:])
	case "version":
		c.version()
	case "help", "-h", "-help", "--help":
		fmt.Fprint(c.out, usage)
	default:
		err = fmt.Errorf("unknown command %q, want generate, run, check or version", args[0])
	}
	switch {
	case errors.Is(err, errInterrupted):
		return statusInterrupted
	case err == nil || errors.Is(err, flag.ErrHelp):
		return statusRight
	case errors.Is(err, errWrong):
		return statusWrong
	}
	fmt.Fprintln(c.err, "linattn:", err)
	return statusUnusable
}

func (c console) version() {
	build, _ := debug.ReadBuildInfo() // every binary that is built from a module has this
	fmt.Fprintf(c.out, "linattn %s, %s kernels, %s %s/%s\n",
		build.Main.Version, tensor.InstructionSet(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
