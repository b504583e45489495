package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// tokenizerFile is tokenizer.json. Its truncation and padding are left out, because transformers
// applies them only to a call that asks for them.
type tokenizerFile struct {
	AddedTokens   addedList `json:"added_tokens"`
	Normalizer    sequence  `json:"normalizer"`
	PreTokenizer  sequence  `json:"pre_tokenizer"`
	Model         bpeFile   `json:"model"`
	PostProcessor sequence  `json:"post_processor"`
	Decoder       sequence  `json:"decoder"`
}

type addedList []addedToken

func (l *addedList) UnmarshalJSON(data []byte) error {
	if err := configLimit.decode(data, (*[]addedToken)(l)); err != nil {
		return fmt.Errorf("added_tokens: %w", err)
	}
	return nil
}

// A component is a normalizer, a pre-tokenizer, a post-processor or a decoder. The digest is taken of its JSON,
// so every field omits its zero value, and a new field leaves the digests of older files as they are.
type component struct {
	Type string `json:"type"`

	// A Sequence has one of these.
	Normalizers, PreTokenizers, Processors, Decoders []component `json:",omitzero"`

	// ByteLevel and Metaspace
	AddPrefixSpace *bool  `json:"add_prefix_space,omitzero"`
	UseRegex       *bool  `json:"use_regex,omitzero"`
	Replacement    string `json:"replacement,omitzero"`
	PrependScheme  string `json:"prepend_scheme,omitzero"`
	Split          *bool  `json:"split,omitzero"`

	// Split, Punctuation and Digits
	Pattern          pattern `json:"pattern,omitzero"` // Replace has one too
	Behavior         string  `json:"behavior,omitzero"`
	Invert           bool    `json:"invert,omitzero"`
	IndividualDigits bool    `json:"individual_digits,omitzero"`

	// Prepend, Replace and Strip
	Prepend string `json:"prepend,omitzero"`
	Content string `json:"content,omitzero"`
	Start   uint   `json:"start,omitzero"`
	Stop    uint   `json:"stop,omitzero"`

	// TemplateProcessing
	Single        []templateItem                 `json:"single,omitzero"`
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens,omitzero"`
}

// isOn reads a setting whose default is true.
func isOn(setting *bool) bool { return setting == nil || *setting }

// A sequence is the steps of a component: none for null, and all that a Sequence holds, however deeply.
type sequence []component

func (s *sequence) UnmarshalJSON(data []byte) error {
	var c *component
	if err := componentLimit.decode(data, &c); err != nil {
		return fmt.Errorf("a component: %w", err)
	}
	*s = nil
	if c != nil {
		s.add(*c)
	}
	if len(*s) > mostSteps {
		return fmt.Errorf("a Sequence has %d steps, past the limit of %d", len(*s), mostSteps)
	}
	return nil
}

func (s *sequence) add(c component) {
	if c.Type != "Sequence" {
		*s = append(*s, c)
		return
	}
	for _, member := range slices.Concat(c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders) {
		s.add(member)
	}
}

// count returns how many steps are of a type.
func (s sequence) count(kind string) int {
	count := 0
	for _, step := range s {
		if step.Type == kind {
			count++
		}
	}
	return count
}

func readTokenizerFile(stored storedFile, config *config) (*Tokenizer, error) {
	var file tokenizerFile
	err := tokenizerLimit.readJSON(stored, &file)
	// Another kind of model does not fit the fields of BPE, and its name says more than that error.
	if kind := file.Model.Type; kind != "BPE" && kind != "" {
		return nil, fmt.Errorf("%s: the model %.40q is not supported", stored, kind)
	}
	if err != nil {
		return nil, err
	}
	if isLlama(&file, config) {
		rebuildAsLlama(&file, config)
	}
	t, err := file.tokenizer(config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stored, err)
	}
	return t, nil
}

func (f *tokenizerFile) tokenizer(config *config) (*Tokenizer, error) {
	normalizer, normalizerErr := newNormalizer(f.Normalizer)
	preTokenizer, preTokenizerErr := newPreTokenizer(f.PreTokenizer)
	frame, frameErr := newFrame(f.PostProcessor)
	decoding, decodingErr := newDecoding(f.Decoder)
	err := cmp.Or(normalizerErr, preTokenizerErr, f.Model.check(), frameErr, decodingErr,
		config.checkPrefixSpace(f.PreTokenizer))
	if err != nil {
		return nil, err
	}
	if isByteLevel := f.PreTokenizer.count("ByteLevel") > 0; isByteLevel != decoding.isByteLevel {
		return nil, errors.New("the pre_tokenizer must have a ByteLevel step if the decoder has one, and only then")
	}

	v := newVocabulary(f.Model.Vocabulary)
	v.addInOrder(f.AddedTokens, config)
	t, err := v.tokenizer(normalizer, config)
	if err != nil {
		return nil, err
	}
	t.preTokenizer = preTokenizer
	t.frame = frame
	t.decoding = decoding
	t.describeRules(f.Normalizer, f.PreTokenizer, f.Model.IgnoreMerges, f.Model.ByteFallback)
	t.model, err = newBPE(&f.Model, t.isSpecial, decoding.isByteLevel)
	return t, err
}
