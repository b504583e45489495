package checkpoint

import (
	"fmt"
	"hash/crc32"
	"sync"
	"unsafe"

	"github.com/linattn/linattn/internal/checkpoint/gguf"
	"github.com/linattn/linattn/internal/checkpoint/safetensors"
	"github.com/linattn/linattn/internal/simd"
	"github.com/linattn/linattn/internal/work"
)

// A band of rows fills about a quarter of the L2 cache, and is a whole number of the panels
// that a projection is packed in.
const (
	bandBytes    = 256 << 10
	bandRowsUnit = simd.PanelCols
)

var bandBuffers = sync.Pool{New: func() any { return new(simd.Buffer) }}

// Read checks a tensor as [Weights.Format] does, and passes it to use as a matrix whose columns are
// its last axis. A vector has one column.
//
// Each call of use gets a band of rows, which is valid only during that call, and the index of the
// first. On more than one worker the calls run at once. An error from use must read well after the
// tensor's name.
func (w *Weights) Read(name string, shape []int, use func(first int, band simd.View) error) error {
	return w.readBands(name, shape, func(m *storedMatrix, first int) bandResult { return m.readBand(first, use) })
}

// readBands calls readBand with the first row of each band of a tensor, and enters the tensor in the account.
func (w *Weights) readBands(name string, shape []int, readBand func(m *storedMatrix, first int) bandResult) error {
	entry, err := w.entry(name, shape)
	if err != nil {
		return err
	}
	m := matrixOf(entry, shape)
	bands := make([]bandResult, work.CeilDiv(m.rows, m.bandRows))
	workers := work.Workers(w.Workers, float64(len(bands)))

	// Each worker takes a run of bands. Neighbours would fill the same huge page, and the system
	// would then clear one such page for each of them.
	const runsPerWorker, longestRun = 2, 16
	runBands := min(work.CeilDiv(len(bands), runsPerWorker*workers), longestRun)
	readRun := func(_, run int) {
		for i := run * runBands; i < min((run+1)*runBands, len(bands)); i++ {
			bands[i] = readBand(&m, i*m.bandRows)
			w.report(bands[i].bytes)
		}
	}
	var runner work.Runner
	runner.Run(work.Func(readRun), work.CeilDiv(len(bands), runBands), workers)

	var checksum uint32
	for _, band := range bands {
		if band.err != nil {
			return w.tensors.Errorf(w.prefix+name, "%w", band.err)
		}
		checksum = joinChecksums(checksum, band.checksum, band.bytes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read[name] = fingerprint{dtype: entry.Type, checksum: checksum}
	return nil
}

// Sample fills dst from the rows of a matrix that start at first. That does not count as reading the tensor.
func (w *Weights) Sample(name string, shape []int, first int, dst simd.Mat) error {
	entry, err := w.entry(name, shape)
	if err != nil {
		return err
	}
	m := matrixOf(entry, shape)
	m.bandRows = dst.Rows
	band := m.readBand(first, func(_ int, rows simd.View) error {
		rows.Load(simd.Fastest(), dst, 0)
		return nil
	})
	if band.err != nil {
		return w.tensors.Errorf(w.prefix+name, "%w", band.err)
	}
	return nil
}

func (w *Weights) report(bytes int) {
	if w.Progress != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.Progress(bytes)
	}
}

// A storedMatrix is a tensor in a file, divided into bands of rows.
type storedMatrix struct {
	safetensors.Entry
	quantised  *gguf.Type // or nil
	rows, cols int
	bandRows   int
}

func matrixOf(entry safetensors.Entry, shape []int) storedMatrix {
	m := storedMatrix{Entry: entry, quantised: quantisedType(entry), cols: 1}
	if len(shape) > 1 {
		m.cols = shape[len(shape)-1]
	}
	m.rows = int(entry.Bytes().Size() / int64(m.rowBytes()))
	m.bandRows = max(bandBytes/m.rowBytes()/bandRowsUnit, 1) * bandRowsUnit
	return m
}

func (m *storedMatrix) rowBytes() int {
	if m.quantised != nil {
		return int(m.quantised.Bytes(int64(m.cols)))
	}
	return m.cols * m.Type.Size()
}

type bandResult struct {
	bytes    int
	checksum uint32
	err      error
}

// readBand passes the band that starts at a row to use.
func (m *storedMatrix) readBand(first int, use func(first int, band simd.View) error) bandResult {
	if m.quantised != nil {
		return m.readWidened(first, use)
	}
	return m.readStored(first, func(data []byte) error {
		m.Type.SwapIfBigEndian(data)
		rows := len(data) / m.rowBytes()
		return use(first, simd.ViewOf(unsafe.Pointer(&data[0]), formats[m.Type], rows, m.cols, m.cols, 1))
	})
}

// readStored passes the bytes of the band that starts at a row to use.
func (m *storedMatrix) readStored(first int, use func(data []byte) error) bandResult {
	size := min(m.bandRows, m.rows-first) * m.rowBytes()
	buffer := bandBuffers.Get().(*simd.Buffer)
	defer bandBuffers.Put(buffer)
	memory := unsafe.Pointer(&buffer.Floats(work.CeilDiv(size, float32Size))[0])
	data := unsafe.Slice((*byte)(memory), size)
	if n, err := m.Bytes().ReadAt(data, int64(first*m.rowBytes())); n < len(data) {
		return bandResult{err: fmt.Errorf("cannot be read: %w", err)}
	}
	checksum := crc32.Checksum(data, castagnoli)
	err := use(data)
	return bandResult{bytes: len(data), checksum: checksum, err: err}
}
