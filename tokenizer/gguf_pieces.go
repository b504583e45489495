package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"
)

// sentencePiece reads a vocabulary such as Llama 2's. Unless the file has the scheme of a Metaspace, a space goes
// before each run of text between special tokens, as in llama.cpp.
func (v *ggufVocabulary) sentencePiece() (t *Tokenizer, begins bool, err error) {
	scheme := v.String("metaspace.prepend_scheme", "")
	addsSpace := v.Bool("add_space_prefix", true) && scheme != prependNever
	file := &tokenizerFile{Decoder: pieceDecoder(addsSpace), Model: bpeFile{ByteFallback: true, FuseUnknown: true}}
	showSpaces := component{Type: "Replace", Pattern: pattern{String: " "}, Content: visibleSpace}
	switch {
	case !addsSpace:
		file.Normalizer = sequence{showSpaces}
	case scheme == "":
		file.Normalizer = sequence{{Type: "Prepend", Prepend: visibleSpace}, showSpaces}
	default:
		file.PreTokenizer = piecePreTokenizer(scheme)
	}
	if id := slices.Index(v.types, unknownType); id >= 0 {
		file.Model.Unknown = v.tokens[id]
	}
	file.Model.Merges, err = v.pieceMerges()
	if err != nil {
		return nil, false, err
	}
	t, err = v.bpeTokenizer(file)
	return t, true, err
}

// A pieceMerge joins two pieces into one that has a score.
type pieceMerge struct {
	left, right string
	score       float64
}

// pieceMerges returns every way to make a piece of two others, in the order that transformers gives them.
func (v *ggufVocabulary) pieceMerges() ([]any, error) {
	const longestPiece = 256 // bytes. The work for a piece grows with the square of its length.
	ids, scores := v.ids(), v.pieceScores()
	has := func(piece string) bool {
		_, found := ids[piece]
		return found
	}
	var merges []pieceMerge
	for id, piece := range v.tokens {
		if v.types[id] != normalType {
			continue
		}
		if len(piece) > longestPiece || len(merges) > mostTokens {
			return nil, fmt.Errorf("token %d is past the limit of %d bytes, or of %d merges",
				id, longestPiece, mostTokens)
		}
		for cut := range piece {
			if has(piece[:cut]) && has(piece[cut:]) {
				merges = append(merges, pieceMerge{left: piece[:cut], right: piece[cut:], score: scores[id]})
			}
		}
	}
	slices.SortStableFunc(merges, func(a, b pieceMerge) int {
		longerFirst := func(a, b string) int { return utf8.RuneCountInString(b) - utf8.RuneCountInString(a) }
		return cmp.Or(cmp.Compare(b.score, a.score), longerFirst(a.left, b.left), longerFirst(a.right, b.right))
	})
	var listed []any
	for _, merge := range merges {
		listed = append(listed, []any{merge.left, merge.right})
	}
	return listed, nil
}

// pieceScores returns a score for each token. If the converter had only tokenizer.json, it has given all the same
// one. SentencePiece numbers its pieces from the best down, so their ids then serve.
func (v *ggufVocabulary) pieceScores() []float64 {
	scores := v.Floats("scores")
	if v.Has("scores") && len(scores) != len(v.tokens) {
		v.Refuse("scores", "want one for each of the %d tokens", len(v.tokens))
	}
	if len(scores) == len(v.tokens) && slices.Min(scores) < slices.Max(scores) {
		return scores
	}
	scores = make([]float64, len(v.tokens))
	for id := range scores {
		scores[id] = -float64(id)
	}
	return scores
}
