// Package puppet makes a real checkpoint that says what a test wants, whatever it is asked.
//
// Its layer adds nothing, so each token alone decides the next: a piece of the script leads to the next piece,
// the last piece to the end token, and any other token to the first piece.
package puppet

import (
	_ "embed" // for the template
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/tensor"
)

// Each of the first 256 ids is the byte with that value. These come next.
const (
	StartToken = 256 + iota // <|im_start|>
	EndToken                // <|im_end|>
	FirstPiece
)

const (
	hidden    = 32 // One column stands for each piece, and one for all other tokens.
	headWidth = 8
)

// JSONTemplate is a chat template that writes calls as Qwen3's does. Like that of Qwen3.5, it refuses a system
// message that is not the first. It opens the thinking if enable_thinking is true, and writes the variable "note".
//
//go:embed template.jinja
var JSONTemplate string

// XMLTemplate is JSONTemplate with the calls of Qwen3.5.
var XMLTemplate = "{%- set xml = true %}\n" + JSONTemplate

// Folder writes a model whose answer has a token for each piece. The pieces must differ, and have at least two bytes.
func Folder(t testing.TB, template string, pieces ...string) string {
	require.Less(t, len(pieces), hidden)
	dir := t.TempDir()
	write := func(name string, value object) {
		text, err := json.Marshal(value)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	write("config.json", object{
		"model_type":              "llama",
		"vocab_size":              FirstPiece + len(pieces),
		"hidden_size":             hidden,
		"intermediate_size":       headWidth,
		"head_dim":                headWidth,
		"num_hidden_layers":       1,
		"num_attention_heads":     1,
		"max_position_embeddings": 1 << 20,
		"eos_token_id":            EndToken,
	})
	write("tokenizer.json", describeTokenizer(t, pieces))
	write("tokenizer_config.json", object{"eos_token": "<|im_end|>", "chat_template": template})
	require.NoError(t, weights(len(pieces)).Write(filepath.Join(dir, "model.safetensors")))
	return dir
}

type object = map[string]any

func describeTokenizer(t testing.TB, pieces []string) object {
	// A byte-level vocabulary spells the bytes that cannot be printed with the characters from 256 on.
	var alphabet [256]string
	vocabulary := map[string]int{"<|im_start|>": StartToken, "<|im_end|>": EndToken}
	next := rune(256)
	for b := range rune(256) {
		alphabet[b] = string(b)
		if b <= ' ' || (0x7f <= b && b <= 0xa0) || b == 0xad {
			alphabet[b] = string(next)
			next++
		}
		vocabulary[alphabet[b]] = int(b)
	}
	for i, piece := range pieces {
		var spelling strings.Builder
		for _, b := range []byte(piece) {
			spelling.WriteString(alphabet[b])
		}
		require.NotContains(t, vocabulary, spelling.String(), "a piece must be a new token")
		vocabulary[spelling.String()] = FirstPiece + i
	}
	byteLevel := object{"type": "ByteLevel", "add_prefix_space": false, "use_regex": true}
	return object{
		"added_tokens": []object{
			{"id": StartToken, "content": "<|im_start|>", "special": true},
			{"id": EndToken, "content": "<|im_end|>", "special": true},
		},
		"pre_tokenizer": byteLevel,
		"decoder":       byteLevel,
		"model":         object{"type": "BPE", "vocab": vocabulary, "merges": []string{}}, // so no prompt has a piece
	}
}

func weights(pieces int) *safetensors.File {
	embedding := tensor.New[float32](FirstPiece+pieces, hidden)
	head := tensor.New[float32](FirstPiece+pieces, hidden)
	norm := tensor.New[float32](hidden)
	for token := range FirstPiece {
		embedding.Set(1, token, 0)
	}
	for i := range pieces {
		head.Set(1, FirstPiece+i, i)
		embedding.Set(1, FirstPiece+i, i+1)
	}
	head.Set(1, EndToken, pieces)
	for column := range hidden {
		norm.Set(4, column) // The scripted token's logit is then 23, and all others are 0.
	}

	zeros := func(shape ...int) safetensors.Entry { return safetensors.FromTensor(tensor.New[float32](shape...)) }
	const layer = "model.layers.0."
	return &safetensors.File{Tensors: map[string]safetensors.Entry{
		"model.embed_tokens.weight":               safetensors.FromTensor(embedding),
		"model.norm.weight":                       safetensors.FromTensor(norm),
		"lm_head.weight":                          safetensors.FromTensor(head),
		layer + "input_layernorm.weight":          zeros(hidden),
		layer + "self_attn.q_proj.weight":         zeros(headWidth, hidden),
		layer + "self_attn.k_proj.weight":         zeros(headWidth, hidden),
		layer + "self_attn.v_proj.weight":         zeros(headWidth, hidden),
		layer + "self_attn.o_proj.weight":         zeros(hidden, headWidth),
		layer + "post_attention_layernorm.weight": zeros(hidden),
		layer + "mlp.gate_proj.weight":            zeros(headWidth, hidden),
		layer + "mlp.up_proj.weight":              zeros(headWidth, hidden),
		layer + "mlp.down_proj.weight":            zeros(hidden, headWidth),
	}}
}
