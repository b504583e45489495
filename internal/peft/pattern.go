package peft

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A config's patterns are Python's. Real ones look ahead, which package regexp cannot, so they are matched by
// backtracking. That can take for ever, so all the patterns of one config share an allowance of time.
const (
	mostPatterns   = 10_000
	longestPattern = 4096 // bytes. Compiling cannot be stopped, and its time grows with the square of this.
	allowance      = 10 * time.Second
)

// longRepeat matches a counted repeat that could fill the memory by matching nothing, many times over. With (?x),
// white space may lie between a group and its count.
var longRepeat = regexp.MustCompile(`[)\s\v]\{\d|\{\d{3}`)

// patterns are the regular expressions of one config, which is told of their errors.
type patterns struct {
	file  *checkpoint.Config
	count int
	left  time.Duration
}

func newPatterns(file *checkpoint.Config) *patterns { return &patterns{file: file, left: allowance} }

// A pattern matches whole names. After any error in its config, it matches none.
type pattern struct {
	*patterns
	key     string
	program *regexp2.Regexp
}

// compile returns a pattern that a key has.
func (p *patterns) compile(key, text string) pattern {
	compiled := pattern{patterns: p, key: key}
	p.count++
	switch {
	case p.count > mostPatterns:
		p.file.Refuse(key, "which is past the limit of %d patterns", mostPatterns)
	case len(text) > longestPattern:
		p.file.Refuse(key, "want no pattern of more than %d bytes", longestPattern)
	case longRepeat.MatchString(text):
		p.file.Refuse(key, "want no count such as {2} after a group, and none above 99")
	}
	if p.file.Err() != nil {
		return compiled
	}

	start := time.Now()
	var err error
	compiled.program, err = regexp2.Compile(`^(?:`+text+`)$`, regexp2.RE2) // That option adds Python's (?P<name>…).
	if err != nil {
		p.file.Refuse(key, "want regular expressions: %.200v", err)
	}
	compiled.spend(time.Since(start), false)
	return compiled
}

func (p pattern) matches(name string) bool {
	if p.file.Err() != nil {
		return false
	}
	start := time.Now()
	p.program.MatchTimeout = p.left
	isMatch, err := p.program.MatchString(name)
	p.spend(time.Since(start), err != nil)
	return isMatch
}

// spend takes some time from the allowance, and refuses the pattern if that is used up.
func (p pattern) spend(took time.Duration, hasTimedOut bool) {
	p.left -= took
	if hasTimedOut || p.left <= 0 {
		p.file.Refuse(p.key, "which takes more than %v to match", allowance)
	}
}
