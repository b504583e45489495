package attention

import (
	"sync/atomic"

	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A forwardJob is the forward pass of softmax attention.
type forwardJob struct {
	crew
	tasks []forwardTask

	// A tile of one panel can be cut into runs of segments. Their tasks leave a tally for each segment
	// in parts, from firstPart on. They count the segments down in unfinished[firstPart].
	parts      []tally
	unfinished []atomic.Int32
}

// A forwardTask is a tile, or a run of the segments of a tile that is cut.
type forwardTask struct {
	group
	first, end int // queries

	// These are zero unless the tile is cut.
	firstSegment, endSegment int
	segments                 int // of the whole tile
	firstPart                int
}

func (j *forwardJob) run(c call, kernels simd.Set, asked int) {
	j.call = c
	workers := j.hire(kernels, asked)
	j.plan(workers)
	j.runner.Run(j, len(j.tasks), workers)
	j.source = nil
}

// plan lists the tasks. Their sizes change no bits, so they may depend on the workers.
func (j *forwardJob) plan(workers int) {
	j.tasks = j.tasks[:0]
	size := j.tileSize(workers)
	parts := 0
	for sequence := range j.sequences {
		tokens, keys := j.source.lengths(sequence)
		if tokens == 0 {
			continue
		}
		queries := tokens * j.readers
		segments := work.CeilDiv(keys, segmentKeys)
		cut := workers > 1 && queries <= panelQueries && segments > 1
		for head := range j.heads {
			g := group{
				sequence:    sequence,
				head:        head,
				firstReader: head * j.readers,
				readers:     j.readers,
				firstSees:   keys - tokens + 1,
			}
			if cut {
				j.addRuns(forwardTask{group: g, end: queries, segments: segments, firstPart: parts}, workers)
				parts += segments
				continue
			}
			// The last tile sees the most keys, so it starts first.
			for first := (queries - 1) / size * size; first >= 0; first -= size {
				j.tasks = append(j.tasks, forwardTask{group: g, first: first, end: min(first+size, queries)})
			}
		}
	}
	j.parts = work.Grown(j.parts, parts)
	j.unfinished = work.Grown(j.unfinished, parts)
	for _, task := range j.tasks {
		if task.segments > 0 {
			j.unfinished[task.firstPart].Store(int32(task.segments))
		}
	}
}

// addRuns cuts a tile's segments into runs, and adds a task for each. Nothing prefetches a task's first band,
// so the runs are long, but each worker still gets a few tasks from the sequence's heads.
func (j *forwardJob) addRuns(tile forwardTask, workers int) {
	segmentsPerTask := max(tile.segments*j.heads/(workers*tasksPerWorker), 1)
	for first := 0; first < tile.segments; first += segmentsPerTask {
		task := tile
		task.firstSegment = first
		task.endSegment = min(first+segmentsPerTask, tile.segments)
		j.tasks = append(j.tasks, task)
	}
}

// With so many tasks each, the workers finish at about the same time.
const tasksPerWorker = 4

// tileSize returns the most queries in a tile that leave each worker a few tiles.
func (j *forwardJob) tileSize(workers int) int {
	var queries float64
	for sequence := range j.sequences {
		tokens, _ := j.source.lengths(sequence)
		queries += float64(tokens) * float64(j.heads*j.readers)
	}
	size := tileQueries
	for workers > 1 && size > panelQueries && queries < float64(size*workers*tasksPerWorker) {
		size /= 2
	}
	return size
}

// Do runs one task.
func (j *forwardJob) Do(worker, task int) {
	w, t := &j.workers[worker], &j.tasks[task]
	if t.segments > 0 {
		j.attendToRun(w, t)
	} else {
		w.attend(t)
	}
}

// attend computes the outputs of a tile.
func (w *worker) attend(t *forwardTask) {
	panels := w.loadTile(&t.group, t.first, t.end)
	totals := w.emptyTotals(panels)
	for start := 0; start < t.sees(t.end-1); start += segmentKeys {
		w.gatherSegment(w.parts[:], panels, t, start)
		for i := range panels {
			w.merge(&totals[i], &w.parts[i], 0, panels[i].size)
		}
	}
	for i := range panels {
		w.storeOutputs(&t.group, panels[i].first, &totals[i])
	}
}

// attendToRun does some segments of a tile that is cut. Whichever worker finishes last merges
// the segments, in their order.
func (j *forwardJob) attendToRun(w *worker, t *forwardTask) {
	parts := j.parts[t.firstPart:][:t.segments]
	panels := w.loadTile(&t.group, t.first, t.end)
	for segment := t.firstSegment; segment < t.endSegment; segment++ {
		w.gatherSegment(parts[segment:], panels, t, segment*segmentKeys)
	}
	segmentsDone := int32(t.endSegment - t.firstSegment)
	segmentsLeft := j.unfinished[t.firstPart].Add(-segmentsDone)
	if segmentsLeft > 0 {
		return
	}
	total := &w.emptyTotals(panels)[0]
	for i := range parts {
		w.merge(total, &parts[i], 0, panels[0].size)
	}
	w.storeOutputs(&t.group, t.first, total)
}

// gatherSegment sets each panel's tally to that of the segment that starts at a key.
func (w *worker) gatherSegment(tallies []tally, panels []panel, t *forwardTask, start int) {
	for i := range panels {
		w.empty(&tallies[i], panels[i].size)
	}
	seen, queries := t.sees(t.end-1), t.end-t.first
	for first := start; first < min(start+segmentKeys, seen); first += bandKeys {
		keys, values := w.source.band(t.sequence, t.head, first)
		n := min(bandKeys, seen-first)
		b := w.loadBand(first, keys.rowRange(0, n), values.rowRange(0, n), queries)
		w.DropPrefetches()
		if next := first + bandKeys; next < seen {
			keys, values = w.source.band(t.sequence, t.head, next)
			w.prefetchVectors(values)
			w.prefetchVectors(keys)
		}
		for i := range panels {
			if panels[i].visibleToAny(first) > 0 {
				w.gather(&tallies[i], &panels[i], &b)
			}
		}
	}
}
