package tokenizer

import (
	"bytes"
	"fmt"
)

// A surveyor looks over JSON for a string, a list or an object that is too long. It is many times as fast as
// decoding, so a file that is far past a limit gets a quick refusal. It leaves the syntax to the decoder.
type surveyor struct {
	limit  limit
	key    []byte // the last key of the outermost object
	commas []int  // how many each open list or object has had
}

func (l limit) survey(text []byte) error {
	s := surveyor{limit: l}
	for i := 0; i < len(text); i++ {
		depth := len(s.commas)
		switch text[i] {
		case '[', '{':
			const deepest = 1000
			if depth > deepest {
				return nil // The decoder refuses this before it allocates.
			}
			s.commas = append(s.commas, 0)
		case ']', '}':
			s.commas = s.commas[:max(depth-1, 0)]
		case ',':
			if err := s.countComma(); err != nil {
				return err
			}
		case '"':
			content := stringAt(text[i+1:])
			if len(content) > l.text {
				return fmt.Errorf("%.40q has a token or other string of %d bytes, past the limit of %d",
					s.key, len(content), l.text)
			}
			i += len(content) + 1
			isKey := depth == 1 && bytes.HasPrefix(bytes.TrimLeft(text[min(i+1, len(text)):], " \t\r\n"), []byte(":"))
			if isKey {
				s.key = content
			}
		}
	}
	return nil
}

func (s *surveyor) countComma() error {
	if len(s.commas) == 0 {
		return nil
	}
	most := mostAddedTokens
	if len(s.commas) > 1 && string(s.key) == "model" {
		most = mostTokens
	}
	commas := &s.commas[len(s.commas)-1]
	*commas++
	if *commas >= most {
		return fmt.Errorf("the entries at %.40q are past the limit of %d", s.key, most)
	}
	return nil
}

// stringAt returns text up to the quote that closes a string.
func stringAt(text []byte) []byte {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i]
		}
	}
	return text
}
