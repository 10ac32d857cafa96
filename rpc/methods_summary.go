package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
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
