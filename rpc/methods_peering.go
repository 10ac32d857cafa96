package rpc

import (
	"cmp"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about peerings and exports. Establish is called with wire.EstablishTimeout.
var (
	GenerateToken = LeaderCall[wire.PeeringRequest, string]{declare("Peering.GenerateToken", orOperator[wire.PeeringRequest](acl.Peering, acl.Write)).audited(func(q *wire.PeeringRequest) action {
		return did("peering generate-token", q.Name)
	})}
	Establish = LeaderCall[wire.PeeringRequest, structs.None]{declare("Peering.Establish", orOperator[wire.PeeringRequest](acl.Peering, acl.Write)).audited(func(q *wire.PeeringRequest) action {
		return did("peering establish", q.Name)
	})}
	DeletePeering = Write[structs.Named, structs.None]{declare("Peering.Delete", orOperator[structs.Named](acl.Peering, acl.Write)).audited(func(q *structs.Named) action { return did("peering delete", q.Name) })}
	// Peerings returns the named one, or without a name all.
	Peerings = Read[structs.Named, []view.Peering]{declare("Peering.List", orOperator[structs.Named](acl.Peering, acl.Read)), whole[[]view.Peering]}
	// PeerDatacenters is for whoever may see some node, as the name of this cluster's is.
	PeerDatacenters = Read[structs.None, wire.PeerDatacenters]{declare("Peering.Datacenters", anybody[structs.None]), func(c *Caller, all wire.PeerDatacenters) wire.PeerDatacenters {
		if c.NeedAny(acl.Node, acl.Read) != nil {
			return nil
		}
		return all
	}}

	SaveExports = Write[wire.ExportsSaving, bool]{declare("Exports.Save", orOperator[wire.ExportsSaving](acl.Mesh, acl.Write)).audited(func(q *wire.ExportsSaving) action {
		if q.Entry == nil {
			return did("exports delete")
		}
		return did("exports save", structs.Each(q.Entry.Services, func(s structs.ExportedService) string { return s.Name })...)
	})}
	ExportsEntry = Read[structs.None, *structs.ExportedServices]{declare("Exports.Get", orOperator[structs.None](acl.Mesh, acl.Read)), whole[*structs.ExportedServices]}
	Exports      = Read[structs.None, []structs.ExportedService]{declare("Exports.List", orOperator[structs.None](acl.Mesh, acl.Read)), whole[[]structs.ExportedService]}
)

// The methods about prepared queries. PreparedQueries returns the one with an ID, or without one all.
var (
	SaveQuery = Write[wire.QuerySaving, string]{declare("Query.Save", maySaveQuery).audited(func(q *wire.QuerySaving) action {
		return did("query save", cmp.Or(q.Query.Name, q.Query.ID)).with(true, "for service %s", q.Query.Service.Service)
	})}
	DeleteQuery     = Write[structs.Named, structs.None]{declare("Query.Delete", mayChangeQuery).audited(func(q *structs.Named) action { return did("query delete", q.Name) })}
	PreparedQueries = Read[structs.Named, []*structs.PreparedQuery]{declare("Query.List", anybody[structs.Named]), those(func(c *Caller, q *structs.PreparedQuery) bool {
		return c.Allows(acl.Query, q.Name, acl.Read)
	})}
	ExecuteQuery = Read[wire.QueryExecution, view.QueryResult]{declare("Query.Execute", anybody[wire.QueryExecution]), visibleResult}
)

// orOperator is a right that, as in Consul, follows the operator's unless a rule names it.
func orOperator[Q any](resource acl.Resource, level acl.Level) Right[Q] {
	return func(c *Caller, _ *Q) error {
		if c.AllowsOrOperator(resource, level) {
			return nil
		}
		return c.Need(resource, "", level)
	}
}

// mayExport is for a submitter, since a fleet's export covers every instance of the service with its name.
func mayExport(c *Caller, spec *structs.Spec) error {
	if len(spec.ExportTo)+len(spec.ClaimsFrom) == 0 {
		return nil
	}
	return c.Need(acl.Service, spec.Name, acl.Write)
}

// MayClaimOfPeer is the right to a peer's fleet: that to this cluster's of the same name, or without one to write the service.
func MayClaimOfPeer(c *Caller, fleet string) error {
	if c.Open || c.Records.Application(fleet) != nil {
		return MayClaim(c, fleet)
	}
	return c.Need(acl.Service, fleet, acl.Write)
}

func maySaveQuery(c *Caller, q *wire.QuerySaving) error {
	err := cmp.Or(c.Need(acl.Query, q.Query.Name, acl.Write), c.Need(acl.Service, q.Query.Service.Service, acl.Read))
	if err == nil && q.Replace {
		return mayChangeQuery(c, &structs.Named{Name: q.Query.ID})
	}
	return err
}

func mayChangeQuery(c *Caller, id *structs.Named) error {
	if q := c.Records.PreparedQuery(id.Name); q != nil {
		return c.Need(acl.Query, q.Name, acl.Write)
	}
	return c.NeedAny(acl.Query, acl.Write)
}

// visibleResult has a query not exist for a caller that may not see its service.
func visibleResult(c *Caller, r view.QueryResult) view.QueryResult {
	if r.Query == nil || !c.Allows(acl.Service, r.Query.Service.Service, acl.Read) {
		return view.QueryResult{}
	}
	r.Nodes = those(seesInstance)(c, r.Nodes)
	return r
}
