package fsm

import (
	"maps"
	"slices"

	"github.com/muster-cluster/muster/structs"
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
