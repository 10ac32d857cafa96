package grpcapi

import (
	"context"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-cluster/muster/agent/cache"
	"github.com/muster-cluster/muster/rpc"
	"github.com/muster-cluster/muster/rpc/musterv1"
	"github.com/muster-cluster/muster/structs"
)

const (
	// indexField is the number of Index in the reply to every read.
	indexField = 1
	// watchPause separates a watch's tries while there is no leader.
	watchPause = 100 * time.Millisecond
)

var consistencies = map[musterv1.Consistency]rpc.Consistency{
	musterv1.Consistency_CONSISTENCY_DEFAULT:    rpc.Default,
	musterv1.Consistency_CONSISTENCY_CONSISTENT: rpc.Consistent,
	musterv1.Consistency_CONSISTENCY_STALE:      rpc.Stale,
}

type readRequest interface {
	GetOptions() *musterv1.ReadOptions
	GetScope() *musterv1.Scope
}

type indexed interface {
	proto.Message
	GetIndex() uint64
}

// read is a query whose reply is an M. The reply is encoded once for all who ask.
type read[M indexed] struct {
	server *Server
	query  cache.Query[[]byte]
	opts   rpc.Options
	// refused is why the request cannot be served.
	refused error
}

// newRead keys the query by its reply's type, so no two methods may convert to the same.
func newRead[Q, R any, M indexed](s *Server, req readRequest, method rpc.Read[Q, R], q *Q, convert func(R) M) read[M] {
	var none M
	key, err := structs.Stored.Marshal(q)
	r := read[M]{server: s, refused: err}
	r.query = cache.NewQuery(string(proto.MessageName(none))+"/"+string(key), s.cfg.Client, method, q,
		func(result R) ([]byte, error) { return proto.Marshal(convert(result)) })
	if r.refused == nil {
		r.opts, r.refused = s.readOptions(req)
	}
	return r
}

func (s *Server) readOptions(req readRequest) (rpc.Options, error) {
	opts := req.GetOptions()
	wait := opts.GetWait().AsDuration()
	if wait < 0 {
		return rpc.Options{}, structs.Errorf(structs.Invalid, "Wait is %s; give a positive duration, or none for %s", wait, rpc.DefaultWait)
	}
	return rpc.Options{Consistency: consistencies[opts.GetConsistency()], After: opts.GetIndex(), Wait: min(wait, rpc.MaxWait)}, s.checkScope(req.GetScope())
}

func (r read[M]) once(ctx context.Context) (none M, _ error) {
	if r.refused != nil {
		return none, r.refused
	}
	reply, err := r.server.replies.Get(ctx, r.query, r.opts)
	if err != nil {
		return none, err
	}
	return r.message(reply), grpc.SetHeader(ctx, metadata.Pairs(
		"muster-known-leader", strconv.FormatBool(reply.KnownLeader),
		"muster-last-contact-ms", strconv.FormatInt(reply.LastContact.Milliseconds(), 10),
	))
}

// watch sends each new result until ctx ends. Only a caller that has had no answer
// is told of an outage; for one that has, the last result stays the best there is.
func (r read[M]) watch(ctx context.Context, send func(M) error) error {
	if r.refused != nil {
		return r.refused
	}
	// Invariant: the caller has the result at known, whose Epoch is 0 until a server has answered.
	known := rpc.Meta{Index: r.opts.After}
	for opts := (rpc.Options{Consistency: r.opts.Consistency}); ; {
		reply, err := r.server.replies.Get(ctx, r.query, opts)
		if known.Epoch != 0 && structs.CodeOf(err) == structs.Unavailable {
			if !rpc.Sleep(ctx, watchPause) {
				return ctx.Err()
			}
			opts.After = 0 // the servers may come back with another history
			continue
		} else if err != nil {
			return err
		}
		if reply.Index > known.Index || known.Epoch != 0 && known.Epoch != reply.Epoch {
			if err := send(r.message(reply)); err != nil {
				return err
			}
			known.Index = reply.Index
		}
		known.Epoch, opts.After = reply.Epoch, known.Index
	}
}

// message wraps the shared bytes as unknown fields, which protobuf sends as they are.
func (read[M]) message(reply *cache.Reply[[]byte]) M {
	var none M
	m := none.ProtoReflect().New()
	m.Set(m.Descriptor().Fields().ByNumber(indexField), protoreflect.ValueOfUint64(reply.Index))
	m.SetUnknown(reply.Value)
	return m.Interface().(M)
}
