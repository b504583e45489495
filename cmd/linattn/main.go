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
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/term"

	"github.com/linattn/linattn/cmd/linattn/internal/dump"
	"github.com/linattn/linattn/internal/check/rules"
	"github.com/linattn/linattn/internal/rule"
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

// errWrong means that a report has been printed, and has a wrong result in it.
var errWrong = errors.New("wrong result")

// A console is where a command reads and writes.
type console struct {
	out, err    io.Writer
	interactive bool // err is a terminal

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
		return 2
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
		build, _ := debug.ReadBuildInfo()
		fmt.Fprintf(c.out, "linattn %s, %s kernels, %s %s/%s\n", build.Main.Version, tensor.InstructionSet(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	case "help", "-h", "-help", "--help":
		fmt.Fprint(c.out, usage)
	default:
		err = fmt.Errorf("unknown command %q, want generate, run, check or version", args[0])
	}
	switch {
	case errors.Is(err, errInterrupted):
		return statusInterrupted
	case err == nil || errors.Is(err, flag.ErrHelp):
		return 0
	case errors.Is(err, errWrong):
		return 1
	}
	fmt.Fprintln(c.err, "linattn:", err)
	return 2
}

// parse takes flags before and after the file names, and returns those.
func (c console) parse(flags *flag.FlagSet, help string, args []string) (files []string, err error) {
	flags.SetOutput(io.Discard)
	for err = flags.Parse(args); err == nil && flags.NArg() > 0; err = flags.Parse(flags.Args()[1:]) {
		files = append(files, flags.Arg(0))
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprint(c.out, help, "\nFlags:\n")
		flags.SetOutput(c.out)
		flags.PrintDefaults()
	}
	return files, err
}

// fileFlags say how to read a file.
type fileFlags struct {
	dump.Options
	strict bool
}

func (f *fileFlags) define(flags *flag.FlagSet, ruleHelp string) {
	flags.Float64Var(&f.Scale, "scale", 0, "the factor on the file's output (default: the file's own, or 1/√K)")
	flags.Float64Var(&f.NormEpsilon, "norm-eps", 0, "divide the file's q and k by √(Σx² + `E`) first")
	flags.BoolVar(&f.HeadFirst, "head-first", false, "the file's tensors are [B,H,T,·]")
	flags.BoolVar(&f.ValueFirst, "v-first", false, "the file's states are [N,H,V,K]")
	flags.BoolVar(&f.strict, "strict", false, "refuse a file that has a name which is not used")
	flags.Func("rule", ruleHelp, func(name string) error {
		i := slices.IndexFunc(rules.All, func(r *rule.Rule) bool { return r.String() == name })
		if i < 0 {
			return fmt.Errorf("want one of %v", rules.All)
		}
		f.Rule = rules.All[i]
		return nil
	})
}

func (f *fileFlags) check() error {
	if !(0 <= f.NormEpsilon && f.NormEpsilon <= math.MaxFloat64) {
		return fmt.Errorf("-norm-eps is %v, want a positive finite number", f.NormEpsilon)
	}
	return nil
}

func (f *fileFlags) checkUnused(p *dump.Problem) error {
	if f.strict && len(p.Unused) > 0 {
		return fmt.Errorf("-strict is set, and these names are not used: %q", p.Unused)
	}
	return nil
}
