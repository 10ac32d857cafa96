package rpc

import "github.com/muster-cluster/muster/structs"

// The methods about the catalog.
var (
	Register     = Write[structs.Registration, structs.None]{declare("Catalog.Register")}
	Deregister   = Write[structs.Deregistration, structs.None]{declare("Catalog.Deregister")}
	Nodes        = Read[structs.NodeFilter, []*structs.Node]{declare("Catalog.Nodes")}
	NodeServices = Read[structs.Named, structs.NodeServices]{declare("Catalog.NodeServices")}
	Services     = Read[structs.NodeFilter, map[string][]string]{declare("Catalog.Services")}
	Instances    = Read[structs.ServiceQuery, []structs.CheckServiceNode]{declare("Catalog.Instances")}
	Addresses    = Read[structs.None, map[string]string]{declare("Catalog.Addresses")}
)
