// Package boltfile detects damage in Bolt's files, which have no checksums on their data.
package boltfile

import (
	"encoding/binary"
	"hash/crc32"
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
