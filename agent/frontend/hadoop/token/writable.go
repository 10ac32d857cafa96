package token

import (
	"bytes"
	"encoding/binary"
)

// Hadoop writes a number below 128 as one byte. A larger one is big-endian, behind a
// byte that is widthBase less its width. Other first bytes mean negative numbers.
const (
	largestShort = 0x7f
	widthBase    = 0x90
	maxWidth     = 4
)

func appendCount(b []byte, n int) []byte {
	if n <= largestShort {
		return append(b, byte(n))
	}
	digits := bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, uint32(n)), "\x00")
	return append(append(b, byte(widthBase-len(digits))), digits...)
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(appendCount(b, len(field)), field...)
}

// writableReader reads counts and fields. Once it has failed, what it returns means nothing.
type writableReader struct {
	rest   []byte
	failed bool
}

func (r *writableReader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.failed = true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *writableReader) count() (n uint32) {
	first := r.take(1)
	if r.failed {
		return 0
	}
	if first[0] <= largestShort {
		return uint32(first[0])
	}
	width := widthBase - int(first[0])
	if width < 1 || width > maxWidth {
		r.failed = true
		return 0
	}
	for _, digit := range r.take(uint32(width)) {
		n = n<<8 | uint32(digit)
	}
	return n
}

func (r *writableReader) field() []byte { return bytes.Clone(r.take(r.count())) }

func (r *writableReader) text() *string { return new(string(r.field())) }
