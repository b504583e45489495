package main

import (
	"cmp"
	"flag"
	"net/http"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"

	"github.com/linattn/linattn/hub"
	"github.com/linattn/linattn/internal/checkpoint"
	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/pool"
	"github.com/linattn/linattn/tensor"
)

var publishedFlag = flag.Bool("published", false, "download a published model, and compare it with transformers")

// publishedResults are those of transformers, which testdata/published.py writes.
type publishedResults struct {
	Model                   string
	Tokens                  int // the most in an answer
	RowStride, ColumnStride int // of the sample of logits

	Chats []struct {
		System           string
		Prompts, Answers []string
		IDs              []int
		Logits           [][]float64
	}
}

// skipUnlessServed asks the hub without package hub, so that a fault of that cannot pass for a refusal.
func skipUnlessServed(t *testing.T, id string) {
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	client := http.Client{Timeout: 5 * time.Minute}
	response, err := client.Head(endpoint + "/" + id + "/resolve/main/model.safetensors")
	if err != nil {
		t.Skipf("SKIPPED the published weights: the hub cannot be reached: %v", err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Skipf("SKIPPED the published weights: the hub answers %s for %s", response.Status, id)
	}
}

func TestPublishedModelAgreesWithTransformers(t *testing.T) {
	if !*publishedFlag {
		t.Skip("this downloads 270 MB, so it needs -published")
	}
	var want publishedResults
	require.NoError(t, checkpoint.ReadJSON("testdata/published.json", &want))
	require.NotEmpty(t, want.Chats)
	skipUnlessServed(t, want.Model)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())

	var stderr string
	for _, chat := range want.Chats {
		args := []string{want.Model, "-tokens", strconv.Itoa(want.Tokens), "-state", newStatePath(t)}
		for turn, prompt := range chat.Prompts {
			g := generateWith(append(args, "-system", chat.System, prompt)...)
			assert.Equal(t, chat.Answers[turn], g.answer(t))
			stderr += g.stderr
		}
	}
	assert.Contains(t, stderr, "Downloading model.safetensors")

	dir, err := hub.Resolve(t.Context(), want.Model, hub.Options{})
	require.NoError(t, err)
	m, err := model.Load(dir, model.Options{})
	require.NoError(t, err)
	var worst float64
	for _, chat := range want.Chats {
		logits := tensor.New[float32](len(chat.IDs), m.Vocabulary())
		alone := pool.Route{From: []int{pool.None}, To: []int{pool.None}}
		require.NoError(t, m.ServeAll(t.Context(), logits, [][]int{chat.IDs}, m.NewStates(0), alone))
		for i, wantRow := range chat.Logits {
			row := make([]float64, len(wantRow))
			for j := range row {
				row[j] = float64(logits.At(i*want.RowStride, j*want.ColumnStride))
			}
			worst = max(worst, floats.Distance(row, wantRow, 2)/floats.Norm(wantRow, 2))
		}
	}
	t.Logf("The largest relative error of a row of logits is %.2g.", worst)
	assert.True(t, worst <= 5e-5, "want at most 5e-5")
}
