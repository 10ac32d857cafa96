package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/raft"

	"github.com/muster-cluster/muster/internal/boltfile"
	"github.com/muster-cluster/muster/structs"
)

func checksumOf(entry *raft.Log) []byte {
	fields := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, boltfile.Checksum(append(fields, byte(entry.Type)), entry.Data))
}

// sealed returns copies that have their checksums as their extensions. Those never leave this server.
func sealed(batch []*raft.Log) []*raft.Log {
	copies := make([]*raft.Log, len(batch))
	for i, entry := range batch {
		copies[i] = &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data, Extensions: checksumOf(entry)}
	}
	return copies
}

func unseal(index uint64, stored *raft.Log) (raft.Log, error) {
	if stored.Index != index || !bytes.Equal(stored.Extensions, checksumOf(stored)) {
		return raft.Log{}, badEntry(index)
	}
	return raft.Log{Index: index, Term: stored.Term, Type: stored.Type, Data: stored.Data}, nil
}

func badEntry(index uint64) error {
	return fmt.Errorf("entry %d is missing, or does not match its checksum", index)
}

// footprint is at least what an entry takes of the file. Bolt fills half a page, with two entries at least, and takes whole pages.
func footprint(entry *raft.Log) uint32 {
	const overhead = 128 // its encoding, its key, and its share of the pages above
	size, page := uint32(len(entry.Data))+overhead, uint32(os.Getpagesize())
	together := max(page/2/size, 2)
	return (together*size + page - 1) / page * page / together * 33 / 32
}

var (
	headKey    = []byte("head")
	errBadHead = errors.New("its record of the term and the vote is missing, or does not match its checksum")
)

// head is all that is stored beside the entries. It is one sealed value, so that no part can go missing unnoticed.
type head struct {
	// Serial rises with each write of the head.
	Serial uint64 `codec:"serial"`
	// Invariant: the log has every entry from First to its last, and a snapshot has all before First. Any
	// before First are left over from a compaction that was cut off.
	First uint64 `codec:"first"`
	// Terms and Values are Raft's stable store.
	Terms  map[string]uint64 `codec:"terms"`
	Values map[string][]byte `codec:"values"`
}

func putHead(to raft.StableStore, h *head) error {
	body, err := structs.Stored.Marshal(h)
	if err != nil {
		return err
	}
	return to.Set(headKey, boltfile.Seal(headKey, body))
}

func getHead(from raft.StableStore) (*head, error) {
	record, _ := from.Get(headKey) // a missing one is not sealed either
	body, ok := boltfile.Unseal(headKey, record)
	if !ok {
		return nil, errBadHead
	}
	h := new(head)
	return h, structs.Stored.Unmarshal(body, h)
}
