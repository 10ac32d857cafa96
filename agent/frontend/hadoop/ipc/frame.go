package ipc

import (
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/internal/protoshape"
)

// A connection opens with Magic, Version, a byte that means nothing here, and AuthNone or AuthSASL.
const (
	Magic    = "hrpc"
	Version  = 9
	AuthNone = 0x00
	AuthSASL = 0xdf
)

// The call IDs of frames that are not calls.
const (
	ContextCallID = -3
	PingCallID    = -4
	SASLCallID    = -33
)

const lengthSize = 4

// Frame is the unread part of a frame: messages, each behind its length.
type Frame []byte

// Next reads one message.
func (f *Frame) Next(into proto.Message) error {
	message, n := protowire.ConsumeBytes(*f)
	if n < 0 {
		return errors.New("the frame ends before its message does")
	}
	*f = (*f)[n:]
	if err := protoshape.Check(into, message); err != nil {
		return err
	}
	return proto.Unmarshal(message, into)
}

// EncodeFrame returns a whole frame, with its length.
func EncodeFrame(messages ...proto.Message) ([]byte, error) {
	frame := make([]byte, lengthSize)
	for _, message := range messages {
		encoded, err := proto.Marshal(message)
		if err != nil {
			return nil, err
		}
		frame = protowire.AppendBytes(frame, encoded)
	}
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-lengthSize))
	return frame, nil
}

// readLength begins a frame.
func readLength(r io.Reader, limit uint32) (int64, error) {
	var prefix [lengthSize]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return 0, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > limit {
		return 0, violation("a frame has %d bytes, and the limit is %d", length, limit)
	}
	return int64(length), nil
}
