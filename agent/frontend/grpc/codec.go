package grpcapi

import (
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/internal/protoshape"
)

// boundedCodec looks at the shape of a large request before it decodes it.
type boundedCodec struct{ encoding.CodecV2 }

func newCodec() boundedCodec { return boundedCodec{encoding.GetCodecV2(protocodec.Name)} }

func (c boundedCodec) Marshal(reply any) (mem.BufferSlice, error) {
	if large, ok := reply.(largeReply); ok {
		return large.encode()
	}
	return c.CodecV2.Marshal(reply)
}

func (c boundedCodec) Unmarshal(data mem.BufferSlice, into any) error {
	if message, ok := into.(proto.Message); ok && data.Len() > protoshape.Small {
		if err := protoshape.Check(message, data.Materialize()); err != nil {
			return err
		}
	}
	return c.CodecV2.Unmarshal(data, into)
}
