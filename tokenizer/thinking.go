package tokenizer

import "strings"

// thinkingTags are the tags around a model's thinking.
type thinkingTags struct{ opening, closing string }

var knownThinkingTags = []thinkingTags{
	{opening: "<think>", closing: "</think>"},
	{opening: "[THINK]", closing: "[/THINK]"}, // Mistral
	{opening: "◁think▷", closing: "◁/think▷"}, // Kimi
}

// lineBreaks are the characters that templates put between a tag and the text next to it.
const lineBreaks = "\r\n"

// A stage is how far an answer has come. An answer never returns to an earlier one.
type stage int

const (
	undecided     stage = iota // nothing yet shows whether the answer opens with thinking
	thinkingOpens              // only line breaks have followed the opening tag
	inThinking
	thinkingCloses // only line breaks have followed the closing tag
	inContent
)

// A thinkingSplitter divides the text of an answer, as it arrives, into thinking and content.
type thinkingSplitter struct {
	stage stage
	tags  thinkingTags
	held  string // text that may yet turn out to be a tag, or the line breaks before one
}

// add takes the next text, and returns all that is now known to be thinking or content.
func (s *thinkingSplitter) add(text string) AnswerText {
	var part AnswerText
	s.held += text
	if s.stage == undecided {
		s.lookForOpening()
	}
	if s.stage == thinkingOpens {
		s.skipLineBreaks(inThinking)
	}
	if s.stage == inThinking {
		part.Thinking = s.takeThinking()
	}
	if s.stage == thinkingCloses {
		s.skipLineBreaks(inContent)
	}
	if s.stage == inContent {
		part.Content = s.held
		s.held = ""
	}
	return part
}

// finish takes the last text, and gives what was held back to the part in which the answer ended.
func (s *thinkingSplitter) finish(text string) AnswerText {
	part := s.add(text)
	if s.stage == inThinking {
		part.Thinking += strings.TrimRight(s.held, lineBreaks)
	} else {
		part.Content += s.held
	}
	s.held = ""
	return part
}

func (s *thinkingSplitter) lookForOpening() {
	start := strings.TrimLeft(s.held, " "+lineBreaks)
	for _, tags := range knownThinkingTags {
		if rest, opens := strings.CutPrefix(start, tags.opening); opens {
			*s = thinkingSplitter{stage: thinkingOpens, tags: tags, held: rest}
			return
		}
		if strings.HasPrefix(tags.opening, start) {
			return
		}
	}
	s.stage = inContent
}

// skipLineBreaks goes on to the next stage once there is any other text.
func (s *thinkingSplitter) skipLineBreaks(next stage) {
	s.held = strings.TrimLeft(s.held, lineBreaks)
	if s.held != "" {
		s.stage = next
	}
}

func (s *thinkingSplitter) takeThinking() string {
	if thinking, rest, closes := strings.Cut(s.held, s.tags.closing); closes {
		s.stage = thinkingCloses
		s.held = rest
		return strings.TrimRight(thinking, lineBreaks)
	}
	thinking := strings.TrimRight(withoutPartial(s.held, s.tags.closing), lineBreaks)
	s.held = s.held[len(thinking):]
	return thinking
}

// withoutPartial returns text without the start of a tag, if it ends with one.
func withoutPartial(text, tag string) string {
	for length := len(tag) - 1; length > 0; length-- {
		if before, found := strings.CutSuffix(text, tag[:length]); found {
			return before
		}
	}
	return text
}
