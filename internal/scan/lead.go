package scan

// A Leader is a [Tiler] whose tokens each work on the next token's rows, through [Stream.Next].
// That leaves the first rows over, so a sweep also calls Lead with a token that comes before
// the sequence and has no gate. The streams from Next are the only ones that have a row for it.
//
// In a sweep forwards, Lead comes first and may only read the state. In a sweep backwards, it
// comes last and may write.
type Leader interface{ Lead(*Tile) }

// visitLead runs the lead token of each head, if the sweep has one.
func (w *worker) visitLead(s *sweepRun, tiler Tiler) {
	leader, ok := tiler.(Leader)
	if !ok || w.tokens.Len == 0 {
		return
	}
	t := &w.tile
	t.moveTo(-1, 0)
	t.terms = noTerms{}
	s.turn.await()
	for _, h := range w.heads {
		t.open(h)
		leader.Lead(t)
		if s.direction == backwards {
			t.endTile()
			t.endChunk()
		}
	}
	s.turn.finish()
}
