package rpc

import (
	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// The methods about the catalog.
var (
	Register     = Write[wire.Registration, structs.None]{declare("Catalog.Register", mayRegister)}
	Deregister   = Write[wire.Deregistration, structs.None]{declare("Catalog.Deregister", mayDeregister)}
	Nodes        = Read[wire.NodeFilter, []*structs.Node]{declare("Catalog.Nodes", anybody[wire.NodeFilter]), those(seesNode)}
	NodeServices = Read[structs.Named, view.NodeServices]{declare("Catalog.NodeServices", anybody[structs.Named]), visibleOnNode}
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
		declare("Node.Sync", nodeItself(func(s *wire.NodeSync) string { return s.Node.Node })),
	}
)
