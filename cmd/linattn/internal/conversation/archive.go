package conversation

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/linattn/linattn/model"
	"github.com/linattn/linattn/tokenizer"
)

// A conversation's file is a zip archive of these two members, so each has a checksum.
const (
	transcriptName = "conversation.json"
	slotName       = "slot.safetensors"
)

// version is that of the file's format. Files of every earlier version must still open.
const version = 2

// These limits keep a small file from taking much memory. A member may inflate to the larger of the
// two. Nothing that this version writes is compressed, and the text and ids of version 1 shrank about threefold.
const (
	anyMemberBytes = 16 << 20
	maxInflation   = 5
)

// A Record is a conversation apart from its model.
type Record struct {
	Version int `json:"version"` // of the file that it came from, or 0 if there was none
	Transcript

	slot *zip.File // as the model saved it, or nil if the conversation has not begun
}

// Adopt readies a record for the tokenizer that will continue it, and brings it up to this version.
func (r *Record) Adopt(tok *tokenizer.Tokenizer) error {
	if r.Raw {
		// Version 1 has no digest, so the first tokenizer that resumes such a file has to be trusted.
		digest := tok.Digest()
		if r.Tokenizer != "" && r.Tokenizer != digest {
			return errors.New("it is a raw conversation from another tokenizer, whose ids would mean other text")
		}
		r.Tokenizer = digest
	}
	if r.Version == 1 {
		moveThinking(r.Messages, tok)
	}
	r.Version = version
	return nil
}

// moveThinking takes the thinking out of the content of answers, where version 1 kept it.
func moveThinking(messages Messages, tok *tokenizer.Tokenizer) {
	for i, message := range messages {
		if message.Role == "assistant" {
			text := tok.SplitAnswer(message.Content)
			messages[i].Thinking = text.Thinking
			messages[i].Content = text.Content
		}
	}
}

// restore sets a slot to the record's, straight from its file.
func (r *Record) restore(states *model.States, slot int) error {
	if r.slot == nil {
		return nil
	}
	member, err := r.slot.Open()
	if err != nil {
		return err
	}
	defer member.Close()
	return states.Restore(member, slot)
}

// readRecord checks a whole archive. The record's slot stays there, so r has to be open until [Resume].
func readRecord(r io.ReaderAt, size int64) (*Record, error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, damaged(err)
	}
	var text bytes.Buffer
	if _, err := copyMember(&text, archive, size, transcriptName); err != nil {
		return nil, damaged(err)
	}

	record := new(Record)
	err = json.Unmarshal(text.Bytes(), record)
	// A later version may not fit these fields, and its number says more than that error.
	if record.Version > version {
		return nil, fmt.Errorf("it has version %d, and this linattn reads up to %d", record.Version, version)
	}
	if err != nil {
		return nil, damaged(err)
	}
	if record.Version < 1 {
		return nil, damaged(errors.New("it has no version"))
	}

	// Reading the slot now finds damage before the long wait for the model.
	record.slot, err = copyMember(io.Discard, archive, size, slotName)
	if err != nil {
		return nil, damaged(err)
	}
	return record, nil
}

// copyMember finds a member, and writes what it holds to w.
func copyMember(w io.Writer, archive *zip.Reader, archiveSize int64, name string) (*zip.File, error) {
	index := slices.IndexFunc(archive.File, func(member *zip.File) bool { return member.Name == name })
	if index < 0 {
		return nil, fmt.Errorf("it has no %s", name)
	}
	member := archive.File[index]

	// Package zip reads no more than the size that a member declares.
	compressed := min(member.CompressedSize64, uint64(archiveSize))
	if limit := max(anyMemberBytes, maxInflation*compressed); member.UncompressedSize64 > limit {
		return nil, fmt.Errorf("its %s inflates from %d to %d bytes, past the limit of %d",
			name, compressed, member.UncompressedSize64, limit)
	}
	contents, err := member.Open()
	if err != nil {
		return nil, err
	}
	defer contents.Close()
	_, err = io.Copy(w, contents)
	return member, err
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged, or is not a saved conversation: %w", cause)
}

func (c *Conversation) writeArchive(w io.Writer) error {
	archive := zip.NewWriter(w)
	member, err := archive.CreateHeader(&zip.FileHeader{Name: transcriptName, Method: zip.Store})
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(member)
	encoder.SetEscapeHTML(false) // People read this too.
	if err := encoder.Encode(Record{Version: version, Transcript: c.transcript}); err != nil {
		return err
	}

	member, err = archive.CreateHeader(&zip.FileHeader{Name: slotName, Method: zip.Store})
	if err != nil {
		return err
	}
	if err := c.states.Save(member, c.keptSlot); err != nil {
		return err
	}
	return archive.Close()
}
