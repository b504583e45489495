package grammar

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// An element is a value in a schema's JSON. Unlike what encoding/json gives, it keeps the order of its keys.
type element struct {
	parent *element
	key    string // its name in the parent, or its index there

	token    json.Token // a string, a json.Number, a bool or nil, or the json.Delim that opens the children
	children []*element
	byKey    map[string]*element
}

func (e *element) isObject() bool { return e.token == json.Delim('{') }
func (e *element) isArray() bool  { return e.token == json.Delim('[') }

func readDocument(data []byte) (*element, error) {
	if len(data) > maxSchemaBytes {
		return nil, fmt.Errorf("it is %w of %d bytes", untrusted.ErrLimit, maxSchemaBytes)
	}
	if err := untrusted.DecodeJSON(data, maxValues, new(json.RawMessage)); err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	root := &element{}
	return root, root.read(decoder)
}

func (e *element) read(decoder *json.Decoder) (err error) {
	e.token, err = decoder.Token()
	if err != nil || !e.isObject() && !e.isArray() {
		return err
	}
	e.byKey = map[string]*element{}
	for decoder.More() {
		child := &element{parent: e, key: strconv.Itoa(len(e.children))}
		if e.isObject() {
			key, err := decoder.Token()
			if err != nil {
				return err
			}
			child.key = key.(string)
		}
		if e.byKey[child.key] != nil {
			return child.errorf("is given twice")
		}
		e.byKey[child.key] = child
		e.children = append(e.children, child)
		if err := child.read(decoder); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// These write and read one step of a JSON Pointer, by RFC 6901.
var (
	escapeStep   = strings.NewReplacer("~", "~0", "/", "~1").Replace
	unescapeStep = strings.NewReplacer("~0", "~", "~1", "/").Replace
)

// A placedError is a fault of one element. Its text is made only when it is asked for, since a loose reading drops it.
type placedError struct {
	at    *element
	fault string
}

func (e *element) errorf(format string, args ...any) error {
	return &placedError{at: e, fault: fmt.Sprintf(format, args...)}
}

func (p *placedError) Error() string {
	steps := []string{"#"}
	for e := p.at.parent; e.parent != nil; e = e.parent {
		steps = slices.Insert(steps, 1, escapeStep(e.key))
	}
	return fmt.Sprintf("%.100q at %.500q %s", p.at.key, strings.Join(steps, "/"), p.fault)
}

// find returns the element that a reference such as "#/$defs/Node" names, or nil.
func (e *element) find(reference string) *element {
	pointer, err := url.PathUnescape(reference)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil
	}
	for _, step := range steps[1:] {
		e = e.byKey[unescapeStep(step)]
		if e == nil {
			return nil
		}
	}
	return e
}

// number returns the element's exact value.
func (e *element) number() (*big.Rat, error) {
	text, isNumber := e.token.(json.Number)
	if !isNumber {
		return nil, e.errorf("must be a number")
	}
	// These checks come first, since a few digits of exponent can stand for gigabytes.
	rounded, err := text.Float64()
	mantissa, _, _ := strings.Cut(strings.ToLower(string(text)), "e")
	isZero := !strings.ContainsAny(mantissa, digits[1:])
	if err != nil || rounded == 0 && !isZero || len(text) > maxNumberBytes {
		return nil, e.errorf("must be within the range of a float64, and have at most %d characters", maxNumberBytes)
	}
	value := new(big.Rat)
	if !isZero {
		value.SetString(string(text))
	}
	return value, nil
}

// count returns the element as a length. One that no answer can reach becomes Unlimited.
func (e *element) count() (int, error) {
	value, err := e.number()
	if err != nil || !value.IsInt() || value.Sign() < 0 {
		return 0, e.errorf("must be a whole number of at least 0")
	}
	rounded, _ := value.Float64()
	return int(min(rounded, Unlimited)), nil
}
