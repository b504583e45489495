// Package regex matches the patterns of tokenizers in a time that is linear in the text.
//
// The patterns are written for Oniguruma, and look ahead, which package regexp cannot. An engine that
// backtracks can, but takes for ever on a pattern such as (a+)+b. So this package translates a pattern for
// regexp/syntax, and runs the resulting program with a matcher that never tries anything twice.
package regex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"unicode/utf8"
)

// Kimi's pattern, which is among the longest published, is well within half of each of these.
const (
	longestPattern   = 4096 // bytes
	mostInstructions = 500
	longestLoop      = 50  // instructions, which bound the choices that are kept for each character
	mostClasses      = 128 // which are slow to translate
)

var classMark = regexp.MustCompile(`\[|&&|\\[pPdDS]`)

// A Regex is a compiled pattern. It is safe for concurrent use.
type Regex struct {
	program      []instruction
	start        uint32
	joins        int // how many instructions can be reached in more than one way
	matchesEmpty bool
}

type instruction struct {
	syntax.Inst
	ascii [utf8.RuneSelf]bool // whether it takes each of these characters
	look  look                // what an InstCapture stands for
	join  int                 // its index among the joins, or -1
}

// Compile reads a pattern in Oniguruma's syntax. What it cannot match as Oniguruma does is an error.
func Compile(pattern string) (*Regex, error) {
	if len(pattern) > longestPattern {
		return nil, fmt.Errorf("a pattern has %d bytes, past the limit of %d", len(pattern), longestPattern)
	}
	re, err := compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("the pattern %#q is not supported: %w", pattern, err)
	}
	return re, nil
}

func compile(pattern string) (*Regex, error) {
	if len(classMark.FindAllString(pattern, -1)) > mostClasses {
		return nil, fmt.Errorf("it is past the limit of %d classes", mostClasses)
	}
	translated, err := translate(pattern)
	if err != nil {
		return nil, err
	}
	tree, err := parse(translated)
	if err != nil {
		return nil, err
	}
	if err := checkRepeats(tree); err != nil {
		return nil, err
	}
	if sizeOf(tree) > mostInstructions {
		return nil, fmt.Errorf("it is past the limit of %d instructions, with its counts written out", mostInstructions)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}

	re := &Regex{start: uint32(program.Start), matchesEmpty: canBeEmpty(tree)}
	names := tree.CapNames()
	for _, inst := range program.Inst {
		re.program = append(re.program, newInstruction(inst, names))
	}
	re.numberJoins()
	return re, nil
}

// parse leaves the translated text out of its errors, since the user never wrote that.
func parse(translated string) (*syntax.Regexp, error) {
	tree, err := syntax.Parse(translated, syntax.Perl&^syntax.OneLine)
	if syntaxErr, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(syntaxErr.Code.String())
	}
	return tree, err
}

func newInstruction(inst syntax.Inst, names []string) instruction {
	in := instruction{Inst: inst, join: -1}
	switch inst.Op {
	case syntax.InstCapture:
		in.look = looks[names[inst.Arg/2]]
	case syntax.InstRune, syntax.InstRune1, syntax.InstRuneAny, syntax.InstRuneAnyNotNL:
		in.Op = syntax.InstRune
		for r := range in.ascii {
			in.ascii[r] = inst.MatchRune(rune(r))
		}
	}
	return in
}

func (re *Regex) numberJoins() {
	ways := make([]int, len(re.program))
	ways[re.start]++
	for _, in := range re.program {
		ways[in.Out]++
		if in.Op == syntax.InstAlt {
			ways[in.Arg]++
		}
	}
	for pc := range re.program {
		if ways[pc] > 1 {
			re.program[pc].join = re.joins
			re.joins++
		}
	}
}

// MatchesEmpty reports whether a match can have no characters.
func (re *Regex) MatchesEmpty() bool { return re.matchesEmpty }
