package ipc_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/internal/testutil"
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
	testutil.Must(t, client.Claim("ann"))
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
	testutil.Must(t, client.Claim("ann"))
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
	testutil.Must(t, bystander.Claim("bob"))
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

func TestClaimedNameCountsOnlyWhenOpen(t *testing.T) {
	open, keyed := serveTCP(t, newServer(config(true))), serveTCP(t, newServer(config(false)))
	for name, claim := range map[string]func(*testing.T, *hadooptest.Client, string){
		"directly": func(t *testing.T, client *hadooptest.Client, user string) { testutil.Must(t, client.Claim(user)) },
		"through SASL": func(t *testing.T, client *hadooptest.Client, user string) {
			_, err := client.Negotiate()
			testutil.Must(t, err)
			send(t, client, hadooptest.Frame(ipc.SASLCallID, &pb.RpcSasl{
				State: pb.RpcSasl_INITIATE.Enum(), Auths: []*pb.SaslAuth{{Method: new("SIMPLE"), Mechanism: new("")}},
			}), hadooptest.ContextFrame(user))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dial := func(address, user string) *hadooptest.Client {
				client := hadooptest.Dial(t, address)
				claim(t, client, user)
				return client
			}
			client := dial(open, "ann")
			wantUser(t, client, "ann")
			_, err := hadooptest.Call(client, ipc.Allocate, &pb.AllocateRequest{})
			wantClass(t, err, ipc.AccessDenied, string(token.KindMaster))
			_, err = whoAmI(dial(open, ""))
			wantClass(t, err, ipc.AccessDenied, "names no user")
			_, err = whoAmI(dial(keyed, "ann"))
			wantClass(t, err, ipc.AccessDenied, "muster hadoop config")
		})
	}
}

func TestTokenOpensOnlyItsOwnProtocol(t *testing.T) {
	address := serveTCP(t, newServer(config(true)))
	user := hadooptest.Dial(t, address)
	testutil.Must(t, user.LogIn(delegation(t, key, "ann", time.Hour)))
	wantUser(t, user, "ann")
	_, err := hadooptest.Call(user, ipc.Allocate, &pb.AllocateRequest{})
	wantClass(t, err, ipc.AccessDenied, string(token.KindMaster))

	issued, err := key.Issue(token.Identifier{Master: &pb.AMRMTokenIdentifier{AppAttemptId: &pb.ApplicationAttemptId{AttemptId: new(int32(7))}}}, "")
	testutil.Must(t, err)
	master := hadooptest.Dial(t, address)
	testutil.Must(t, master.LogIn(issued))
	if reply, err := hadooptest.Call(master, ipc.Allocate, &pb.AllocateRequest{}); err != nil || reply.GetResponseId() != 7 {
		t.Errorf("the server sees attempt %d (error: %v), want 7", reply.GetResponseId(), err)
	}
	_, err = whoAmI(master)
	wantClass(t, err, ipc.AccessDenied, "muster hadoop config")
}

func TestBadTokensAreRefused(t *testing.T) {
	address := serveTCP(t, newServer(config(false)))
	good := delegation(t, key, "ann", time.Hour)
	for name, tc := range map[string]struct {
		token *pb.Token
		want  string
	}{
		"another owner":     {&pb.Token{Identifier: bytes.Replace(good.Identifier, []byte("ann"), []byte("bob"), 1), Password: good.Password}, "password is wrong"},
		"no password":       {&pb.Token{Identifier: good.Identifier}, "password is wrong"},
		"another cluster's": {delegation(t, token.Key{ID: key.ID, Secret: make([]byte, token.SecretSize)}, "ann", time.Hour), "password is wrong"},
		"retired key":       {delegation(t, token.Key{ID: 2, Secret: key.Secret}, "ann", time.Hour), "no key 2"},
		"expired":           {delegation(t, key, "ann", -time.Second), "expired"},
		"empty":             {&pb.Token{}, "did not issue"},
	} {
		t.Run(name, func(t *testing.T) {
			client := hadooptest.Dial(t, address)
			wantClass(t, client.LogIn(tc.token), ipc.InvalidToken, tc.want)
			_, _ = client.Write(hadooptest.ContextFrame("ann"))
			if user, err := whoAmI(client); err == nil {
				t.Errorf("the connection went on as %q", user)
			}
		})
	}
}

func TestRecordedLoginCannotBeReplayed(t *testing.T) {
	address := serveTCP(t, newServer(config(false)))
	first, second := hadooptest.Dial(t, address), hadooptest.Dial(t, address)
	nonce, err := first.Negotiate()
	testutil.Must(t, err)
	recorded := hadooptest.Exchange(delegation(t, key, "ann", time.Hour), nonce)
	testutil.Must(t, first.Answer(recorded))
	_, err = second.Negotiate()
	testutil.Must(t, err)
	wantClass(t, second.Answer(recorded), ipc.InvalidToken, "password is wrong")
	wantUser(t, first, "ann")
}

func TestAdmitJudgesEveryCall(t *testing.T) {
	var deposed atomic.Bool
	cfg := config(true)
	cfg.Admit = func(context.Context, ipc.Caller) error {
		if deposed.Load() {
			return ipc.Standby.Errorf("not the leader")
		}
		return nil
	}
	client := hadooptest.Dial(t, serveTCP(t, newServer(cfg)))
	testutil.Must(t, client.Claim("ann"))
	wantUser(t, client, "ann")
	deposed.Store(true)
	_, err := whoAmI(client)
	wantClass(t, err, ipc.Standby, "not the leader")
}
