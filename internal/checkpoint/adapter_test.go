package checkpoint

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACrashAtEachStageLeavesAWholeAdapter(t *testing.T) {
	configOf := func(mark string) string { return `{"name": "` + mark + `"}` }
	weights := func(mark string) *strings.Reader { return strings.NewReader(weightsOf(texts{mark: ""})) }
	markIn := func(dir string) string {
		a, err := LoadAdapter(dir, (*Source).Adapter)
		require.NoError(t, err)
		mark := a.Tensors.Names()[0]
		require.Equal(t, configOf(mark), string(a.ConfigText))
		return mark
	}

	var marks []string
	for survived, isOver := 0, false; !isOver; survived++ {
		dir := folder(t, texts{adapterConfigName: configOf("old"), adapterName: weightsOf(texts{"old": ""})})
		work, _, err := beginSave(dir)
		require.NoError(t, err)
		stages := work.stages(map[string]replacement{
			adapterConfigName: {content: strings.NewReader(configOf("new")), readers: 0o777},
			adapterName:       {content: weights("new"), readers: 0o777},
		})
		require.NoError(t, run(stages[:survived]))
		require.NoError(t, work.lock.Unlock()) // as the system does when a process dies
		marks = append(marks, markIn(dir))
		isOver = survived == len(stages)

		require.NoError(t, AdapterSaving{ConfigText: []byte(configOf("next"))}.Save(dir, weights("next")))
		require.Equal(t, "next", markIn(dir))
		require.Equal(t, []string{".", adapterConfigName, adapterName}, pathsIn(t, dir))
	}
	require.Regexp(t, `^(old)+(new)+$`, strings.Join(marks, ""))
}
