package conversation

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// archiveOf compresses the two members of a conversation's file.
func archiveOf(t testing.TB, transcript, slot string) []byte {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, text := range map[string]string{transcriptName: transcript, slotName: slot} {
		member, err := archive.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(member, text)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return data.Bytes()
}

func read(data []byte) (*Record, error) { return readRecord(bytes.NewReader(data), int64(len(data))) }

func bytesAllocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestFilesThatInflateAreRefused(t *testing.T) {
	padding := strings.Repeat(" ", anyMemberBytes+1)
	flood := `{"version": 1, "messages": [` + strings.Repeat("{},", 10*maxMessages) + "{}]}"
	for cause, data := range map[string][]byte{
		"its conversation.json inflates": archiveOf(t, `{"version": 1}`+padding, ""),
		"its slot.safetensors inflates":  archiveOf(t, `{"version": 1}`, padding),
		"more than 100000 messages":      archiveOf(t, flood, ""),
	} {
		var err error
		require.Less(t, bytesAllocatedBy(func() { _, err = read(data) }), uint64(128<<20), cause)
		require.ErrorContains(t, err, cause)
	}
}

func TestALongRepetitiveConversationOpensAgain(t *testing.T) {
	c := begin(t, false)
	c.transcript.Messages[1].Thinking = strings.Repeat("a", anyMemberBytes)
	var file bytes.Buffer
	require.NoError(t, c.writeArchive(&file))
	record, err := read(file.Bytes())
	require.NoError(t, err)
	require.Len(t, record.Messages[1].Thinking, anyMemberBytes)
}

func TestOpeningKeepsNoCopyOfTheSlot(t *testing.T) {
	data := archiveOf(t, `{"version": 1}`, strings.Repeat("a", anyMemberBytes))
	allocated := bytesAllocatedBy(func() {
		_, err := read(data)
		require.NoError(t, err)
	})
	require.Less(t, allocated, uint64(anyMemberBytes/16))
}

func TestOpenWaitsForTheFileToBeClosed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chat.zip")
	first, err := Open(t.Context(), path, func() { t.Error("the first has to wait") })
	require.NoError(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = Open(ctx, path, cancel)
	require.ErrorIs(t, err, context.Canceled)

	second, err := Open(t.Context(), path, func() {
		require.NoError(t, first.Save(begin(t, false)))
		first.Close()
	})
	require.NoError(t, err)
	defer second.Close()
	require.Len(t, second.Record.Messages, 2)
}

// FuzzReadRecord tries its input both as a whole file and as the transcript in one, which checksums would shield.
func FuzzReadRecord(f *testing.F) {
	kept, err := os.ReadFile("../../testdata/conversation-v1.zip")
	require.NoError(f, err)
	f.Add(kept)
	f.Add(archiveOf(f, `{"version": 2, "raw": true, "tokenizer": "ab", "tokens": [1, 2]}`, "slot"))
	f.Add([]byte(`{"version": 2, "messages": [{"role": "assistant", "content": "", "reasoning_content": "Hm."}]}`))
	f.Add([]byte(`{"version": 1, "messages": null, "messages": [null, 1], "tokens": [-1, 1e99]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, file := range [][]byte{data, archiveOf(t, string(data), "")} {
			record, err := read(file)
			if err != nil {
				continue
			}
			require.Contains(t, []int{1, 2}, record.Version)
			require.NotNil(t, record.slot)
		}
	})
}
