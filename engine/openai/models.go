package openai

import "net/http"

type modelObject struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`

	// MaxLength is the most tokens of a prompt and its answer, under the name that vLLM's clients look for.
	MaxLength int `json:"max_model_len"`
}

func (h *handler) describeModel() modelObject {
	return modelObject{
		ID:        h.name,
		Object:    "model",
		Created:   h.started.Unix(),
		OwnedBy:   "linattn",
		MaxLength: h.engine.MaxLength(),
	}
}

func (h *handler) listModels(x *exchange) error {
	return x.sendJSON(http.StatusOK, map[string]any{"object": "list", "data": []modelObject{h.describeModel()}})
}

func (h *handler) showModel(x *exchange) error {
	if err := h.checkModel(x.request.PathValue("name")); err != nil {
		return err
	}
	return x.sendJSON(http.StatusOK, h.describeModel())
}

// checkModel refuses any name but that of the model, or none.
func (h *handler) checkModel(name string) error {
	if name == "" || name == h.name {
		return nil
	}
	err := refusal(http.StatusNotFound, "model_not_found", "the model here is %q, not %.100q", h.name, name)
	return err.about("model")
}
