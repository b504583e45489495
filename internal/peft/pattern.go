package peft

import (
	"time"

	"github.com/dlclark/regexp2"

	"github.com/linattn/linattn/internal/checkpoint"
)

// A config's patterns are Python's. Real ones look ahead, which package regexp cannot, so they are matched by
// backtracking. That can take for ever, so all the matches of one config share an allowance of time.
const (
	mostPatterns = 10_000
	allowance    = 10 * time.Second
)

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
	key    string
	regexp *regexp2.Regexp
}

// compile returns a pattern that a key has.
func (p *patterns) compile(key, text string) pattern {
	compiled := pattern{patterns: p, key: key}
	p.count++
	if p.count > mostPatterns {
		p.file.Refuse(key, "which is past the limit of %d patterns", mostPatterns)
		return compiled
	}
	var err error
	compiled.regexp, err = regexp2.Compile(`^(?:`+text+`)$`, regexp2.RE2) // That option adds Python's (?P<name>…).
	if err != nil {
		p.file.Refuse(key, "want regular expressions: %.200v", err)
	}
	return compiled
}

func (p pattern) matches(name string) bool {
	if p.file.Err() != nil {
		return false
	}
	start := time.Now()
	p.regexp.MatchTimeout = p.left
	isMatch, err := p.regexp.MatchString(name)
	p.left -= time.Since(start)
	if err != nil || p.left <= 0 {
		p.file.Refuse(p.key, "which takes more than %v to match", allowance)
	}
	return isMatch
}
