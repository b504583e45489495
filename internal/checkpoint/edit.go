package checkpoint

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	"github.com/linattn/linattn/internal/checkpoint/untrusted"
)

// freeKeys matches the keys of a config that a user may change, and still have the same model.
var freeKeys = regexp.MustCompile(`_token_id$|^(_name_or_path|architectures|auto_map|transformers_version|` +
	`dtype|torch_dtype|use_cache|max_position_embeddings)$`)

// checkEdit returns an error if a config has lost or changed a setting that a model was made with. The
// error reads well after the file's name.
func checkEdit(original, edited []byte) error {
	var before, after map[string]any
	if err := untrusted.DecodeJSON(original, configLimit.values, &before); err != nil {
		return fmt.Errorf("cannot be compared with this model's: %w", err)
	}
	if err := untrusted.DecodeJSON(edited, configLimit.values, &after); err != nil {
		return fmt.Errorf("has been edited, and cannot be read: %w", err)
	}
	if key, changed := firstChange(before, after); changed {
		return fmt.Errorf("has been edited, and its %s is no longer this model's", key)
	}
	return nil
}

func firstChange(before, after map[string]any) (key string, changed bool) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if freeKeys.MatchString(key) || reflect.DeepEqual(before[key], after[key]) {
			continue
		}
		innerBefore, wasObject := before[key].(map[string]any)
		innerAfter, isObject := after[key].(map[string]any)
		if !wasObject || !isObject {
			return key, true
		}
		if inner, changed := firstChange(innerBefore, innerAfter); changed {
			return key + "." + inner, true
		}
	}
	return "", false
}
