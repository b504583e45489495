package gguf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/bits"
	"strconv"

	"github.com/linattn/linattn/internal/checkpoint/safetensors"
)

// A decoder reads the values of a header. After an error they are all zero.
type decoder struct {
	reader       *bufio.Reader
	offset, size int64
	elements     int // of the lists so far
	buffer       []byte
	err          error
}

func newDecoder(r io.ReaderAt, size int64) *decoder {
	const readBytes = 256 << 10
	return &decoder{reader: bufio.NewReaderSize(io.NewSectionReader(r, 0, size), int(min(size, readBytes))), size: size}
}

func (d *decoder) fail(format string, args ...any) {
	if d.err == nil {
		d.err = damaged(format, args...)
	}
}

func (d *decoder) signature() error {
	start, err := d.reader.Peek(len("GGUF"))
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(start) != "GGUF" {
		start, _ = d.reader.Peek(len(safetensors.LFSMagic)) // A shorter file is no pointer.
		if bytes.Equal(start, []byte(safetensors.LFSMagic)) {
			return errors.New(`it is a Git LFS pointer; fetch the file itself with "git lfs pull"`)
		}
		return errors.New("it is neither a model's folder nor a GGUF file")
	}
	d.next(len("GGUF"))
	switch version := d.uint32(); {
	case d.err != nil || version == 2 || version == 3:
		return d.err
	case bits.ReverseBytes32(version) == 3:
		return errors.New("it is a big-endian GGUF file, want a little-endian one")
	default:
		return fmt.Errorf("it has version %d of GGUF, want 2 or 3", version)
	}
}

// has reports whether the header can go on for so many bytes. It must come before any memory is made for them.
func (d *decoder) has(length int64) bool {
	switch {
	case d.err != nil:
	case length > d.size-d.offset:
		d.err = fmt.Errorf("the file is cut short or damaged: its header needs more than its %d bytes", d.size)
	case d.offset+length > maxHeaderBytes:
		d.err = fmt.Errorf("its header is past the limit of %d MiB", maxHeaderBytes>>20)
	}
	return d.err == nil
}

// next returns so many bytes, which are valid until its next call. After an error it returns nil.
func (d *decoder) next(length int) []byte {
	if !d.has(int64(length)) {
		return nil
	}
	if cap(d.buffer) < length {
		d.buffer = make([]byte, length)
	}
	d.offset += int64(length)
	_, d.err = io.ReadFull(d.reader, d.buffer[:length])
	return d.buffer[:length]
}

func (d *decoder) unsigned(length int) uint64 {
	var widened [8]byte
	copy(widened[:], d.next(length))
	return binary.LittleEndian.Uint64(widened[:])
}

func (d *decoder) uint32() uint32 { return uint32(d.unsigned(4)) }
func (d *decoder) uint64() uint64 { return d.unsigned(8) }

// count reads how many there are of some things, each of which takes at least a byte.
func (d *decoder) count(things string, limit int) int {
	count := d.uint64()
	if count > uint64(limit) {
		d.fail("it claims %d %s, past the limit of %d", count, things, limit)
		return 0
	}
	if !d.has(int64(count)) {
		return 0
	}
	return int(count)
}

func (d *decoder) text(limit int) string { return string(d.next(d.count("bytes in a string", limit))) }

// These are the kinds of value, in the order of their numbers.
const (
	kindUint8 = iota
	kindInt8
	kindUint16
	kindInt16
	kindUint32
	kindInt32
	kindFloat32
	kindBool
	kindString
	kindList
	kindUint64
	kindInt64
	kindFloat64
)

func (d *decoder) value() any {
	switch kind := d.uint32(); kind {
	case kindString:
		return d.text(maxHeaderBytes)
	case kindList:
		return d.list()
	case kindFloat32:
		// The shortest decimal is what the config said before it was rounded, such as 1e-06.
		number, _ := strconv.ParseFloat(strconv.FormatFloat(d.number(kind), 'g', -1, 32), 64)
		return number
	default:
		return d.number(kind)
	}
}

func (d *decoder) list() any {
	kind := d.uint32()
	length := d.count("elements in a list", maxElements-d.elements)
	d.elements += length
	if kind == kindString {
		return repeat(d, length, func() string { return d.text(maxHeaderBytes) })
	}
	return repeat(d, length, func() float64 { return d.number(kind) })
}

func repeat[E any](d *decoder, length int, read func() E) []E {
	list := make([]E, 0, length)
	for len(list) < length && d.err == nil {
		list = append(list, read())
	}
	return list
}

func (d *decoder) number(kind uint32) float64 {
	switch kind {
	case kindUint8, kindBool:
		return float64(d.unsigned(1))
	case kindInt8:
		return float64(int8(d.unsigned(1)))
	case kindUint16:
		return float64(d.unsigned(2))
	case kindInt16:
		return float64(int16(d.unsigned(2)))
	case kindUint32:
		return float64(d.uint32())
	case kindInt32:
		return float64(int32(d.uint32()))
	case kindUint64:
		return float64(d.uint64())
	case kindInt64:
		return float64(int64(d.uint64()))
	case kindFloat32:
		return float64(math.Float32frombits(d.uint32()))
	case kindFloat64:
		return math.Float64frombits(d.uint64())
	}
	d.fail("a value is of kind %d, want a number, a string or a list of either", kind)
	return 0
}
