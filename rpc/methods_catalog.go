package rpc

import (
	"cmp"
	"maps"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/acl"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the catalog.
var (
	Register     = Write[wire.Registration, structs.None]{declare("Catalog.Register", mayRegister).auditedOn(structs.AuditCatalog, describeRegistration)}
	Deregister   = Write[wire.Deregistration, structs.None]{declare("Catalog.Deregister", mayDeregister).auditedOn(structs.AuditCatalog, describeDeregistration)}
	Nodes        = Read[wire.NodeFilter, []*structs.Node]{declare("Catalog.Nodes", anybody[wire.NodeFilter]), those(seesNode)}
	NodeServices = Read[wire.NodeQuery, view.NodeServices]{declare("Catalog.NodeServices", anybody[wire.NodeQuery]), visibleOnNode}
	Services     = Read[wire.NodeFilter, map[string][]string]{declare("Catalog.Services", anybody[wire.NodeFilter]), visibleServices}
	Addresses    = Read[structs.None, map[string]string]{declare("Catalog.Addresses", anybody[structs.None]), visibleAddresses}
	Instances    = Read[wire.ServiceQuery, []view.CheckServiceNode]{declare("Catalog.Instances", mayListInstances), those(seesInstance)}
	AllInstances = Read[wire.NodeFilter, []view.CheckServiceNode]{declare("Catalog.AllInstances", anybody[wire.NodeFilter]), those(seesInstance)}
	Checks       = Read[wire.CheckQuery, []*structs.HealthCheck]{declare("Catalog.Checks", anybody[wire.CheckQuery]), those(seesCheck)}
)

// The methods of an agent's anti-entropy.
var (
	AgentEntries = Read[structs.Named, view.NodeServices]{declare("Node.Entries", nodeItself(nameOf)), whole[view.NodeServices]}
	SyncNode     = Write[wire.NodeSync, structs.None]{
		declare("Node.Sync", nodeItself(func(s *wire.NodeSync) string { return s.Node.Node })).auditedOn(structs.AuditCatalog, describeSync),
	}
)

// mayRegister needs the right to write each record, both as it is and as it would be.
func mayRegister(c *Caller, r *wire.Registration) error {
	return cmp.Or(mayWriteNode(c, r), mayWriteEntries(c, r))
}

// mayWriteEntries judges the service and the checks of a registration.
func mayWriteEntries(c *Caller, r *wire.Registration) (err error) {
	node := r.Node.Node
	if r.Service != nil {
		err = cmp.Or(MayWriteService(c.Rights, r.Service), MayWriteService(c.Rights, c.Records.Service(node, r.Service.ID)))
	}
	for _, check := range r.Checks {
		err = cmp.Or(err, mayWriteCheck(c, c.Records.Check(node, check.CheckID)))
		if service := c.Records.Service(node, check.ServiceID); service != nil {
			err = cmp.Or(err, MayWriteService(c.Rights, service))
		} else if r.Service == nil || r.Service.ID != check.ServiceID {
			err = cmp.Or(err, c.Need(acl.Node, node, acl.Write))
		}
	}
	return err
}

func mayWriteNode(c *Caller, r *wire.Registration) error {
	node, current := &r.Node, c.Records.Node(r.Node.Node)
	unchanged := current != nil && (r.SkipNodeUpdate ||
		node.ID == current.ID && node.Locality == current.Locality && node.Node == current.Node && node.Address == current.Address &&
			maps.Equal(node.TaggedAddresses, current.TaggedAddresses) && maps.Equal(node.Meta, current.Meta))
	if unchanged && (r.Service != nil || len(r.Checks) > 0) {
		return nil
	}
	if renamed := c.Records.NodeByID(node.ID); renamed != nil {
		if err := c.Need(acl.Node, renamed.Node, acl.Write); err != nil {
			return err
		}
	}
	return c.Need(acl.Node, node.Node, acl.Write)
}

// MayWriteService is the right to register or remove an instance. Nil needs none.
func MayWriteService(r *acl.Rights, service *structs.NodeService) error {
	if service == nil {
		return nil
	}
	err := r.Need(acl.Service, service.Service, acl.Write)
	if service.Kind == structs.KindConnectProxy {
		err = cmp.Or(err, r.Need(acl.Service, service.Proxy.DestinationServiceName, acl.Write))
	}
	return err
}

func mayWriteCheck(c *Caller, check *structs.HealthCheck) error {
	switch {
	case check == nil:
		return nil
	case check.ServiceID == "":
		return c.Need(acl.Node, check.Node, acl.Write)
	}
	return c.Need(acl.Service, check.ServiceName, acl.Write)
}

// mayDeregister lets the writer of a node remove anything on it.
func mayDeregister(c *Caller, d *wire.Deregistration) error {
	err := c.Need(acl.Node, d.Node, acl.Write)
	if service := c.Records.Service(d.Node, d.ServiceID); err != nil && service != nil {
		return MayWriteService(c.Rights, service)
	}
	if check := c.Records.Check(d.Node, d.CheckID); err != nil && check != nil && d.ServiceID == "" {
		return mayWriteCheck(c, check)
	}
	return err
}

// mayListInstances guards a service's proxies, which the ACL filter knows only by their own names.
func mayListInstances(c *Caller, q *wire.ServiceQuery) error {
	if q.Connect {
		return c.Need(acl.Service, q.Service, acl.Read)
	}
	return nil
}

func seesNode(c *Caller, node *structs.Node) bool { return c.Allows(acl.Node, node.Node, acl.Read) }

func seesService(c *Caller, s *structs.NodeService) bool {
	return c.Allows(acl.Service, s.Service, acl.Read)
}

func seesCheck(c *Caller, check *structs.HealthCheck) bool {
	return c.Allows(acl.Node, check.Node, acl.Read) && (check.ServiceID == "" || c.Allows(acl.Service, check.ServiceName, acl.Read))
}

func seesInstance(c *Caller, i view.CheckServiceNode) bool {
	return seesNode(c, i.Node) && seesService(c, i.Service)
}

func visibleOnNode(c *Caller, n view.NodeServices) view.NodeServices {
	if n.Node == nil || !seesNode(c, n.Node) {
		return view.NodeServices{}
	}
	return view.NodeServices{Node: n.Node, Services: those(seesService)(c, n.Services), Checks: those(seesCheck)(c, n.Checks)}
}

func visibleServices(c *Caller, tags map[string][]string) map[string][]string {
	tags = maps.Clone(tags)
	maps.DeleteFunc(tags, func(service string, _ []string) bool { return !c.Allows(acl.Service, service, acl.Read) })
	return tags
}

func visibleAddresses(c *Caller, services map[string]string) map[string]string {
	services = maps.Clone(services)
	maps.DeleteFunc(services, func(_, service string) bool { return !c.Allows(acl.Service, service, acl.Read) })
	return services
}
