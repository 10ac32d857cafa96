package fsm

import (
	"net/netip"
	"reflect"
	"strconv"

	"github.com/muster-cluster/muster/structs"
)

var members = newTable("members", func(m *structs.Member) string { return structs.Fold(m.Name) }, nil)

// RecordMembers brings the catalog in step with what gossip says of some agents.
var RecordMembers = newCommand(5, "record members", 1, func(tx *tx, in *[]structs.Member) (structs.None, error) {
	for _, m := range *in {
		if m.Status == structs.MemberGone {
			removeMember(tx, m.Name)
		} else if !tx.Enrolment(m.Name).Removed() {
			putMember(tx, m)
		}
	}
	return structs.None{}, nil
})

// Member returns the named member, or nil.
func (s *State) Member(name string) *structs.Member { return members.get(s, structs.Fold(name)) }

var membersByRole = members.by(func(m *structs.Member) string { return join(strconv.FormatBool(m.Server != nil), structs.Fold(m.Name)) })

// Servers returns the members that are servers, by name.
func (s *State) Servers() []*structs.Member { return membersByRole.list(s, under("true")) }

// Members returns the members that are alive or failed, by name.
func (s *State) Members() []*structs.Member { return members.list(s, "") }

// Shows reports whether recording m would change nothing.
func (s *State) Shows(m structs.Member) bool {
	stored := s.Member(m.Name)
	if m.Status == structs.MemberGone {
		return stored == nil
	}
	if stored == nil {
		return false
	}
	m.Since, m.RaftIndex = stored.Since, stored.RaftIndex
	if !reflect.DeepEqual(&m, stored) {
		return false
	}
	if m.Status == structs.MemberFailed {
		return !s.isAlive(m.Name) // an operator may deregister a failed node for good
	}
	node := s.Node(m.Name)
	return s.isAlive(m.Name) && node.ID == m.ID && node.Address == m.Address &&
		(m.Server == nil || services.get(s, onNode(m.Name, structs.ServerService)) != nil)
}

func putMember(tx *tx, m structs.Member) {
	m.Since = tx.now
	if before := tx.Member(m.Name); before != nil && before.Status == m.Status {
		m.Since = before.Since
	}
	if members.put(tx, &m); m.Status != structs.MemberAlive {
		delist(tx, m.Name)
	}

	node := nodes.edit(tx, structs.Fold(m.Name))
	if node == nil {
		node = &structs.Node{}
	}
	if node.Address != m.Address {
		node.TaggedAddresses = AgentAddresses(m.Address)
	}
	node.ID, node.Node, node.Address, node.Datacenter = m.ID, m.Name, m.Address, m.Datacenter
	nodes.put(tx, node)

	check := &structs.HealthCheck{
		Node: m.Name, CheckID: structs.SerfCheckID, Name: "Serf Health Status", Owner: structs.OwnedByLeader,
		Status: structs.Passing, Output: "Agent alive and reachable",
	}
	if m.Status == structs.MemberFailed {
		check.Status, check.Output = structs.Critical, "Agent not live or unreachable"
	}
	putCheck(tx, check, nil)

	if m.Server != nil {
		putService(tx, &structs.NodeService{
			Node: m.Name, ID: structs.ServerService, Service: structs.ServerService, Port: m.Server.Port,
			Meta: map[string]string{"version": m.Server.Version}, Weights: structs.DefaultWeights, Owner: structs.OwnedByLeader,
		})
	} else if s := services.get(tx.State, onNode(m.Name, structs.ServerService)); s != nil && s.Owner == structs.OwnedByLeader {
		removeService(tx, s)
	}
}

// AgentAddresses returns the tagged addresses of a node that runs an agent.
func AgentAddresses(address string) map[string]string {
	family := "_ipv4"
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		family = "_ipv6"
	}
	return map[string]string{"lan": address, "wan": address, "lan" + family: address, "wan" + family: address}
}

func removeMember(tx *tx, name string) {
	removeWorker(tx, name)
	removeNode(tx, name)
	members.remove(tx, tx.Member(name))
}
