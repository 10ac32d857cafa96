// Package boltfile detects damage in Bolt's files, which have no checksums on their data.
package boltfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksum covers a record and the key that it is stored under.
func Checksum(key, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, body)
}

// Seal appends the Checksum to body.
func Seal(key, body []byte) []byte { return binary.BigEndian.AppendUint32(body, Checksum(key, body)) }

// Unseal returns the body of a record, and whether it is as Seal made it.
func Unseal(key, record []byte) (body []byte, ok bool) {
	n := len(record) - crc32.Size
	if n < 0 {
		return nil, false
	}
	return record[:n], binary.BigEndian.Uint32(record[n:]) == Checksum(key, record[:n])
}

// Watermark is a small file that says how far a Bolt file has come. If the record of its last commit
// is damaged, Bolt opens at the one before, and says nothing; that would take back an acknowledged write.
//
// It is set after each commit and never synced. So a power cut can leave it behind, but never ahead.
type Watermark struct{ file *os.File }

// Position is two numbers of the caller's that, taken in order, never fall.
type Position [2]uint64

const watermarkSuffix, watermarkBytes = ".mark", 8 + 8 + 4

// OpenWatermark opens that of the Bolt file at path.
func OpenWatermark(path string) (Watermark, error) {
	file, err := os.OpenFile(path+watermarkSuffix, os.O_RDWR|os.O_CREATE, 0o600)
	return Watermark{file}, err
}

// RemoveWatermark must come before a new file is made at path.
func RemoveWatermark(path string) error { return os.RemoveAll(path + watermarkSuffix) }

// Set records a position that is on disk.
func (w Watermark) Set(at Position) {
	record := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, watermarkBytes), at[0]), at[1])
	_, _ = w.file.WriteAt(Seal(nil, record), 0) // one that is behind is only of less use
}

// Check fails if the file has been further than it is now.
func (w Watermark) Check(at Position) error {
	record := make([]byte, watermarkBytes)
	_, err := w.file.ReadAt(record, 0)
	body, ok := Unseal(nil, record)
	if err == nil && ok && slices.Compare(at[:], []uint64{binary.BigEndian.Uint64(body), binary.BigEndian.Uint64(body[8:])}) < 0 {
		return fmt.Errorf("its latest writes are gone, as %s shows", w.file.Name())
	}
	return nil
}

// Close releases the file.
func (w Watermark) Close() { w.file.Close() }
