package tokenizer

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint"
)

// Load reads tokenizer.json in dir. If dir also has tokenizer_config.json or a chat template, it reads
// those too. A component or a setting that would change the ids, and is not implemented, is an error
// that names it.
func Load(dir string) (*Tokenizer, error) {
	t, err := load(dir)
	if err != nil {
		return nil, fmt.Errorf("tokenizer: %w", err)
	}
	return t, nil
}

func load(dir string) (*Tokenizer, error) {
	path := filepath.Join(dir, "tokenizer.json")
	var file tokenizerFile
	err := checkpoint.ReadJSON(path, &file)
	// Another kind of model does not fit the fields of BPE, and its name says more than that error.
	if kind := file.Model.Type; kind != "BPE" && kind != "" {
		return nil, fmt.Errorf("%s: the model %q is not supported", path, kind)
	}
	if err != nil {
		return nil, err
	}
	config, err := readConfig(dir)
	if err != nil {
		return nil, err
	}
	t, err := newTokenizer(&file, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	t.chat, err = readChatTemplate(dir, config)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// tokenizerFile is tokenizer.json. Its truncation and padding are left out, because transformers
// applies them only to a call that asks for them.
type tokenizerFile struct {
	AddedTokens   []addedToken `json:"added_tokens"`
	Normalizer    *component   `json:"normalizer"`
	PreTokenizer  *component   `json:"pre_tokenizer"`
	Model         bpeFile      `json:"model"`
	PostProcessor *component   `json:"post_processor"`
	Decoder       *component   `json:"decoder"`
}

// A component is a normalizer, a pre-tokenizer, a post-processor or a decoder.
type component struct {
	Type string `json:"type"`

	// A Sequence has one of these.
	Normalizers, PreTokenizers, Processors, Decoders []component

	// ByteLevel
	AddPrefixSpace bool  `json:"add_prefix_space"`
	UseRegex       *bool `json:"use_regex"`

	// Split, Punctuation and Digits
	Pattern          pattern `json:"pattern"`
	Behavior         string  `json:"behavior"`
	Invert           bool    `json:"invert"`
	IndividualDigits bool    `json:"individual_digits"`

	// TemplateProcessing
	Single        []templateItem                 `json:"single"`
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens"`
}

// steps returns the component itself, or all that a Sequence holds. A nil component has none.
func (c *component) steps() []component {
	if c == nil {
		return nil
	}
	if c.Type != "Sequence" {
		return []component{*c}
	}
	var steps []component
	for _, member := range slices.Concat(c.Normalizers, c.PreTokenizers, c.Processors, c.Decoders) {
		steps = append(steps, member.steps()...)
	}
	return steps
}

func newTokenizer(file *tokenizerFile, config *config) (*Tokenizer, error) {
	normalize, normalizerErr := newNormalizer(file.Normalizer)
	preTokenizer, preTokenizerErr := newPreTokenizer(file.PreTokenizer)
	frame, frameErr := newFrame(file.PostProcessor)
	err := errors.Join(normalizerErr, preTokenizerErr, file.Model.check(), frameErr,
		checkDecoder(file.Decoder), config.checkPrefixSpace(file.PreTokenizer))
	if err != nil {
		return nil, err
	}

	v := newVocabulary(file, config, normalize)
	isSpecial := v.specialIDs()
	model, err := newBPE(&file.Model, isSpecial)
	if err != nil {
		return nil, err
	}

	t := &Tokenizer{
		added:        newAddedTokens(v),
		normalize:    normalize,
		preTokenizer: preTokenizer,
		model:        model,
		frame:        frame,
		spellings:    v.spellings,
		isSpecial:    isSpecial,
		rules:        describeRules(file),
	}
	if end, ok := v.byContent[config.named["eos_token"].Content]; ok {
		t.endTokens = []int{end.id}
	}
	return t, nil
}

func checkDecoder(c *component) error {
	steps := c.steps()
	for _, step := range steps {
		if step.Type != "ByteLevel" {
			return fmt.Errorf("the decoder %q is not supported", step.Type)
		}
	}
	if len(steps) != 1 {
		return errors.New("the decoder must be exactly one ByteLevel step")
	}
	return nil
}
