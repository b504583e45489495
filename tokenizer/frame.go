package tokenizer

import (
	"errors"
	"fmt"
)

// A frame is the ids that the post-processor puts around every text.
type frame struct{ before, after []int }

func (f frame) around(ids []int) []int {
	framed := make([]int, 0, len(f.before)+len(ids)+len(f.after))
	framed = append(framed, f.before...)
	framed = append(framed, ids...)
	return append(framed, f.after...)
}

// A templateItem is one place in a TemplateProcessing: the text, or a special token.
type templateItem struct {
	Sequence, SpecialToken *struct{ ID string }
}

// newFrame reads tokenizer.json's post_processor.
func newFrame(steps sequence) (frame, error) {
	var templates []component
	for _, step := range steps {
		switch step.Type {
		case "ByteLevel": // This changes only the offsets of tokens.
		case "TemplateProcessing":
			templates = append(templates, step)
		default:
			return frame{}, fmt.Errorf("the post_processor %q is not supported", step.Type)
		}
	}
	switch len(templates) {
	case 0:
		return frame{}, nil
	case 1:
		return templateFrame(templates[0])
	}
	return frame{}, errors.New("more than one TemplateProcessing is not supported")
}

func templateFrame(c component) (frame, error) {
	var f frame
	side := &f.before
	texts := 0
	for _, item := range c.Single {
		if item.Sequence != nil {
			side = &f.after
			texts++
		}
		if item.SpecialToken != nil {
			token, ok := c.SpecialTokens[item.SpecialToken.ID]
			if !ok {
				return frame{}, fmt.Errorf("the TemplateProcessing has no ids for %q", item.SpecialToken.ID)
			}
			*side = append(*side, token.IDs...)
			if len(f.before)+len(f.after) > mostFrameIDs {
				return frame{}, fmt.Errorf("the TemplateProcessing is past the limit of %d ids", mostFrameIDs)
			}
			for _, id := range token.IDs {
				if err := checkToken(item.SpecialToken.ID, id); err != nil {
					return frame{}, err
				}
			}
		}
	}
	if texts != 1 {
		return frame{}, fmt.Errorf("a TemplateProcessing that holds the text %d times is not supported", texts)
	}
	return f, nil
}
