package proxy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/internal/testutil"
	"github.com/muster-cluster/muster/structs/wire"
)

func connectedPair(t *testing.T) (a, b *net.TCPConn) {
	listener := testutil.Listen(t)
	dialled, err := net.Dial("tcp", listener.Addr().String())
	testutil.Must(t, err)
	accepted, err := listener.Accept()
	testutil.Must(t, err)
	t.Cleanup(func() { closeAll([]net.Conn{dialled, accepted}) })
	return dialled.(*net.TCPConn), accepted.(*net.TCPConn)
}

func someIdentity(t *testing.T) *identity {
	root, rootKey, err := spiffe.NewAuthority("test", time.Now(), time.Hour)
	authority, unread := spiffe.OpenAuthority(root, rootKey)
	key, encoded := spiffe.NewKey()
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	chain, unsigned := authority.SignLeaf(spiffe.ID{TrustDomain: "test", Datacenter: "dc1", Service: "db"}, public, time.Now(), time.Hour)
	id, unusable := newIdentity(&wire.Leaf{Chain: chain, Key: encoded})
	testutil.Must(t, cmp.Or(err, unread, unsigned, unusable))
	return id
}

// path is a connection through two proxies.
type path struct {
	caller, program *net.TCPConn
	// link is the first proxy's socket to the second. ended gets a value from each as it is done.
	link  *net.TCPConn
	ended chan struct{}
}

// newPath gives ctx to the second proxy.
func newPath(ctx context.Context, t *testing.T) path {
	p, id := path{ended: make(chan struct{}, 2)}, someIdentity(t)
	var in, far, out *net.TCPConn
	p.caller, in = connectedPair(t)
	p.link, far = connectedPair(t)
	out, p.program = connectedPair(t)
	client, server := newSocket(p.link), newSocket(far)
	run := func(ctx context.Context, caller, callee end) {
		if cmp.Or(caller.secured, callee.secured).HandshakeContext(t.Context()) == nil {
			join(ctx, caller, callee, &meter{})
		}
		p.ended <- struct{}{}
	}
	go run(t.Context(), end{socket: newSocket(in)}, end{client, tls.Client(client, id.ownClient)})
	go run(ctx, end{server, tls.Server(server, id.server)}, end{socket: newSocket(out)})
	_, err := p.caller.Write([]byte{0})
	_, unread := p.program.Read([]byte{0})
	testutil.Must(t, cmp.Or(err, unread))
	return p
}

func expectReset(t *testing.T, conn *net.TCPConn) {
	t.Helper()
	if _, err := io.ReadAll(conn); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("it ended with %v, and not with a reset", err)
	}
}

func TestBytesOfAnySizeArriveInOrderAfterAHalfClose(t *testing.T) {
	t.Parallel()
	p, random := newPath(t.Context(), t), rand.New(rand.NewPCG(testutil.Seed(t), 0))
	sent := make([]byte, 4<<20)
	for i := range sent {
		sent[i] = byte(random.Uint32())
	}
	go func() {
		for rest := sent; len(rest) > 0; {
			n, _ := p.caller.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(18)))])
			rest = rest[max(n, 1):]
		}
		_ = p.caller.CloseWrite()
	}()
	request, err := io.ReadAll(p.program)
	testutil.Must(t, err)
	go func() {
		_, _ = p.program.Write(request)
		p.program.Close()
	}()
	if got, err := io.ReadAll(p.caller); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("%d bytes came back, and then %v", len(got), err)
	}
	<-p.ended
	<-p.ended
}

func TestABreakNeverLooksLikeTheEnd(t *testing.T) {
	t.Parallel()
	p := newPath(t.Context(), t)
	reset(p.program)
	expectReset(t, p.caller)

	p = newPath(t.Context(), t)
	testutil.Must(t, p.link.CloseWrite()) // with no word of that in TLS
	expectReset(t, p.program)
}

func TestAHalfClosedConnectionEndsWhenItIsRevoked(t *testing.T) {
	t.Parallel()
	ctx, revoke := context.WithCancel(t.Context())
	p := newPath(ctx, t)
	testutil.Must(t, p.caller.CloseWrite())
	_, err := io.ReadAll(p.program)
	testutil.Must(t, err)
	revoke()
	expectReset(t, p.caller)
	<-p.ended
	<-p.ended
}

func TestTheBalancerTakesTurnsAmongTheBest(t *testing.T) {
	t.Parallel()
	target := func(address string, standing wire.Standing) wire.Target {
		return wire.Target{Address: address, Standing: standing, Ports: []wire.TargetPort{{Listens: 80, Count: 2, Number: 1}}}
	}
	b := (*entry)(nil).nextBalancer(wire.Targets{Instances: []wire.Target{target("draining", wire.TargetDraining), target("a", 0), target("b", 0)}})
	order := func() (hosts string) {
		choices, err := b.order(81)
		testutil.Must(t, err)
		for _, c := range choices {
			hosts += c.address + " "
		}
		return hosts
	}
	if got := order() + order(); got != "a:2 b:2 draining:2 b:2 a:2 draining:2 " && got != "b:2 a:2 draining:2 a:2 b:2 draining:2 " {
		t.Errorf("the turns are %s", got)
	}
	if b.note(choice{address: "a:2"}, false); order() != "b:2 draining:2 a:2 " {
		t.Errorf("after a failure the order is %s", order())
	}
	_, err := b.order(82)
	testutil.ErrorContains(t, err, "no TCP port 82")
}
