package ipc_test

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

func length(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }

// largestCall returns a call of exactly ipc.MaxFrame bytes.
func largestCall(name string) []byte {
	padded := func(n int) []byte { return queueCall(1, name+strings.Repeat(" ", n)) }
	const guess = ipc.MaxFrame - 1000
	return padded(guess + ipc.MaxFrame - len(padded(guess)[4:]))
}

func TestFailedCallLeavesConnectionOpen(t *testing.T) {
	client := hadooptest.Dial(t, serveTCP(t, newServer(config(true))))
	must(t, client.Claim("ann"))
	method := func(version uint64) *pb.RequestHeader {
		return &pb.RequestHeader{MethodName: new("getQueueInfo"), DeclaringClassProtocolName: new(string(ipc.ClientProtocol)), ClientProtocolVersion: &version}
	}
	for name, tc := range map[string]struct {
		frame []byte
		class ipc.Class
		code  pb.RpcResponseHeader_RpcErrorCode
		text  string
	}{
		"plain error": {queueCall(9, "fail"), ipc.Failure, pb.RpcResponseHeader_ERROR_APPLICATION, "no such queue"},
		"no request":  {hadooptest.Frame(9, method(1)), ipc.IllegalArgument, pb.RpcResponseHeader_ERROR_APPLICATION, "getQueueInfo"},
		"version":     {hadooptest.Frame(9, method(2)), ipc.VersionMismatch, pb.RpcResponseHeader_ERROR_RPC_VERSION_MISMATCH, "version 2"},
		"method":      {hadooptest.CallFrame(9, ipc.GetContainers, nil), ipc.NoSuchMethod, pb.RpcResponseHeader_ERROR_NO_SUCH_METHOD, "getContainers"},
		"protocol":    {hadooptest.CallFrame(9, ipc.StopContainers, nil), ipc.NoSuchProtocol, pb.RpcResponseHeader_ERROR_NO_SUCH_PROTOCOL, "ContainerManagement"},
	} {
		t.Run(name, func(t *testing.T) {
			send(t, client, tc.frame)
			header, err := client.Receive(&pb.GetQueueInfoResponse{})
			wantClass(t, err, tc.class, tc.text)
			if header.GetCallId() != 9 || header.GetStatus() != pb.RpcResponseHeader_ERROR || header.GetErrorDetail() != tc.code {
				t.Errorf("got the header %v, want an error %s for call 9", header, tc.code)
			}
			wantUser(t, client, "ann")
		})
	}
}

func TestCallsAreAnsweredOutOfOrder(t *testing.T) {
	client := hadooptest.Dial(t, serveTCP(t, newServer(config(true))))
	must(t, client.Claim("ann"))
	send(t, client, queueCall(0, "wait"), hadooptest.Frame(ipc.PingCallID), largestCall(""))
	header, err := client.Receive(&pb.GetQueueInfoResponse{})
	if err != nil || header.GetCallId() != 1 || string(header.GetClientId()) != "hadooptest" {
		t.Errorf("got the header %v (error: %v), want that of call 1, with the client's ID", header, err)
	}
}

type badStream struct {
	bytes []byte
	text  string
}

func badStreams() map[string]badStream {
	simple, sasl := hadooptest.Opening(ipc.AuthNone), hadooptest.Opening(ipc.AuthSASL)
	loggedIn := slices.Concat(simple, hadooptest.ContextFrame("ann"))
	writable, _ := ipc.EncodeFrame(&pb.RpcRequestHeader{RpcKind: pb.RpcKind_RPC_WRITABLE.Enum(), CallId: new(int32(1)), ClientId: []byte{}})
	return map[string]badStream{
		"HTTP":               {[]byte("GET / HTTP/1.1\r\n\r\n"), "only Hadoop IPC"},
		"old version":        {[]byte("hrpc\x08\x00\x00"), "version 8"},
		"unknown auth":       {hadooptest.Opening(0x50), "protocol 80"},
		"call before login":  {slices.Concat(simple, queueCall(1, "")), "IpcConnectionContext"},
		"context for SASL":   {slices.Concat(sasl, hadooptest.ContextFrame("ann")), "RpcSasl"},
		"SASL out of order":  {slices.Concat(sasl, hadooptest.Frame(ipc.SASLCallID, &pb.RpcSasl{State: pb.RpcSasl_SUCCESS.Enum()})), "NEGOTIATE"},
		"oversized login":    {slices.Concat(simple, length(ipc.MaxLoginFrame+1)), "limit is 16384"},
		"oversized call":     {slices.Concat(loggedIn, length(ipc.MaxFrame+1), make([]byte, 1<<16)), "limit is 4194304"},
		"negative length":    {slices.Concat(loggedIn, length(1<<32-1)), "limit is 4194304"},
		"empty frame":        {slices.Concat(loggedIn, length(0)), "header"},
		"message past frame": {slices.Concat(loggedIn, length(2), []byte{9, 0}), "header"},
		"header without ID":  {slices.Concat(loggedIn, length(1), []byte{0}), "header"},
		"no method":          {slices.Concat(loggedIn, hadooptest.Frame(1)), "method's name"},
		"second context":     {slices.Concat(loggedIn, hadooptest.ContextFrame("root")), "after the login"},
		"not protobuf":       {slices.Concat(loggedIn, writable), "RPC_WRITABLE"},
	}
}

func TestMalformedStreamEndsOnlyItsConnection(t *testing.T) {
	address := serveTCP(t, newServer(config(true)))
	bystander := hadooptest.Dial(t, address)
	must(t, bystander.Claim("bob"))
	for name, stream := range badStreams() {
		t.Run(name, func(t *testing.T) {
			client := hadooptest.Dial(t, address)
			send(t, client, stream.bytes)
			header, err := client.Receive(&pb.GetQueueInfoResponse{})
			if header.GetStatus() != pb.RpcResponseHeader_FATAL || !strings.Contains(err.Error(), stream.text) {
				t.Errorf("got %s: %v, want FATAL with %q", header.GetStatus(), err, stream.text)
			}
			if _, err := client.Receive(&pb.GetQueueInfoResponse{}); !errors.Is(err, io.EOF) {
				t.Errorf("after the refusal: got %v, want the end", err)
			}
			wantUser(t, bystander, "bob")
		})
	}
}

// FuzzConnection checks that any input ends, leaves nothing running and harms nobody else.
func FuzzConnection(f *testing.F) {
	for _, stream := range badStreams() {
		f.Add(stream.bytes[:min(len(stream.bytes), 1024)])
	}
	f.Add(slices.Concat(hadooptest.Opening(ipc.AuthNone), hadooptest.ContextFrame("ann"), queueCall(1, "wait"), queueCall(2, "")))
	f.Add(slices.Concat(hadooptest.Opening(ipc.AuthSASL),
		hadooptest.Frame(ipc.SASLCallID, &pb.RpcSasl{State: pb.RpcSasl_NEGOTIATE.Enum()}),
		hadooptest.Frame(ipc.SASLCallID, &pb.RpcSasl{
			State: pb.RpcSasl_INITIATE.Enum(), Token: []byte(`username="YW5u",cnonce="a\"b",response=00`),
			Auths: []*pb.SaslAuth{{Method: new("TOKEN"), Mechanism: new("DIGEST-MD5")}},
		})))
	f.Fuzz(func(t *testing.T, input []byte) {
		synctest.Test(t, func(t *testing.T) {
			listener := servePipes(t, newServer(config(true)))
			client := listener.dial()
			go func() { _, _ = client.Write(input) }()
			_, _ = io.Copy(io.Discard, client)
			wantUser(t, listener.dialAs(t, "bob"), "bob")
		})
	})
}
