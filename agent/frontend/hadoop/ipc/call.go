package ipc

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/muster-cluster/muster/internal/protoshape"
	"github.com/muster-cluster/muster/rpc/hadooppb"
)

// ProtocolVersion is the version of each of YARN's protocols.
const ProtocolVersion = 1

type call struct {
	header  *hadooppb.RpcRequestHeader
	method  hadooppb.RequestHeader
	request Frame
}

type methodName struct {
	protocol Protocol
	name     string
}

type handler func(context.Context, Caller, Frame) (proto.Message, error)

// Handle makes s answer a method, and must be called before Serve. Calls run side by
// side, even those of one connection; ctx ends with the connection, or when the client
// will have given up. An error reaches the client as the class that ClassOf gives.
func Handle[Request, Reply proto.Message](s *Server, method Method[Request, Reply], handle func(context.Context, Caller, Request) (Reply, error)) {
	name := methodName{method.Protocol, method.Name}
	if _, served := s.cfg.Protocols[method.Protocol]; !served || s.handlers[name] != nil {
		panic(fmt.Sprintf("ipc: %s has a handler already, or %s has no policy", method.Name, method.Protocol))
	}
	s.handlers[name] = func(ctx context.Context, caller Caller, frame Frame) (proto.Message, error) {
		request := method.NewRequest()
		if err := frame.Next(request); err != nil {
			return nil, IllegalArgument.Errorf("read the request of %s: %w", method.Name, err)
		}
		return handle(ctx, caller, request)
	}
}

// answer runs a call, and returns the frame to send back.
func (s *Server) answer(ctx context.Context, caller Caller, call *call) []byte {
	// The protocol is each call's own. That in the connection context binds nobody.
	protocol, name := Protocol(call.method.GetDeclaringClassProtocolName()), call.method.GetMethodName()
	policy, served := s.cfg.Protocols[protocol]
	handle := s.handlers[methodName{protocol, name}]
	switch version := call.method.GetClientProtocolVersion(); {
	case !served:
		return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_NO_SUCH_PROTOCOL,
			NoSuchProtocol.Errorf("this port does not serve the protocol %.200q", protocol))
	case !policy.allows(caller):
		return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_APPLICATION, denial(protocol, policy))
	case version != ProtocolVersion:
		return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_RPC_VERSION_MISMATCH,
			VersionMismatch.Errorf("the client speaks version %d of %s, and this server %d", version, protocol, ProtocolVersion))
	case handle == nil:
		return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_NO_SUCH_METHOD,
			NoSuchMethod.Errorf("muster does not serve the method %.200q of %s", name, protocol))
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if s.cfg.Admit != nil {
		if err := s.cfg.Admit(ctx, caller); err != nil {
			return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_APPLICATION, err)
		}
	}
	reply, err := handle(ctx, caller, call.request)
	if err != nil {
		return encodeFailure(call.header, hadooppb.RpcResponseHeader_ERROR_APPLICATION, err)
	}
	return encodeReply(call.header, reply)
}

func denial(protocol Protocol, policy Policy) error {
	switch {
	case policy.Token == "":
		return AccessDenied.Errorf("%s takes no tokens here", protocol)
	case protocol == ClientProtocol:
		return errNeedsToken
	}
	return AccessDenied.Errorf("%s needs a token of kind %s", protocol, policy.Token)
}

func replyHeader(to *hadooppb.RpcRequestHeader, status hadooppb.RpcResponseHeader_RpcStatus) *hadooppb.RpcResponseHeader {
	return &hadooppb.RpcResponseHeader{
		CallId: new(uint32(to.GetCallId())), Status: &status, ServerIpcVersionNum: new(uint32(Version)),
		ClientId: to.ClientId, RetryCount: to.RetryCount,
	}
}

func encodeReply(to *hadooppb.RpcRequestHeader, reply proto.Message) []byte {
	frame, err := EncodeFrame(replyHeader(to, hadooppb.RpcResponseHeader_SUCCESS), reply)
	if err != nil {
		return encodeFailure(to, hadooppb.RpcResponseHeader_ERROR_SERIALIZING_RESPONSE, fmt.Errorf("encode the reply: %w", err))
	}
	return frame
}

func encodeFailure(to *hadooppb.RpcRequestHeader, code hadooppb.RpcResponseHeader_RpcErrorCode, cause error) []byte {
	status := hadooppb.RpcResponseHeader_ERROR
	if code >= hadooppb.RpcResponseHeader_FATAL_UNKNOWN {
		status = hadooppb.RpcResponseHeader_FATAL
	}
	header := replyHeader(to, status)
	header.ErrorDetail, header.ExceptionClassName, header.ErrorMsg = &code, new(string(ClassOf(cause))), new(cause.Error())
	frame, err := EncodeFrame(header)
	if err != nil {
		panic(err) // replyHeader sets every required field
	}
	return frame
}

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
