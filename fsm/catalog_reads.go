package fsm

import (
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// Node returns the named node, or nil.
func (s *State) Node(name string) *structs.Node { return nodes.get(s, structs.Fold(name)) }

// NodeByID returns the node with that ID, or nil.
func (s *State) NodeByID(id string) *structs.Node { return nodesByID.first(s, under(structs.Fold(id))) }

// Service returns an instance on a node, or nil.
func (s *State) Service(node, id string) *structs.NodeService {
	return services.get(s, onNode(node, id))
}

// Check returns a check on a node, or nil.
func (s *State) Check(node, id string) *structs.HealthCheck { return checks.get(s, onNode(node, id)) }

// Nodes returns the nodes that pass the filter, by name.
func (s *State) Nodes(filter *wire.NodeFilter) []*structs.Node {
	return slices.DeleteFunc(nodes.list(s, ""), func(n *structs.Node) bool { return !filter.Matches(n) })
}

// NodeServices returns a node with its services and checks.
func (s *State) NodeServices(node *structs.Named) view.NodeServices {
	return view.NodeServices{
		Node:     s.Node(node.Name),
		Services: services.list(s, underNode(node.Name)),
		Checks:   checks.list(s, underNode(node.Name)),
	}
}

// ServiceTags returns each service on the nodes that pass the filter, with the
// sorted tags of its instances.
func (s *State) ServiceTags(filter *wire.NodeFilter) map[string][]string {
	tags := map[string][]string{}
	for service := range services.scan(s, "") {
		if len(filter.NodeMeta) == 0 && filter.ID == "" || filter.Matches(s.Node(service.Node)) {
			tags[service.Service] = append(tags[service.Service], service.Tags...)
		}
	}
	for name, list := range tags {
		slices.Sort(list)
		tags[name] = slices.Compact(list)
	}
	return tags
}

// ServiceAddresses names a service at each address that an instance has of its own.
func (s *State) ServiceAddresses() map[string]string {
	names := map[string]string{}
	for service := range services.scan(s, "") {
		if service.Address != "" && names[service.Address] == "" {
			names[service.Address] = service.Service
		}
	}
	return names
}

// AllInstances returns every instance on the nodes that pass the filter, without checks.
func (s *State) AllInstances(filter *wire.NodeFilter) (instances []view.CheckServiceNode) {
	for service := range services.scan(s, "") {
		if node := s.Node(service.Node); filter.Matches(node) {
			instances = append(instances, view.CheckServiceNode{Node: node, Service: service})
		}
	}
	return instances
}

// InstancesTopic returns the topic of a query.
func InstancesTopic(q *wire.ServiceQuery) Topic {
	if q.Connect {
		return ConnectTopic(q.Service)
	}
	return ServiceTopic(q.Service)
}

// Instances returns the instances that a query selects, by node and ID.
func (s *State) Instances(q *wire.ServiceQuery) []view.CheckServiceNode {
	var (
		instances  []view.CheckServiceNode
		node       *structs.Node
		nodeChecks []*structs.HealthCheck
	)
	named := servicesByName
	if q.Connect {
		named = servicesByConnectName
	}
	for service := range named.scan(s, under(structs.Fold(q.Service))) {
		if node == nil || node.Node != service.Node {
			node, nodeChecks = s.Node(service.Node), s.checksOf(service.Node, "")
		}
		instance := view.CheckServiceNode{
			Node: node, Service: service, Checks: slices.Concat(nodeChecks, s.checksOf(service.Node, service.ID)),
		}
		if q.Matches(instance) {
			instances = append(instances, instance)
		}
	}
	return instances
}

// ChecksTopic returns the topic of a query.
func ChecksTopic(q *wire.CheckQuery) Topic {
	if q.Service == "" {
		return AllChecks
	}
	return ServiceTopic(q.Service)
}

// Checks returns the checks that a query selects, by node.
func (s *State) Checks(q *wire.CheckQuery) (found []*structs.HealthCheck) {
	if q.Service == "" {
		found = checks.list(s, "")
	} else {
		for service := range servicesByName.scan(s, under(structs.Fold(q.Service))) {
			found = append(found, s.checksOf(service.Node, service.ID)...)
		}
	}
	return slices.DeleteFunc(found, func(c *structs.HealthCheck) bool {
		return q.Status != "" && c.Status != q.Status || len(q.NodeMeta) > 0 && !s.Node(c.Node).HasMeta(q.NodeMeta)
	})
}
