// Generate runs a whole Mamba-2 language model from a folder that transformers saved.
// It takes token ids, and prints those that greedy decoding continues them with:
//
//	go run ./examples/generate -n 20 layer/testdata/mamba2 3 1 4 1 5
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/linattn/linattn/gla"
	"github.com/linattn/linattn/layer"
	"github.com/linattn/linattn/nn"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

type matrix = tensor.Tensor[float32]

func main() {
	log.SetFlags(0)
	n := flag.Int("n", 20, "tokens to generate")
	if flag.Parse(); flag.NArg() < 2 {
		log.Fatal("usage: generate [-n N] FOLDER ID...")
	}
	var prompt []int
	for _, arg := range flag.Args()[1:] {
		id, err := strconv.Atoi(arg)
		if err != nil {
			log.Fatal(err)
		}
		prompt = append(prompt, id)
	}
	tokens, err := generate(flag.Arg(0), prompt, *n)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tokens)
}

func generate(dir string, prompt []int, n int) (tokens []int, err error) {
	m, err := load(dir)
	for next := 0; err == nil && len(tokens) < n; prompt = []int{next} {
		next, err = m.next(prompt)
		tokens = append(tokens, next)
	}
	return tokens, err
}

type model struct {
	embeddings *matrix // [vocabulary,hidden]
	blocks     []block
	norm       *nn.RMSNorm
	head       *nn.Linear
}

type block struct {
	norm   *nn.RMSNorm
	mixer  *layer.Layer
	states *layer.States
}

// next takes in some tokens, and returns the likeliest one after them.
func (m *model) next(tokens []int) (int, error) {
	vocabulary, hidden := m.embeddings.Dim(0), m.embeddings.Dim(1)
	x, y := tensor.New[float32](len(tokens), hidden), tensor.New[float32](len(tokens), hidden)
	for t, id := range tokens {
		if id < 0 || id >= vocabulary {
			return 0, fmt.Errorf("token %d is outside the vocabulary of %d", id, vocabulary)
		}
		copy(x.Slice(0, t, t+1).Data(), m.embeddings.Slice(0, id, id+1).Data())
	}

	inPlace := pool.Route{From: []int{0}, To: []int{0}}
	for _, b := range m.blocks {
		err := b.norm.Forward(y, x, nil, 0)
		if err == nil {
			err = b.mixer.Serve(y, y, nil, b.states, inPlace, gla.Options{})
		}
		if err == nil {
			x, err = tensor.AddScaled(x, 1, y)
		}
		if err != nil {
			return 0, err
		}
	}

	last, logits := x.Slice(0, len(tokens)-1, len(tokens)), tensor.New[float32](1, vocabulary)
	err := errors.Join(m.norm.Forward(last, last, nil, 0), m.head.Forward(logits, last, 0))
	return slices.Index(logits.Data(), slices.Max(logits.Data())), err
}

func load(dir string) (*model, error) {
	indices, err := layer.Indices(dir)
	if err != nil {
		return nil, err
	}
	checkpoint, err := nn.Open(dir)
	if err != nil {
		return nil, err
	}
	epsilon, err := readEpsilon(dir)
	read := func(name string) (t *matrix) {
		if err == nil {
			t, err = nn.Read[float32](checkpoint, name+".weight")
		}
		return t
	}
	readNorm := func(name string) (norm *nn.RMSNorm) {
		if weight := read(name); err == nil {
			norm, err = nn.NewRMSNorm(weight, len(weight.Data()), 1, epsilon, nn.NoGate)
		}
		return norm
	}

	m := &model{embeddings: read("backbone.embeddings"), norm: readNorm("backbone.norm_f")}
	head := m.embeddings // tied, unless the checkpoint has its own
	if slices.Contains(checkpoint.Names(), "lm_head.weight") {
		head = read("lm_head")
	}
	for _, i := range indices {
		b := block{norm: readNorm(fmt.Sprintf("backbone.layers.%d.norm", i))}
		if err == nil {
			b.mixer, err = layer.Load(dir, i)
		}
		if err != nil {
			return nil, err
		}
		b.states = b.mixer.NewStates(1)
		m.blocks = append(m.blocks, b)
	}
	m.head, err = nn.NewLinear(head, nil)
	return m, err
}

func readEpsilon(dir string) (float64, error) {
	data, err := os.ReadFile(filepath.Join(dir, "config.json"))
	if err != nil {
		return 0, err
	}
	// Python may have written a bare Infinity, which is not JSON. No such value is needed here.
	data = regexp.MustCompile(`\bInfinity\b`).ReplaceAll(data, []byte("0"))
	config := struct {
		Epsilon float64 `json:"layer_norm_epsilon"`
	}{1e-5}
	err = json.Unmarshal(data, &config)
	return config.Epsilon, err
}
