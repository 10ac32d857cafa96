package unpack

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindowBytes bounds the memory that a zstd stream may ask for.
const maxWindowBytes = 128 << 20

// Tar extracts an uncompressed archive of plain files, whose relative links must stay within it.
// A link to an absolute path is made, and never followed.
func Tar(archive io.Reader, dir string, limit int64) error {
	return fill(dir, limit, func(t *tree) error { return eachEntry(archive, t.add) })
}

func eachEntry(archive io.Reader, add func(*tar.Header, io.Reader) error) error {
	for entries := tar.NewReader(archive); ; {
		switch header, err := entries.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("read it as a tar: %w", err)
		case header.Typeflag != tar.TypeXGlobalHeader:
			if err := add(header, entries); err != nil {
				return err
			}
		}
	}
}

// Decompress knows a stream's compression by its first bytes, and passes on one that has none.
func Decompress(stream io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(stream)
	magic, _ := buffered.Peek(6) // the next read meets any error again
	starts := func(prefix string) bool { return bytes.HasPrefix(magic, []byte(prefix)) }
	switch {
	case starts("\x1f\x8b"):
		return gzip.NewReader(buffered)
	case starts("BZh"):
		return io.NopCloser(bzip2.NewReader(buffered)), nil
	case starts("\x28\xb5\x2f\xfd"):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	case starts("\xfd7zXZ\x00"):
		return nil, errors.New("it is compressed with xz; use gzip, bzip2 or zstd")
	}
	return io.NopCloser(buffered), nil
}
