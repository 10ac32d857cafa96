package rpc

import (
	"errors"
	"iter"
	"strconv"
	"time"

	"github.com/muster-cluster/muster/structs"
)

// Limits of blocking reads.
const (
	DefaultWait = 5 * time.Minute
	MaxWait     = 10 * time.Minute
)

// maxMessageBytes bounds a reply; a listing of the whole store must fit.
const maxMessageBytes = 256 << 20

// maxRequestBytes bounds a request.
const maxRequestBytes = 8 << 20

const serviceName = "muster.internal.Server"

// method is what is known of a call without knowing its types.
type method struct {
	name string
	// newest is set for a call whose request has a field that the first format lacks.
	newest *structs.NewField
}

// Name returns the name under which the method is declared.
func (m method) Name() string { return m.name }

func (m method) path() string { return "/" + serviceName + "/" + m.wireName() }

// declared lists every method, so that a server can check that it has
// bound them all. A name is part of the protocol between agents, and never changes.
var declared []interface{ Name() string }

// Read is a query of the replicated state. It can block, and has a consistency.
type Read[Q, R any] struct {
	guard[Q]
	aclFilter ACLFilter[R]
}

// Write is one command in the log. It is applied at most once, however often it is sent.
type Write[Q, R any] struct{ guard[Q] }

// LeaderCall is answered from the leader's memory, and is harmless to repeat.
type LeaderCall[Q, R any] struct{ guard[Q] }

// ServerCall is answered by any server, about itself, and is harmless to repeat.
type ServerCall[Q, R any] struct{ guard[Q] }

// Stream is a sequence of messages from the leader.
type Stream[Q, R any] struct{ guard[Q] }

// Consistency says how fresh a read must be.
type Consistency string

// The consistencies.
const (
	// Default is answered by a server that believes itself the leader.
	Default Consistency = ""
	// Consistent has the leader first confirm with a quorum that it still is one.
	Consistent Consistency = "consistent"
	// Stale is answered by any server that has caught up once.
	Stale Consistency = "stale"
)

// Options shape a read.
type Options struct {
	Consistency Consistency `codec:"c,omitempty"`
	// After, if set, holds the read until the result's index is greater or Wait is over.
	After uint64        `codec:"a,omitempty"`
	Wait  time.Duration `codec:"w,omitempty"`
	// Have is the index of a result that the caller holds. If that is still the
	// index, the reply says Unchanged and has no body.
	Have uint64 `codec:"h,omitempty"`
	// Epoch, if set, is the one in which After and Have count. In any other the read is answered at once, whole.
	Epoch uint64 `codec:"e,omitempty"`
	// Rights is the Meta.Rights of the result that the caller holds. If it has changed, so may the result have.
	Rights uint64 `codec:"r,omitempty"`
	// MostBytes, if set, has a larger result withheld, so that the caller can first make room for it.
	MostBytes int `codec:"m,omitempty" since:"2,optional"`
}

// Meta describes the result of a read.
type Meta struct {
	// Epoch names the history that Index counts in. Indexes of different epochs cannot be compared.
	Epoch       uint64        `codec:"e,omitempty"`
	Index       uint64        `codec:"i,omitempty"`
	Unchanged   bool          `codec:"u,omitempty"`
	KnownLeader bool          `codec:"k,omitempty"`
	LastContact time.Duration `codec:"l,omitempty"`
	// Rights is the version of the caller's rights, and Filtered is set if they hid anything.
	Rights   uint64 `codec:"r,omitempty"`
	Filtered bool   `codec:"f,omitempty"`
	// Withheld, if set, is about the size of a result that has been left out.
	Withheld int `codec:"w,omitempty"`
}

// Request is a call as its handler receives it.
type Request[Q any] struct {
	Options    Options         `codec:"o"`
	Call       *structs.CallID `codec:"c,omitempty"`
	Body       *Q              `codec:"b"`
	Credential Credential      `codec:"w"`
	Source     *Source         `codec:"s,omitempty" since:"2,optional"`
	// Caller and the rest are set by the server, before the handler runs.
	Caller   *Caller `codec:"-"`
	describe func(*Q) action
	class    structs.AuditClass
}

type response[R any] struct {
	Meta     Meta           `codec:"m"`
	Body     R              `codec:"b"`
	Error    *structs.Error `codec:"e,omitempty"`
	Redirect *Redirect      `codec:"r,omitempty"`
}

func respond[R any](body R, meta Meta, err error) *response[R] {
	if redirect, ok := errors.AsType[*Redirect](err); ok {
		return &response[R]{Redirect: redirect}
	}
	return &response[R]{Body: body, Meta: meta, Error: structs.AsError(err)}
}

func (r *response[R]) err() error {
	switch {
	case r.Redirect != nil:
		return r.Redirect
	case r.Error != nil:
		return r.Error
	}
	return nil
}

// Redirect is a server's answer that the call should be made again, elsewhere or later.
type Redirect struct {
	// Leader is the leader's address, if the server knows it.
	Leader string
	// Uncertain is set if a write may have reached the log.
	Uncertain bool
}

func (r *Redirect) Error() string { return "this server is not the leader" }

// msgpackCodec is gRPC's codec on the server port.
type msgpackCodec struct{}

func (msgpackCodec) Name() string                       { return "msgpack" }
func (msgpackCodec) Marshal(v any) ([]byte, error)      { return structs.Wire.Marshal(v) }
func (msgpackCodec) Unmarshal(data []byte, v any) error { return structs.Wire.Unmarshal(data, v) }

// A server passes over the fields of a request that it does not know. So that no setting is dropped in silence, a request
// with a field of a later format goes to the method's name for that format, such as "Work.Submit@2". An older server has no such name.

// forRequest returns the method as it must be called with this body.
func forRequest[Q any](m method, body *Q) method {
	for field := range structs.NewFields(body) {
		if !field.Optional && (m.newest == nil || field.Since > m.newest.Since) {
			m.newest = field
		}
	}
	return m
}

func (m method) wireName() string {
	if m.newest == nil {
		return m.name
	}
	return m.nameAt(m.newest.Since)
}

// wireNames yields each name under which this build serves the method.
func (m method) wireNames() iter.Seq[string] {
	return func(yield func(string) bool) {
		for format := structs.Format1; format <= structs.FormatVersion && yield(m.nameAt(format)); {
			format++
		}
	}
}

func (m method) nameAt(format int) string {
	if format == structs.Format1 {
		return m.name
	}
	return m.name + "@" + strconv.Itoa(format)
}

// unknownTo is the error for a server that has no such name.
func (m method) unknownTo(address string) error {
	what := m.name
	if m.newest != nil {
		what += " with " + m.newest.Name
	}
	return structs.Errorf(structs.Conflict, "server %s does not know %s; upgrade the servers first", address, what)
}
