package ipc_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-cluster/muster/agent/frontend/hadoop/hadooptest"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/ipc"
	"github.com/muster-cluster/muster/agent/frontend/hadoop/token"
	"github.com/muster-cluster/muster/internal/testutil"
	pb "github.com/muster-cluster/muster/rpc/hadooppb"
)

var key = token.Key{ID: 1, Secret: bytes.Repeat([]byte("k"), token.SecretSize)}

func wantClass(t *testing.T, err error, class ipc.Class, text string) {
	t.Helper()
	if ipc.ClassOf(err) != class || !strings.Contains(err.Error(), text) {
		t.Errorf("got %s: %v, want %s with %q", ipc.ClassOf(err), err, class, text)
	}
}

func delegation(t testing.TB, signer token.Key, owner string, life time.Duration) *pb.Token {
	t.Helper()
	issued, err := signer.Issue(token.Identifier{
		Delegation: &pb.YARNDelegationTokenIdentifier{Owner: &owner, MaxDate: new(time.Now().Add(life).UnixMilli())},
	}, "")
	testutil.Must(t, err)
	return issued
}

// config is a resource manager's. An open one takes clients at their word.
func config(open bool) ipc.Config {
	return ipc.Config{
		Protocols: map[ipc.Protocol]ipc.Policy{
			ipc.ClientProtocol: {Simple: open, Token: token.KindDelegation},
			ipc.MasterProtocol: {Token: token.KindMaster},
		},
		Identify: func(_ context.Context, identifier []byte) ([]byte, ipc.Caller, error) {
			id, password, err := token.Keys{key}.Password(identifier, time.Now())
			return password, ipc.Caller{User: id.Delegation.GetOwner(), Token: id}, err
		},
		Logger: slog.New(slog.DiscardHandler),
	}
}

// newServer answers GetQueueInfo with a queue named after the caller, unless the
// request names "fail", or begins with "wait", which lasts until the call is given up.
func newServer(cfg ipc.Config) *ipc.Server {
	server := ipc.NewServer(cfg)
	ipc.Handle(server, ipc.GetQueueInfo, func(ctx context.Context, caller ipc.Caller, request *pb.GetQueueInfoRequest) (*pb.GetQueueInfoResponse, error) {
		switch name := request.GetQueueName(); {
		case name == "fail":
			return nil, errors.New("no such queue")
		case strings.HasPrefix(name, "wait"):
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return &pb.GetQueueInfoResponse{QueueInfo: &pb.QueueInfo{QueueName: &caller.User}}, nil
	})
	ipc.Handle(server, ipc.Allocate, func(_ context.Context, caller ipc.Caller, _ *pb.AllocateRequest) (*pb.AllocateResponse, error) {
		return &pb.AllocateResponse{ResponseId: caller.Token.Master.GetAppAttemptId().AttemptId}, nil
	})
	return server
}

func queueCall(callID int32, name string) []byte {
	return hadooptest.CallFrame(callID, ipc.GetQueueInfo, &pb.GetQueueInfoRequest{QueueName: &name})
}

func whoAmI(client *hadooptest.Client) (string, error) {
	reply, err := hadooptest.Call(client, ipc.GetQueueInfo, &pb.GetQueueInfoRequest{})
	return reply.GetQueueInfo().GetQueueName(), err
}

func wantUser(t *testing.T, client *hadooptest.Client, want string) {
	t.Helper()
	if got, err := whoAmI(client); err != nil || got != want {
		t.Errorf("the server sees the user %q (error: %v), want %q", got, err, want)
	}
}

func serve(t *testing.T, server *ipc.Server, listener net.Listener) {
	done := make(chan error)
	go func() { done <- server.Serve(t.Context(), listener) }()
	t.Cleanup(func() { testutil.Must(t, <-done) })
}

func serveTCP(t *testing.T, server *ipc.Server) string {
	listener := testutil.Listen(t)
	serve(t, server, listener)
	return listener.Addr().String()
}

// pipes is a listener without sockets or buffers, for tests on a simulated clock.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func servePipes(t *testing.T, server *ipc.Server) *pipes {
	p := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	serve(t, server, p)
	return p
}

func (p *pipes) dial() *hadooptest.Client {
	client, server := net.Pipe()
	p.conns <- server
	return &hadooptest.Client{Conn: client}
}

func (p *pipes) dialAs(t *testing.T, user string) *hadooptest.Client {
	client := p.dial()
	testutil.Must(t, client.Claim(user))
	return client
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.conns:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{Name: "pipes"} }

func send(t *testing.T, client *hadooptest.Client, parts ...[]byte) {
	t.Helper()
	_, err := client.Write(bytes.Join(parts, nil))
	testutil.Must(t, err)
}
