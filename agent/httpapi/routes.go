package httpapi

// route is one method and path. A last parameter takes the rest of the path, since IDs may hold slashes.
type route struct {
	pattern string
	serve   func(*call) error
}

var routes = []route{
	{"GET /v1/status/leader", statusLeader},
	{"GET /v1/status/peers", statusPeers},

	{"GET /v1/agent/self", agentSelf},
	{"GET /v1/agent/members", agentMembers},
	{"PUT /v1/agent/join/{address...}", agentJoin},
	{"PUT /v1/agent/leave", agentLeave},
	{"PUT /v1/agent/force-leave/{node...}", agentForceLeave},

	{"PUT /v1/catalog/register", catalogRegister},
	{"PUT /v1/catalog/deregister", catalogDeregister},
	{"GET /v1/catalog/datacenters", catalogDatacenters},
	{"GET /v1/catalog/nodes", catalogNodes},
	{"GET /v1/catalog/node/{node...}", catalogNode},
	{"GET /v1/catalog/services", catalogServices},
	{"GET /v1/catalog/service/{service...}", catalogService},
	{"GET /v1/health/service/{service...}", healthService},

	{"GET /v1/kv/{key...}", kvGet},
	{"PUT /v1/kv/{key...}", kvPut},
	{"DELETE /v1/kv/{key...}", kvDelete},

	{"GET /v1/applications", listApplications},
	{"PUT /v1/applications", submitApplications},
	{"GET /v1/application/{name}", getApplication},
	{"DELETE /v1/application/{name}", deleteApplication},
	{"PUT /v1/application/{name}/scale", scaleApplication},
	{"PUT /v1/application/{name}/stop", stopApplication},
	{"GET /v1/containers", listContainers},
	{"GET /v1/container/{id}/logs", containerLogs},
	{"GET /v1/workers", listWorkers},
}
