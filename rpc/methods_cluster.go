package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the cluster itself.
var (
	ServerStatus = ServerCall[structs.None, wire.ServerStatus]{declare("Status.Server", insiders[structs.None])}
	AppliedIndex = LeaderCall[structs.None, uint64]{declare("Status.AppliedIndex", servers[structs.None])}
	ForgetMember = LeaderCall[structs.Named, structs.None]{
		declare("Cluster.ForgetMember", needs[structs.Named](acl.Operator, acl.Write)).audited(describeFirst("force-leave")),
	}
)

// The methods that bind nodes to their keys.
var (
	// Enrol sends an HTTPS certificate at once, and another whenever that is due. A server gets empty ones.
	// It needs no right beyond the key file, which the caller proved when it connected.
	Enrol      = Stream[structs.Member, []byte]{declare("Keys.Enrol", anybody[structs.Member])}
	Depart     = LeaderCall[structs.Named, structs.None]{declare("Keys.Depart", nodeItself(nameOf)).audited(describeFirst("leave"))}
	RemoveNode = LeaderCall[wire.NodeRemoval, structs.None]{
		declare("Keys.RemoveNode", needs[wire.NodeRemoval](acl.Operator, acl.Write)).audited(func(q *wire.NodeRemoval) action {
			return action{name: "remove node", targets: []string{q.Node}, first: true}
		}),
	}
)

// The methods of a cluster's operators. A server is named by its name, ID or address.
var (
	// RaftPeers is a server's own view, without health, so it works with no leader.
	RaftPeers      = ServerCall[structs.None, view.ClusterHealth]{declare("Operator.Peers", needs[structs.None](acl.Operator, acl.Read))}
	ClusterHealth  = LeaderCall[structs.None, view.ClusterHealth]{declare("Operator.Health", needs[structs.None](acl.Operator, acl.Read))}
	RemovePeer     = LeaderCall[structs.Named, structs.None]{declare("Operator.RemovePeer", needs[structs.Named](acl.Operator, acl.Write)).audited(describeFirst("remove peer"))}
	TransferLeader = LeaderCall[structs.Named, structs.None]{declare("Operator.TransferLeader", needs[structs.Named](acl.Operator, acl.Write)).audited(describeFirst("transfer leader"))}
	MayLeave       = LeaderCall[structs.Named, structs.None]{declare("Operator.MayLeave", servers[structs.Named])}

	// A backup holds every token, so it takes the right that gives all others.
	SaveBackup    = Stream[structs.None, wire.BackupPiece]{declare("Operator.SaveBackup", managesRights[structs.None](acl.Write)).audited(describeAs[structs.None]("snapshot save"))}
	UploadBackup  = Write[wire.BackupPiece, structs.None]{declare("Operator.UploadBackup", managesRights[wire.BackupPiece](acl.Write))}
	RestoreBackup = Write[wire.Restoring, wire.Restored]{declare("Operator.RestoreBackup", managesRights[wire.Restoring](acl.Write)).audited(describeAs[wire.Restoring]("snapshot restore"))}

	Audit = Read[wire.AuditQuery, []*structs.AuditRecord]{declare("Operator.Audit", needs[wire.AuditQuery](acl.Audit, acl.Read)), whole[[]*structs.AuditRecord]}
)

// The methods of nodes, and those that are relayed to them.
var (
	Report = Write[wire.Report, *wire.OtherRun]{
		declare("Node.Report", nodeItself(func(r *wire.Report) string { return r.Node })),
	}
	Assignments = Stream[wire.Following, wire.Assignments]{declare("Node.Assignments", nodeItself(func(f *wire.Following) string { return f.Name }))}
	Answer      = LeaderCall[wire.NodeAnswer, structs.None]{
		declare("Node.Answer", nodeItself(func(a *wire.NodeAnswer) string { return a.Node })),
	}
	// Reloaded has no effect but its audit record. The agent has judged the caller.
	Reloaded = LeaderCall[wire.Reload, structs.None]{
		declare("Node.Reloaded", nodeItself(func(r *wire.Reload) string { return r.Node })).audited(func(r *wire.Reload) action {
			return did("reload", r.Node).with(r.BySignal, "by SIGHUP")
		}),
	}
	// Complain tells a server that a node cannot reach the leader, and Complaints lists the nodes that lately have.
	Complain   = ServerCall[structs.Named, structs.None]{declare("Node.Complain", nodeItself(nameOf))}
	Complaints = ServerCall[structs.None, []string]{declare("Node.Complaints", insiders[structs.None])}

	// LocateLogs judges a query as Logs would, and names the container's node. That node's agent can then answer without the leader carrying the output.
	LocateLogs = LeaderCall[wire.LogQuery, string]{
		declare("Work.LocateLogs", managesContainer(mayReadLogs, func(q *wire.LogQuery) string { return q.Container })),
	}
	Logs = LeaderCall[wire.LogQuery, wire.LogChunk]{
		declare("Work.Logs", managesContainer(mayReadLogs, func(q *wire.LogQuery) string { return q.Container })),
	}
	Exec = LeaderCall[wire.ExecStep, wire.ExecReply]{
		declare("Work.Exec", mayEnter).audited(describeExecStep),
	}
	Usage = LeaderCall[structs.Named, []view.Usage]{declare("Work.Usage", views(nameOf))}
)

// The methods that count and page. No ACL filter can take a thing out of a count, so
// their handlers look through the caller's Authorizer instead.
var (
	Overview         = Read[structs.None, view.Overview]{declare("Summary.Overview", anybody[structs.None]), whole[view.Overview]}
	NodeSummaries    = Read[structs.None, []view.NodeSummary]{declare("Summary.Nodes", anybody[structs.None]), whole[[]view.NodeSummary]}
	ServiceSummaries = Read[structs.None, []view.ServiceSummary]{declare("Summary.Services", anybody[structs.None]), whole[[]view.ServiceSummary]}
	InstancePage     = Read[view.InstancePageQuery, view.Page[view.CheckServiceNode]]{
		declare("Summary.Instances", anybody[view.InstancePageQuery]), whole[view.Page[view.CheckServiceNode]],
	}
	ContainerPage = Read[view.ContainerPageQuery, view.Page[*structs.Container]]{
		declare("Summary.Containers", views(func(q *view.ContainerPageQuery) string { return q.Application })), whole[view.Page[*structs.Container]],
	}
)

// Authorizer returns what the caller may see, which is what the ACL filters let through.
func (c *Caller) Authorizer() view.Authorizer { return authorizer{c} }

type authorizer struct{ *Caller }

func (s authorizer) SeesNode(name string) bool    { return s.Allows(acl.Node, name, acl.Read) }
func (s authorizer) SeesService(name string) bool { return s.Allows(acl.Service, name, acl.Read) }
func (s authorizer) SeesQueue(name string) bool   { return s.Allows(acl.Queue, name, acl.Read) }
func (s authorizer) SeesRoom() bool               { return viewsWork(s.Caller, &structs.None{}) == nil }

func (s authorizer) SeesKeysUnder(prefix string) bool {
	return s.NeedAll(acl.Key, prefix, acl.Read) == nil
}

func (s authorizer) SeesContainersOf(application string) bool {
	return s.IsUnlimited() || seesContainersOf(s.Caller, application)
}

// The methods about policies, roles and tokens.
var (
	// OwnRights lets an agent judge the requests that it answers itself.
	OwnRights = Read[structs.None, acl.Grant]{declare("ACL.OwnRights", anybody[structs.None]), whole[acl.Grant]}
	OwnToken  = Read[structs.None, *structs.Token]{declare("ACL.OwnToken", hasToken), whole[*structs.Token]}

	SavePolicy = Write[wire.Saving[structs.Policy], *structs.Policy]{declare("ACL.SavePolicy", managesRights[wire.Saving[structs.Policy]](acl.Write)).
			audited(describeSaving("policy", describePolicy))}
	DeletePolicy = Write[structs.Link, structs.None]{declare("ACL.DeletePolicy", managesRights[structs.Link](acl.Write)).audited(describeLink("policy delete"))}
	Policy       = Read[structs.Link, *structs.Policy]{declare("ACL.Policy", managesRights[structs.Link](acl.Read)), whole[*structs.Policy]}
	Policies     = Read[structs.None, []*structs.Policy]{declare("ACL.Policies", managesRights[structs.None](acl.Read)), whole[[]*structs.Policy]}

	SaveRole = Write[wire.Saving[structs.Role], *structs.Role]{declare("ACL.SaveRole", managesRights[wire.Saving[structs.Role]](acl.Write)).
			audited(describeSaving("role", describeRole))}
	DeleteRole = Write[structs.Link, structs.None]{declare("ACL.DeleteRole", managesRights[structs.Link](acl.Write)).audited(describeLink("role delete"))}
	Role       = Read[structs.Link, *structs.Role]{declare("ACL.Role", managesRights[structs.Link](acl.Read)), whole[*structs.Role]}
	Roles      = Read[structs.None, []*structs.Role]{declare("ACL.Roles", managesRights[structs.None](acl.Read)), whole[[]*structs.Role]}

	SaveToken = Write[wire.Saving[structs.Token], *structs.Token]{declare("ACL.SaveToken", managesRights[wire.Saving[structs.Token]](acl.Write)).
			audited(describeSaving("token", describeToken))}
	DeleteToken = Write[structs.Named, structs.None]{declare("ACL.DeleteToken", managesRights[structs.Named](acl.Write)).audited(named("token delete"))}
	Token       = Read[structs.Named, *structs.Token]{declare("ACL.Token", managesRights[structs.Named](acl.Read)), hideSecret}
	Tokens      = Read[structs.None, []*structs.Token]{declare("ACL.Tokens", managesRights[structs.None](acl.Read)), hideSecrets}
)

func managesRights[Q any](level acl.Level) Right[Q] { return needs[Q](acl.ACL, level) }

func hasToken(c *Caller, _ *structs.None) error {
	if c.Accessor == structs.AnonymousID {
		return structs.ErrNoSuchToken
	}
	return nil
}

// hideSecret keeps a caller that may only read tokens from using them.
func hideSecret(c *Caller, token *structs.Token) *structs.Token {
	if token != nil && !c.Allows(acl.ACL, "", acl.Write) {
		token = new(*token)
		token.SecretID = "<hidden>"
	}
	return token
}

func hideSecrets(c *Caller, tokens []*structs.Token) (hidden []*structs.Token) {
	for _, token := range tokens {
		hidden = append(hidden, hideSecret(c, token))
	}
	return hidden
}
