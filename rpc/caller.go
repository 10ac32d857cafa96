package rpc

import (
	"context"
	"net"
	"net/netip"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/peer"

	"github.com/muster-cluster/muster/rpc/keys"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/wire"
)

// Credential is what a front end knows of its caller. The zero value is an
// anonymous caller on another machine, who has the fewest rights.
type Credential struct {
	Token string `codec:"t,omitempty"`
	// Loopback is set if the caller is on the agent's own machine.
	Loopback bool `codec:"l,omitempty"`
	// User is the name that the caller gives itself, which counts only on an open cluster.
	User string `codec:"u,omitempty"`
}

// Or gives the credential a token, unless it has one other than the anonymous.
func (c Credential) Or(token string) Credential {
	if token != "" && (c.Token == "" || c.Token == structs.AnonymousSecret) {
		c.Token = token
	}
	return c
}

// IsLoopback reports whether a caller's address, with its port, is on this machine.
func IsLoopback(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	return err == nil && parsed.Addr().IsLoopback()
}

type credentialKey struct{}

// WithCredential returns a context whose calls are made for that caller.
func WithCredential(ctx context.Context, c Credential) context.Context {
	return context.WithValue(ctx, credentialKey{}, c)
}

// CredentialOf returns whom a context's calls are made for.
func CredentialOf(ctx context.Context) Credential {
	c, _ := ctx.Value(credentialKey{}).(Credential)
	return c
}

// Caller is who makes a call, as a server has established it.
type Caller struct {
	*acl.Rights
	Origin
	// Open is set on a cluster without keys, where all may do all.
	Open bool
	// Stranger is set for an anonymous caller on another machine.
	Stranger bool
	// Version changes whenever the rights do. It is 0 if they cannot.
	Version  uint64
	Records  Records
	Policies PolicyReader
}

// PolicyReader answers what takes the parsing of policies other than the caller's.
type PolicyReader interface {
	// RightsOf returns what a token with these policies may do.
	RightsOf(ids []string) (*acl.Rights, error)
	// Reserves reports whether some policy's job rule keeps a name for its holders.
	Reserves(name string) bool
}

// Records is what a Right may look up, since a call can touch more than it names.
type Records interface {
	Node(name string) *structs.Node
	NodeByID(id string) *structs.Node
	Service(node, id string) *structs.NodeService
	Check(node, id string) *structs.HealthCheck
	Session(id string) *structs.Session
	Application(name string) *structs.Application
	Pipeline(job string) []*structs.Application
	RestartedWith(job string) []*structs.Application
	Container(id string) *structs.Container
	TemplateOf(*structs.Container) *structs.Template
	RollbackTemplates(fleet string, revision int) (current, target *structs.Template)
	Intention(*wire.IntentionName) *structs.Intention
	PreparedQuery(id string) *structs.PreparedQuery
	VolumeSets(application string) []*structs.VolumeSet
}

// Freshness is how new a server's state must be for it to judge a call.
type Freshness int

// The degrees of freshness.
const (
	// AnyState is for a server that may have only just started. It knows no stored token yet.
	AnyState Freshness = iota
	CaughtUp
	Leading
)

// Authenticator establishes who callers are.
type Authenticator interface {
	// Identify returns a *Redirect if this server's state is not fresh enough.
	Identify(context.Context, Credential, Freshness) (*Caller, error)
	// RightsChanged returns a channel that is closed at the next change of anybody's
	// rights, and a function to call when done with it.
	RightsChanged() (changed <-chan struct{}, done func())
}

// allowAll lets everybody do everything.
type allowAll struct{}

func (allowAll) Identify(_ context.Context, c Credential, _ Freshness) (*Caller, error) {
	return OpenCaller(c), nil
}

func (allowAll) RightsChanged() (<-chan struct{}, func()) { return nil, func() {} }

// OpenCaller returns the caller on a cluster without keys.
func OpenCaller(c Credential) *Caller { return &Caller{Rights: acl.Unlimited("", c.User), Open: true} }

// Origin is the agent that made a call, as far as its key proves that. On an open
// cluster, and for an agent that has yet to enrol or was removed, it is the zero value.
type Origin struct {
	// Node is the name to which the agent's key is bound.
	Node string
	// Server is set if it has proved that it holds the server key.
	Server bool
}

type (
	originKey struct{}
	peerKey   struct{}
)

// OriginOf returns who made the call that a handler serves. It looks anew each
// time, so a long call sees that its node has been removed.
func OriginOf(ctx context.Context) Origin {
	if origin, ok := ctx.Value(originKey{}).(func() Origin); ok {
		return origin()
	}
	return Origin{}
}

// PeerOf returns what the agent that made a call has proved, enrolled or not.
func PeerOf(ctx context.Context) keys.Peer {
	if local, ok := ctx.Value(peerKey{}).(keys.Peer); ok {
		return local
	}
	if remote, ok := peer.FromContext(ctx); ok {
		if proof, ok := remote.AuthInfo.(peerInfo); ok {
			return keys.Peer(proof)
		}
	}
	return keys.Peer{}
}

// SetOrigins has origins say which agent a peer is. One for which that fails can
// only enrol. Call it before any call is served.
func (s *Server) SetOrigins(origins func(keys.Peer) (Origin, error)) { s.origins = origins }

// withOrigin gives a handler's context its origin.
func (s *Server) withOrigin(ctx context.Context, m method) (context.Context, error) {
	if s.origins == nil {
		return ctx, nil
	}
	caller := PeerOf(ctx)
	if _, err := s.origins(caller); err != nil && m.name != Enrol.name {
		return ctx, err
	}
	return context.WithValue(ctx, originKey{}, func() Origin {
		origin, _ := s.origins(caller) // a failure gives the zero value
		return origin
	}), nil
}

// muxCredentials pass to gRPC's handlers what Mux has found in its own handshake.
type muxCredentials struct {
	credentials.TransportCredentials
}

func newMuxCredentials() muxCredentials { return muxCredentials{insecure.NewCredentials()} }

func (muxCredentials) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if keyed, ok := conn.(*keys.Conn); ok {
		return conn, peerInfo(keyed.Peer), nil
	}
	return conn, peerInfo{}, nil
}

type peerInfo keys.Peer

func (peerInfo) AuthType() string { return "muster" }
