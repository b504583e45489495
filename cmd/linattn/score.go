package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"unicode/utf8"

	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/tokenizer"
)

const scoreHelp = `Usage: linattn score MODEL FILE [flags]

Score gives the perplexity of the text in a file. MODEL is a transformers folder, a GGUF file, or
a hub id. It runs in float32, or in int8 if it is quantised. With -precision it also runs in float32,
and gives the mean KL divergence from that, and how often the two have the same first choice.

Examples:
  linattn score HuggingFaceTB/SmolLM2-135M-Instruct book.txt
  linattn score HuggingFaceTB/SmolLM2-135M-Instruct book.txt -precision int8 -tokens 2048 -piece 512
`

const defaultPiece = 2048

type scoreFlags struct {
	precision     string
	adapter       string
	tokens, piece int
	workers       int
}

// A scoreReport is what the score command prints, and is its JSON too.
type scoreReport struct {
	Precision  string   `json:"precision"`
	Tokens     int      `json:"tokens"`
	Piece      int      `json:"piece"`
	Loss       float64  `json:"loss"`
	Perplexity *float64 `json:"perplexity"` // nil if it is too large for a float64

	*comparison // nil without -precision
}

// A comparison says how far a precision is from float32.
type comparison struct {
	Float32Perplexity *float64 `json:"float32_perplexity"`
	KL                float64  `json:"kl"`
	Agreement         float64  `json:"agreement"`
}

func (c console) score(args []string) error {
	var f scoreFlags
	flags := flag.NewFlagSet("score", flag.ContinueOnError)
	flags.StringVar(&f.precision, "precision", "",
		"multiply in this `type`, such as bfloat16 or int8, and compare it with float32")
	defineAdapter(flags, &f.adapter)
	flags.IntVar(&f.tokens, "tokens", 0, "score only the first `N` tokens (default all)")
	flags.IntVar(&f.piece, "piece", 0, fmt.Sprintf(
		"start from an empty state every `N` tokens (default %d, or the model's positions if fewer)", defaultPiece))
	flags.IntVar(&f.workers, "workers", 0, "the most goroutines to run on (default all cores)")
	asJSON := flags.Bool("json", false, "print the report as JSON")
	args, err := c.parse(flags, scoreHelp, args)
	if err != nil {
		return err
	}
	if len(args) != 2 {
		return errors.New("score takes a model and a file of text")
	}

	report, err := c.scoreFile(args[0], args[1], f)
	if err != nil {
		return err
	}
	if *asJSON {
		return printJSON(c.out, report)
	}
	_, err = fmt.Fprint(c.out, report)
	return err
}

func (f scoreFlags) check() error {
	switch {
	case f.tokens < 0 || f.tokens == 1:
		return fmt.Errorf("-tokens is %d, want at least 2", f.tokens)
	case f.piece < 0 || f.piece == 1:
		return fmt.Errorf("-piece is %d, want at least 2", f.piece)
	}
	return nil
}

func (c console) scoreFile(name, path string, f scoreFlags) (*scoreReport, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	precision, err := precisionNamed(cmp.Or(f.precision, nn.Float32.String()))
	if err != nil {
		return nil, err
	}
	text, err := readTextFile(path)
	if err != nil {
		return nil, err
	}
	files, err := c.findModelFiles(name, f.adapter)
	if err != nil {
		return nil, err
	}
	watch := checkpoint.NewWatch(files.dir)
	adapterWatch := checkpoint.NewWatch(cmp.Or(files.adapter, files.dir))
	tok, err := tokenizer.Load(files.tokenizer)
	if err != nil {
		return nil, err
	}
	tokens := tok.Encode(text)
	if f.tokens > 0 {
		tokens = tokens[:min(f.tokens, len(tokens))]
	}
	if len(tokens) < 2 {
		return nil, fmt.Errorf("%s has %d tokens, want at least 2", path, len(tokens))
	}

	if f.precision == "" {
		precision, err = defaultPrecision(files.dir)
		if err != nil {
			return nil, err
		}
	}
	m, err := c.loadModel(files, precision, f.workers)
	if err != nil {
		return nil, err
	}
	if err := watch.CheckCompanions(); err != nil {
		return nil, err
	}
	piece := cmp.Or(f.piece, max(2, min(defaultPiece, m.Positions())))
	if piece > m.Positions() {
		return nil, fmt.Errorf("-piece is %d, and the model has only %d positions", piece, m.Positions())
	}
	s := scorer{subject: newPredictor(m)}
	if f.precision != "" {
		exact, err := c.loadModel(files, nn.Float32, f.workers)
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(watch.Check(), adapterWatch.Check()); err != nil {
			return nil, err
		}
		s.exact = newPredictor(exact)
	}

	progress := c.newProgressLine("Scoring")
	defer progress.erase()
	if err := s.read(tokens, piece, progress.show); err != nil {
		return nil, err
	}
	return s.report(precision, piece), nil
}

func readTextFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := readText(file)
	if err != nil {
		return "", fmt.Errorf("%s cannot be read: %w", path, err)
	}
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%s is not valid UTF-8", path)
	}
	return text, nil
}

func (r *scoreReport) String() string {
	spell := func(perplexity *float64) string {
		if perplexity == nil {
			return "above 1e308"
		}
		return fmt.Sprintf("%.6g", *perplexity)
	}
	text := fmt.Sprintf("%d tokens, in pieces of %d\n", r.Tokens, r.Piece)
	text += fmt.Sprintf("Perplexity in %s: %s\n", r.Precision, spell(r.Perplexity))
	if r.comparison != nil {
		text += fmt.Sprintf("Perplexity in float32: %s\n", spell(r.Float32Perplexity))
		text += fmt.Sprintf("Mean KL divergence from float32: %.3g\n", r.KL)
		text += fmt.Sprintf("Same first choice: %.1f%%\n", 100*r.Agreement)
	}
	return text
}
