package fsm

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/view"
	"github.com/muster-cluster/muster/structs/wire"
)

// onNode is the key of a node's service or check.
func onNode(node, id string) string { return join(structs.Fold(node), id) }

func underNode(node string) string { return under(structs.Fold(node)) }

var (
	nodes = newTable("nodes", func(n *structs.Node) string { return structs.Fold(n.Node) },
		func(tx *tx, n *structs.Node) {
			tx.touch(AllNodes)
			tx.touch(NodeTopic(n.Node))
			if touchServicesOn(tx, n.Node) {
				tx.touch(AllServices) // it can be filtered by node meta
			}
			if checks.first(tx.State, underNode(n.Node)) != nil {
				tx.touch(AllChecks) // and so can this
			}
		})
	nodesByID = nodes.by(func(n *structs.Node) string {
		if n.ID == "" {
			return ""
		}
		return join(structs.Fold(n.ID), structs.Fold(n.Node))
	})

	services = newTable("services", func(s *structs.NodeService) string { return onNode(s.Node, s.ID) },
		func(tx *tx, s *structs.NodeService) {
			tx.touch(AllServices)
			tx.touch(NodeTopic(s.Node))
			touchService(tx, s)
		})
	servicesByName = services.by(func(s *structs.NodeService) string {
		return join(structs.Fold(s.Service), structs.Fold(s.Node), s.ID)
	})
	servicesByConnectName = services.by(func(s *structs.NodeService) string {
		if s.ConnectName() == "" {
			return ""
		}
		return join(structs.Fold(s.ConnectName()), structs.Fold(s.Node), s.ID)
	})

	checks = newTable("checks", func(c *structs.HealthCheck) string { return onNode(c.Node, c.CheckID) },
		func(tx *tx, c *structs.HealthCheck) {
			tx.touch(NodeTopic(c.Node))
			tx.touch(AllChecks)
			if c.ServiceID == "" {
				touchServicesOn(tx, c.Node)
			} else if service := tx.Service(c.Node, c.ServiceID); service != nil {
				touchService(tx, service)
			}
		})
	// checksByService has a node's own checks under the service ID "".
	checksByService = checks.by(func(c *structs.HealthCheck) string {
		return join(structs.Fold(c.Node), c.ServiceID, c.CheckID)
	})
)

func init() { services.intern = shareWithSibling } // as part of the declaration it would refer to itself

// shareWithSibling saves about a third of an instance's memory, since those of one service tend to be alike.
func shareWithSibling(s *State, service *structs.NodeService) {
	sibling := servicesByName.first(s, under(structs.Fold(service.Service)))
	if sibling == nil {
		return
	}
	if len(service.Tags) > 0 && slices.Equal(service.Tags, sibling.Tags) {
		service.Tags = sibling.Tags
	}
	if len(service.Meta) > 0 && maps.Equal(service.Meta, sibling.Meta) {
		service.Meta = sibling.Meta
	}
}

func touchService(tx *tx, s *structs.NodeService) {
	tx.touch(ServiceTopic(s.Service))
	if name := s.ConnectName(); name != "" {
		tx.touch(ConnectTopic(name))
	}
}

func touchServicesOn(tx *tx, node string) (found bool) {
	for s := range services.scan(tx.State, underNode(node)) {
		touchService(tx, s)
		found = true
	}
	return found
}

func (s *State) checksOf(node, serviceID string) []*structs.HealthCheck {
	return checksByService.list(s, under(structs.Fold(node), serviceID))
}

// putService also keeps the service's name and tags current in its checks.
func putService(tx *tx, service *structs.NodeService) {
	if services.put(tx, service) {
		for _, check := range tx.checksOf(service.Node, service.ID) {
			putCheck(tx, new(*check), service)
		}
	}
}

// putCheck stores a check of the given service, or of its node if that is nil.
func putCheck(tx *tx, check *structs.HealthCheck, service *structs.NodeService) {
	check.ServiceID, check.ServiceName, check.ServiceTags = "", "", nil
	if service != nil {
		check.ServiceID, check.ServiceName, check.ServiceTags = service.ID, service.Service, service.Tags
	}
	check.RecordedAt = 0
	if before := checks.get(tx.State, checks.key(check)); before != nil && before.Status == check.Status && before.Output == check.Output {
		check.RecordedAt = before.RecordedAt
	} else if tx.Format() >= structs.Format2 {
		check.RecordedAt = tx.now
	}
	if checks.put(tx, check) && check.Status == structs.Critical {
		endSessionsOf(tx, check)
	}
}

func removeCheck(tx *tx, check *structs.HealthCheck) {
	if check != nil {
		checks.remove(tx, check)
		endSessionsOf(tx, check)
	}
}

func removeService(tx *tx, service *structs.NodeService) {
	if service == nil {
		return
	}
	for _, check := range tx.checksOf(service.Node, service.ID) {
		removeCheck(tx, check)
	}
	services.remove(tx, service)
}

// removeNode takes a node out of the catalog, apart from its containers' entries.
// While there are any, the node's record and serfHealth stay with them.
func removeNode(tx *tx, name string) {
	for _, session := range sessionsByNode.list(tx.State, underNode(name)) {
		endSession(tx, session)
	}
	for _, service := range services.list(tx.State, underNode(name)) {
		if service.Owner != structs.OwnedByContainer {
			removeService(tx, service)
		}
	}
	stays := services.first(tx.State, underNode(name)) != nil
	for _, check := range tx.checksOf(name, "") {
		if !stays || check.Owner != structs.OwnedByLeader {
			removeCheck(tx, check)
		}
	}
	if !stays {
		nodes.remove(tx, tx.Node(name))
	}
}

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
	if filter.Peer != "" {
		return s.importedNodes(filter)
	}
	return slices.DeleteFunc(nodes.list(s, ""), func(n *structs.Node) bool { return !filter.Matches(n) })
}

// NodeServices returns a node with its services and checks.
func (s *State) NodeServices(node *wire.NodeQuery) view.NodeServices {
	if node.Peer != "" {
		return s.importedOn(node)
	}
	return view.NodeServices{
		Node:     s.Node(node.Name),
		Services: services.list(s, underNode(node.Name)),
		Checks:   checks.list(s, underNode(node.Name)),
	}
}

// ServiceTags returns each service on the nodes that pass the filter, with the
// sorted tags of its instances.
func (s *State) ServiceTags(filter *wire.NodeFilter) map[string][]string {
	if filter.Peer != "" {
		return s.importedTags(filter)
	}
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
	if filter.Peer != "" {
		return s.allImported(filter)
	}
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
		return TopicIn(q.Peer, ConnectTopic(q.Service))
	}
	return TopicIn(q.Peer, ServiceTopic(q.Service))
}

// Instances returns the instances that a query selects, by node and ID.
func (s *State) Instances(q *wire.ServiceQuery) []view.CheckServiceNode {
	if q.Peer != "" {
		return s.importedInstances(q)
	}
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
		return TopicIn(q.Peer, AllChecks)
	}
	return TopicIn(q.Peer, ServiceTopic(q.Service))
}

// Checks returns the checks that a query selects, by node.
func (s *State) Checks(q *wire.CheckQuery) (found []*structs.HealthCheck) {
	if q.Peer != "" {
		return s.importedChecks(q)
	}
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
