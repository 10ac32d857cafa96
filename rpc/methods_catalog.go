package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about the catalog.
var (
	Register     = Write[structs.Registration, structs.None]{declare("Catalog.Register", mayRegister)}
	Deregister   = Write[structs.Deregistration, structs.None]{declare("Catalog.Deregister", mayDeregister)}
	Nodes        = Read[structs.NodeFilter, []*structs.Node]{declare("Catalog.Nodes", anybody[structs.NodeFilter]), those(seesNode)}
	NodeServices = Read[structs.Named, structs.NodeServices]{declare("Catalog.NodeServices", anybody[structs.Named]), visibleOnNode}
	Services     = Read[structs.NodeFilter, map[string][]string]{declare("Catalog.Services", anybody[structs.NodeFilter]), visibleServices}
	Addresses    = Read[structs.None, map[string]string]{declare("Catalog.Addresses", anybody[structs.None]), visibleAddresses}
	Instances    = Read[structs.ServiceQuery, []structs.CheckServiceNode]{declare("Catalog.Instances", mayListInstances), those(seesInstance)}
	AllInstances = Read[structs.NodeFilter, []structs.CheckServiceNode]{declare("Catalog.AllInstances", anybody[structs.NodeFilter]), those(seesInstance)}
	Checks       = Read[structs.CheckQuery, []*structs.HealthCheck]{declare("Catalog.Checks", anybody[structs.CheckQuery]), those(seesCheck)}
)
