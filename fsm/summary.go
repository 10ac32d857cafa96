package fsm

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Overview sums up the cluster, and finds what needs attention.
func (s *State) Overview(authz view.Authorizer, _ *structs.None) (o view.Overview) {
	var concerns []view.Concern
	for _, node := range s.NodeSummaries(authz, nil) {
		worker := s.visibleWorker(authz, node.Name)
		if worker != nil && worker.SilentSince == 0 {
			o.Capacity, o.Used = o.Capacity.Plus(worker.Capacity), o.Used.Plus(worker.Used)
		}
		concerns = append(concerns, node.Concerns(s.checksOf(node.Name, ""), worker)...)
	}
	for app := range applications.scan(s, "") {
		if authz.SeesQueue(app.Queue) {
			status := s.briefStatus(app)
			o.Containers, o.Held = o.Containers+status.Live, o.Held+status.Held
			concerns = append(concerns, status.Concerns()...)
		}
	}
	o.SetConcerns(append(concerns, s.serviceConcerns(authz)...))
	return o
}

// failingServiceChecks leaves out containers' checks, for which their applications answer.
var failingServiceChecks = checks.by(func(c *structs.HealthCheck) string {
	if c.Status == structs.Passing || c.ServiceID == "" || c.Owner == structs.OwnedByContainer {
		return ""
	}
	return onNode(c.Node, c.CheckID)
})

func (s *State) serviceConcerns(authz view.Authorizer) (concerns []view.Concern) {
	failing := map[string][]*structs.HealthCheck{}
	for check := range failingServiceChecks.scan(s, "") {
		if authz.SeesNode(check.Node) && authz.SeesService(check.ServiceName) {
			failing[check.ServiceName] = append(failing[check.ServiceName], check)
		}
	}
	for _, service := range slices.Sorted(maps.Keys(failing)) {
		concerns = append(concerns, view.ServiceConcern(failing[service]))
	}
	return concerns
}

// NodeSummaries sums up each node, by name.
func (s *State) NodeSummaries(authz view.Authorizer, _ *structs.None) (summaries []view.NodeSummary) {
	for node := range nodes.scan(s, "") {
		if name := node.Node; authz.SeesNode(name) {
			var live view.ContainerCounts
			for application, counts := range countsByNode.scan(s, underNode(name)) {
				if authz.SeesContainersOf(application) {
					live = live.Plus(counts)
				}
			}
			summaries = append(summaries, view.SummarizeNode(node, s.Member(name), s.visibleWorker(authz, name), s.checksOf(name, ""), live))
		}
	}
	return summaries
}

func (s *State) visibleWorker(authz view.Authorizer, node string) *structs.Worker {
	if !authz.SeesRoom() {
		return nil
	}
	return s.Worker(node)
}

// ServiceSummaries sums up each service, by name.
func (s *State) ServiceSummaries(authz view.Authorizer, _ *structs.None) (summaries []view.ServiceSummary) {
	servicesByName.skipScan(s, "", func(first *structs.NodeService) string {
		name := structs.Fold(first.Service)
		if instances := visibleInstances(authz, s.Instances(&wire.ServiceQuery{Service: name})); len(instances) > 0 {
			summaries = append(summaries, view.SummarizeService(instances))
		}
		return under(name)
	})
	return summaries
}

// ContainerPageTopic returns the topic of a query.
func ContainerPageTopic(q *view.ContainerPageQuery) Topic {
	return ContainersTopic(&wire.ContainerQuery{Application: q.Application})
}

// ContainerPage returns a page of the containers that a query selects.
func (s *State) ContainerPage(authz view.Authorizer, q *view.ContainerPageQuery) view.Page[*structs.Container] {
	var candidates []*structs.Container
	switch {
	case q.ID != "":
		if c := s.Container(q.ID); c != nil {
			candidates = append(candidates, c)
		}
	case q.Node != "":
		candidates = s.ContainersOn(q.Node)
	case q.Application != "":
		candidates = containersByApplication.list(s, under(q.Application))
	default:
		candidates = containers.list(s, "")
	}
	return q.Page(visibleContainers(authz, candidates))
}

// InstancePageTopic returns the topic of a query.
func InstancePageTopic(q *view.InstancePageQuery) Topic {
	if q.Service == "" {
		return NodeTopic(q.Node)
	}
	return ServiceTopic(q.Service)
}

// InstancePage returns a page of the instances that a query selects.
func (s *State) InstancePage(authz view.Authorizer, q *view.InstancePageQuery) view.Page[view.CheckServiceNode] {
	if q.Service != "" {
		return q.Page(visibleInstances(authz, s.Instances(&wire.ServiceQuery{Service: q.Service})))
	}
	var instances []view.CheckServiceNode
	node, nodeChecks := s.Node(q.Node), s.checksOf(q.Node, "")
	for service := range services.scan(s, underNode(q.Node)) {
		instances = append(instances, view.CheckServiceNode{Node: node, Service: service, Checks: slices.Concat(nodeChecks, s.checksOf(q.Node, service.ID))})
	}
	return q.Page(visibleInstances(authz, instances))
}

func visibleContainers(authz view.Authorizer, all []*structs.Container) []*structs.Container {
	return slices.DeleteFunc(all, func(c *structs.Container) bool { return !authz.SeesContainersOf(c.Application) })
}

func visibleInstances(authz view.Authorizer, all []view.CheckServiceNode) []view.CheckServiceNode {
	return slices.DeleteFunc(all, func(i view.CheckServiceNode) bool {
		return !authz.SeesNode(i.Node.Node) || !authz.SeesService(i.Service.Service)
	})
}
