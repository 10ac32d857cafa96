package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods by which clients run applications that bring their own masters.
var (
	NewApplication = Write[structs.None, wire.NewApplication]{declare("Outside.NewApplication", submitsWork)}
	SubmitExternal = Write[wire.ExternalSpec, structs.None]{declare("Outside.Submit", maySubmitExternal).
			audited(func(q *wire.ExternalSpec) action { return did("submit", q.ID.String()) })}
	KillExternal = Write[wire.Killing, structs.None]{declare("Outside.Kill", mayKill).
			audited(func(q *wire.Killing) action { return did("kill", q.ID.String()) })}
	// ApplicationReport is nil for an unknown ID.
	ApplicationReport  = Read[structs.ApplicationID, *view.ApplicationReport]{declare("Outside.Report", viewsExternal), hideDetails}
	ApplicationReports = Read[structs.None, []view.ApplicationReport]{declare("Outside.Reports", viewsWork[structs.None]), siftReports}
	NodeReports        = Read[structs.None, []view.NodeReport]{declare("Outside.Nodes", viewsWork[structs.None]), those(seesNodeReport)}
	QueueRights        = LeaderCall[structs.None, []view.QueueRights]{declare("Outside.QueueRights", viewsWork[structs.None])}
	// SigningKey is for a server's own front ends, to make and check tokens with.
	SigningKey = LeaderCall[structs.None, structs.SigningKey]{declare("Outside.SigningKey", servers[structs.None])}
)

// The methods of a master, whose credential is its attempt's secret on any cluster. Once
// the attempt is over, they fail with structs.NotFound.
var (
	RegisterMaster = Write[wire.Registering, wire.Registered]{declare("Master.Register", masters[wire.Registering])}
	// Allocate needs WithTimeout for its Wait.
	Allocate        = LeaderCall[wire.Allocating, wire.Allotment]{declare("Master.Allocate", masters[wire.Allocating])}
	FinishMaster    = Write[wire.Finishing, structs.None]{declare("Master.Finish", masters[wire.Finishing])}
	StartContainer  = Write[wire.Starting, structs.None]{declare("Master.StartContainer", masters[wire.Starting])}
	StopContainer   = Write[structs.ContainerID, structs.None]{declare("Master.StopContainer", masters[structs.ContainerID])}
	ContainerStatus = LeaderCall[structs.ContainerID, view.GrantReport]{declare("Master.ContainerStatus", masters[structs.ContainerID])}
)

// The methods about delegation tokens. RenewDelegation returns the new expiry.
var (
	Delegate         = Write[wire.Delegating, *structs.Token]{declare("Delegation.Get", mayDelegate).audited(describeAs[wire.Delegating]("delegation create"))}
	RenewDelegation  = Write[wire.Delegated, structs.Time]{declare("Delegation.Renew", isUser[wire.Delegated])}
	CancelDelegation = Write[wire.Delegated, structs.None]{declare("Delegation.Cancel", isUser[wire.Delegated]).audited(describeAs[wire.Delegated]("delegation cancel"))}
)

// The methods that Hadoop's protocols need beyond those of any external application.
var (
	Sizes = LeaderCall[structs.None, structs.Sizes]{declare("Outside.Sizes", sizesWork)}
	// AttemptSecret lets a node check the login of a master that has a container on it, and make that master's calls.
	AttemptSecret = LeaderCall[wire.AttemptOnNode, string]{
		declare("Node.AttemptSecret", nodeItself(func(v *wire.AttemptOnNode) string { return v.Node })),
	}
)

func sizesWork(c *Caller, q *structs.None) error {
	if _, isMaster := c.Attempt(); isMaster {
		return nil
	}
	return viewsWork(c, q)
}

// ErrNotAMaster answers a master's call that comes without an attempt's secret.
var ErrNotAMaster = structs.Errorf(structs.Denied,
	"Permission denied: only a master may make this call; send as the token its %s, or the one in an unmanaged application's report", structs.EnvMasterToken)

// Attempt returns the attempt whose secret the caller has shown, if it has.
func (c *Caller) Attempt() (structs.AttemptID, bool) { return structs.ParseAttemptID(c.Accessor) }

// masters only turns away those without a token. The handler asks for Caller.Attempt, as it must on an open cluster too.
func masters[Q any](c *Caller, _ *Q) error {
	if c.Accessor == structs.AnonymousID {
		return ErrNotAMaster
	}
	return nil
}

// isUser is the right of a call that the state machine judges by the caller's name.
func isUser[Q any](c *Caller, _ *Q) error {
	if _, isMaster := c.Attempt(); isMaster || c.Accessor == structs.AnonymousID {
		return c.Refuse("belongs to no user")
	}
	return nil
}

func mayDelegate(c *Caller, q *wire.Delegating) error {
	return cmp.Or(isUser(c, q), viewsWork(c, q))
}

func submitsWork(c *Caller, _ *structs.None) error { return c.NeedAny(acl.Queue, acl.Submit) }

func maySubmitExternal(c *Caller, s *wire.ExternalSpec) error {
	return c.Need(acl.Queue, s.Queue, acl.Submit)
}

// isListed reports whether an application's ACL names the caller. "*" means every user, and so no caller without a token.
func isListed(c *Caller, users structs.Users) bool {
	return isUser(c, &users) == nil && users.Has(c.User)
}

func mayKill(c *Caller, k *wire.Killing) error {
	if app := c.Records.Application(k.ID.Name()); app != nil && app.External != nil && isListed(c, app.External.Modifiers) {
		return nil
	}
	return mayManage(c, k.ID.Name())
}

func viewsExternal(c *Caller, id *structs.ApplicationID) error {
	if app := c.Records.Application(id.Name()); app != nil && app.External != nil && isListed(c, app.External.Viewers) {
		return nil
	}
	return views((*structs.ApplicationID).Name)(c, id)
}

func seesDetails(c *Caller, owner, queue string, o *structs.ExternalState) bool {
	return owner == c.User || c.Allows(acl.Queue, queue, acl.Write) || isListed(c, o.Viewers)
}

func withoutDetails(o structs.ExternalState) *structs.ExternalState {
	o.Contact, o.Diagnostics = structs.Contact{}, ""
	return &o
}

func hideDetails(c *Caller, r *view.ApplicationReport) *view.ApplicationReport {
	if r == nil || !c.Allows(acl.Queue, r.Queue, acl.Read) && !isListed(c, r.Viewers) {
		return nil
	}
	if r = new(*r); r.User != c.User || !c.Allows(acl.Queue, r.Queue, acl.Submit) {
		r.Secret = ""
	}
	if !seesDetails(c, r.User, r.Queue, &r.ExternalState) {
		r.ExternalState, r.Master = *withoutDetails(r.ExternalState), nil
		r.Containers, r.Waiting, r.Used = 0, 0, structs.Resources{}
	}
	return r
}

func siftReports(c *Caller, all []view.ApplicationReport) (visible []view.ApplicationReport) {
	for i := range all {
		if r := hideDetails(c, &all[i]); r != nil {
			visible = append(visible, *r)
		}
	}
	return visible
}

func seesNodeReport(c *Caller, n view.NodeReport) bool {
	return c.Allows(acl.Node, n.Node, acl.Read)
}
