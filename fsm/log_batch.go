package fsm

import (
	"encoding/binary"
	"errors"

	"github.com/muster-cluster/muster/structs"
)

// Raft and its store spend more on an entry than the state machine does on a small command, so
// commands that are proposed together share an entry. Each still has its own index and its own result.

// batchKind is the first byte of such an entry. Each command follows, after its length as a uvarint.
const batchKind = 255

// TakesBatches reports whether every server can read what Batch makes.
func (s *State) TakesBatches() bool { return s.Format() >= structs.Format2 }

// Batch returns one entry for commands that Encode has made. ResponseAt gives each one's part of Raft's response.
func Batch(commands [][]byte) []byte {
	if len(commands) == 1 {
		return commands[0]
	}
	size := 1
	for _, command := range commands {
		size += binary.MaxVarintLen32 + len(command)
	}
	data := append(make([]byte, 0, size), batchKind)
	for _, command := range commands {
		data = append(binary.AppendUvarint(data, uint64(len(command))), command...)
	}
	return data
}

type batchResponse []any

// ResponseAt returns the response to the command at a place in an entry, for Command.Result.
func ResponseAt(response any, place int) any {
	if each, ok := response.(batchResponse); ok {
		return each[place]
	}
	return response
}

func (f *FSM) runBatch(index, term uint64, body []byte) (any, error) {
	var responses batchResponse
	for rest := body; len(rest) > 0; {
		size, read := binary.Uvarint(rest)
		if read <= 0 || size > uint64(len(rest)-read) {
			return nil, errors.New("its batch is cut short")
		}
		response, err := f.runCommand(index+uint64(len(responses)), term, rest[read:][:size])
		if err != nil {
			return nil, err
		}
		responses, rest = append(responses, response), rest[read:][size:]
	}
	before := f.tx.Cluster()
	if before == nil || len(responses) == 0 {
		return nil, errors.New("its batch is empty, or comes before the cluster's first entry")
	}
	after := new(*before)
	after.IndexOffset += uint64(len(responses) - 1)
	clusters.swap(f.tx.State, before, after) // nobody watches the offset
	return responses, nil
}
