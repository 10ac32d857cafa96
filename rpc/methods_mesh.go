package rpc

import (
	"cmp"
	"context"
	"crypto/x509"
	"time"

	"github.com/muster-cluster/muster/internal/spiffe"
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about intentions.
var (
	SaveIntention = Write[wire.IntentionSaving, *structs.Intention]{declare("Intention.Save", maySaveIntention).audited(func(q *wire.IntentionSaving) action {
		return did("intention save", q.Intention.Destination).with(true, "%s", &q.Intention)
	})}
	DeleteIntention = Write[wire.IntentionName, structs.None]{declare("Intention.Delete", mayChangeIntention).audited(func(q *wire.IntentionName) action {
		return did("intention delete", cmp.Or(q.ID, q.Destination)).with(q.ID == "", "from %s", q.Source)
	})}
	Intention = Read[wire.IntentionName, *structs.Intention]{
		declare("Intention.Get", readsIntentions[wire.IntentionName]), func(c *Caller, i *structs.Intention) *structs.Intention {
			if i == nil || !seesIntention(c, i) {
				return nil
			}
			return i
		},
	}
	Intentions = Read[wire.IntentionQuery, []*structs.Intention]{declare("Intention.List", mayMatchIntentions), those(seesIntention)}
	Authorize  = Read[wire.Connection, wire.Authorization]{declare("Intention.Check", mayCheckConnection), whole[wire.Authorization]}
)

// The methods about certificates, and about how the mesh stands.
var (
	Roots      = Read[structs.None, wire.Trust]{declare("Connect.Roots", insiders[structs.None]), whole[wire.Trust]}
	RotateRoot = Write[wire.Rotation, *structs.CARoot]{declare("Connect.Rotate", needs[wire.Rotation](acl.Operator, acl.Write)).audited(func(q *wire.Rotation) action {
		return did("mesh rotate").with(q.DropOld, "dropping the old roots")
	})}
	// SignLeaf is called through IssueLeaf.
	SignLeaf    = LeaderCall[wire.LeafRequest, wire.Leaf]{declare("Connect.Sign", mayHaveLeaf)}
	ExplainMesh = LeaderCall[structs.Named, []string]{declare("Connect.Explain", views(nameOf))}
	// Callers names only the applications that the caller may see.
	Callers = LeaderCall[structs.Named, []view.ServiceCaller]{declare("Connect.Callers", func(c *Caller, q *structs.Named) error {
		return mayCheckConnection(c, &wire.Connection{Destination: q.Name})
	})}
)

// The methods by which a node keeps its proxy current.
var (
	NodeRoots      = Read[wire.MeshQuery, wire.Trust]{declare("Node.Roots", ownProxy), whole[wire.Trust]}
	NodeIntentions = Read[wire.MeshQuery, []*structs.Intention]{declare("Node.Intentions", ownProxy), whole[[]*structs.Intention]}
	NodeTargets    = Read[wire.MeshQuery, wire.Targets]{declare("Node.Targets", ownProxy), whole[wire.Targets]}
	ReportMesh     = Write[wire.MeshReport, structs.None]{declare("Node.ReportMesh", nodeItself(func(q *wire.MeshReport) string { return q.Node }))}

	ownProxy = nodeItself(func(q *wire.MeshQuery) string { return q.Node })
)

func maySaveIntention(c *Caller, q *wire.IntentionSaving) error {
	if err := c.NeedIntention(q.Intention.Destination, acl.Write); err != nil || !q.ByID {
		return err
	}
	return mayChangeIntention(c, &wire.IntentionName{ID: q.Intention.ID})
}

func mayChangeIntention(c *Caller, q *wire.IntentionName) error {
	if found := c.Records.Intention(q); found != nil {
		return c.NeedIntention(found.Destination, acl.Write)
	} else if q.ID == "" {
		return c.NeedIntention(q.Destination, acl.Write)
	}
	return readsIntentions(c, q)
}

func readsIntentions[Q any](c *Caller, _ *Q) error {
	return c.NeedIntention(structs.AnyService, acl.Read)
}

func mayMatchIntentions(c *Caller, q *wire.IntentionQuery) error {
	err := readsIntentions(c, q)
	for _, name := range append(q.Sources[:len(q.Sources):len(q.Sources)], q.Destinations...) {
		err = cmp.Or(err, c.NeedIntention(name, acl.Read))
	}
	return err
}

func seesIntention(c *Caller, i *structs.Intention) bool {
	return c.NeedIntention(i.Destination, acl.Read) == nil || i.Source != structs.AnyService && c.Allows(acl.Intention, i.Source, acl.Read)
}

func mayCheckConnection(c *Caller, q *wire.Connection) error {
	if q.TrustDomain != "" {
		return c.Need(acl.Service, q.Destination, acl.Write)
	}
	return c.Need(acl.Service, q.Destination, acl.Read)
}

// mayHaveLeaf leaves it to the handler whether a node runs the service.
func mayHaveLeaf(c *Caller, q *wire.LeafRequest) error {
	if q.Node != "" {
		return ownProxy(c, &wire.MeshQuery{Node: q.Node})
	}
	return c.Need(acl.Service, q.Service, acl.Write)
}

// mayJoinMesh is for a submitter, whose containers would have the application's name as their identity.
func mayJoinMesh(c *Caller, spec *structs.Spec) (err error) {
	for _, u := range spec.Template.Upstreams {
		err = cmp.Or(err, c.Need(acl.Service, spec.Name, acl.Write), c.Need(acl.Service, u.Service, acl.Read))
	}
	return err
}

// IssueLeaf makes a key, and has the leader sign it. node is empty if it is for the caller in ctx.
func IssueLeaf(ctx context.Context, c *Client, node, service string) (*wire.Leaf, error) {
	key, encoded := spiffe.NewKey()
	public, _ := x509.MarshalPKIXPublicKey(key.Public()) // it knows the curve
	leaf, err := SignLeaf.Call(ctx, c, &wire.LeafRequest{Node: node, Service: service, PublicKey: public})
	if err != nil {
		return nil, err
	}
	// That leaves two days for an outage. The wall clock counts, as it does for whoever checks the certificate.
	leaf.Key, leaf.RenewAt = encoded, time.Now().Round(0).Add(wire.LeafLife/3)
	return &leaf, nil
}
