package sdk

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/muster-cluster/muster/rpc/agonessdk"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

// UsualControlPort is where a Local takes its orders, unless it is given another port.
const UsualControlPort = 9359

// Local stands in for the cluster for one game on a developer's machine.
type Local struct {
	*Endpoint
	// ControlPort is the port that was bound for the allocation service's HTTP form,
	// and for POST /release, /drain and /reset.
	ControlPort int

	record *Record
	first  structs.GameServer
}

// OpenLocal serves a game server that starts as first, and tells say what becomes of it, a line at a time.
func OpenLocal(first structs.GameServer, options Options, controlPort int, log *slog.Logger, say func(string)) (*Local, error) {
	l := &Local{ControlPort: controlPort, first: first}
	g, err := new(structs.GameServer).Updated(structs.TimeOf(time.Now()), always(l.reset))
	if err != nil {
		return nil, err
	}
	l.record = NewRecord(g, structs.Now(), func(old, next *structs.GameServer) error {
		for _, line := range narrate(old, next) {
			say(line)
		}
		return nil
	})
	if l.Endpoint, err = NewServer(log).Open(l.record, options); err != nil {
		l.record.Close()
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle(AllocationRoute, AllocationHandler(l.allocate))
	mux.Handle("POST /release", order(release))
	mux.Handle("POST /drain", order(always(func(g *structs.GameServer, now structs.Time) {
		g.MarkDraining(structs.Drain{Reason: "drained by hand"}, now)
	})))
	mux.Handle("POST /reset", order(always(l.reset)))
	if err := l.listen("the control port", &l.ControlPort, newHTTPServer(mux, log).Serve); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

// Close frees the ports.
func (l *Local) Close() {
	l.Endpoint.Close()
	l.record.Close()
}

func order(change structs.GameChange) http.Handler {
	return route(camelCase, func(ctx context.Context, in *agonessdk.Empty) (*agonessdk.Empty, error) {
		return in, update(ctx, change)
	})
}

func (l *Local) reset(g *structs.GameServer, now structs.Time) {
	*g = l.first
	g.GameData, g.Identity.CreatedAt, g.Process.StartedAt = l.first.Clone(), now, now
}

func release(g *structs.GameServer, now structs.Time) error {
	if g.Claim == nil {
		return structs.Errorf(structs.Conflict, "the game server is %s, and has no claim to end", g.State())
	}
	g.Release(g.Claim.ID, now)
	return nil
}

func (l *Local) allocate(_ *http.Request, request wire.ClaimRequest) (*structs.GameServer, error) {
	if request.MaySpill() {
		return nil, structs.Errorf(structs.Invalid, "multiClusterSetting is enabled, but the local SDK has no peers; leave it out")
	}
	return l.record.Update(func(g *structs.GameServer, now structs.Time) error {
		if found := request.Candidates([]*structs.GameServer{g}); len(found) > 0 {
			return g.Accept(structs.GameOffer{ClaimID: uuid.NewString(), Selector: found[0].Selector, Patch: request.Patch}, now)
		}
		return structs.Errorf(structs.NoneFree, "no game server fits the claim: the only one is %s", describe(g))
	})
}
