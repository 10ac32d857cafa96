package grpcapi

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/internal/grpclimit"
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

// largeReply counts against the agent's room until gRPC has sent or dropped it, which may be long after its call has ended.
type largeReply struct {
	message proto.Message
	// hold takes room for the bytes, and returns a function that gives it back.
	hold func(body []byte) (release func())
}

// outgoing returns what to send in place of a reply.
func (s *Server) outgoing(ctx context.Context, reply any) any {
	message := reply.(proto.Message)
	if proto.Size(message) <= cache.SmallReply {
		return reply
	}
	return largeReply{message, func(body []byte) func() {
		open, hangUp := grpclimit.Connection(ctx)
		release := s.cfg.Room.Track(&body[0], len(body), hangUp)
		stop := context.AfterFunc(open, release)
		return func() {
			stop()
			release()
		}
	}}
}

// encode does not copy the bytes that a read shares with its other callers.
func (r largeReply) encode() (mem.BufferSlice, error) {
	shared := r.message.ProtoReflect().GetUnknown()
	if len(shared) > 0 {
		r.message.ProtoReflect().SetUnknown(nil) // the message is this call's own
	}
	head, err := proto.Marshal(r.message)
	if err != nil {
		return nil, err
	}
	body := []byte(shared)
	if len(head) > len(body) {
		head, body = nil, append(head, body...)
	}
	return mem.BufferSlice{mem.SliceBuffer(head), mem.NewBuffer(&body, releasing(r.hold(body)))}, nil
}

// releasing is a pool of one buffer, which is how gRPC says that it is done with that.
type releasing func()

func (releasing) Get(length int) *[]byte { return new(make([]byte, length)) }
func (release releasing) Put(*[]byte)    { release() }

type meteredStream struct {
	grpc.ServerStream
	server *Server
}

func (s meteredStream) SendMsg(reply any) error {
	return s.ServerStream.SendMsg(s.server.outgoing(s.Context(), reply))
}
