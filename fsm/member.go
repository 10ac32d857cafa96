package fsm

import (
	"net/netip"
	"reflect"
	"slices"
	"strconv"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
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

// CountMembers returns how many Members there are.
func (s *State) CountMembers() int { return members.rows(s).Len() }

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

// AllEnrolments covers every enrolment.
var AllEnrolments = Topic{kindList, "enrolments"}

var enrolments = newTable("enrolments", func(e *structs.Enrolment) string { return structs.Fold(e.Member.Name) },
	func(tx *tx, _ *structs.Enrolment) { tx.touch(AllEnrolments) })

// Enrolment returns the record of a node's name, or nil.
func (s *State) Enrolment(node string) *structs.Enrolment {
	return enrolments.get(s, structs.Fold(node))
}

// Enrol binds a name to a key, or updates what the bound node says of itself.
var Enrol = newCommand(30, "enrol a node", 1, func(tx *tx, in *structs.Enrolment) (structs.None, error) {
	if err := tx.MayEnrol(in); err != nil {
		return structs.None{}, err
	}
	e := &structs.Enrolment{Member: in.Member, Key: in.Key}
	if before := tx.Enrolment(in.Member.Name); before != nil {
		e.Barred = before.Barred
	}
	enrolments.put(tx, e)
	return structs.None{}, nil
})

// MayEnrol says why Enrol would refuse. A server may replace a server, as after
// the loss of a disk, since the server key gives every right anyway.
func (s *State) MayEnrol(in *structs.Enrolment) error {
	name, isServer := in.Member.Name, in.Member.Server != nil
	before, member := s.Enrolment(name), s.Member(name)
	var taken bool
	switch {
	case before.Bars(in.Key):
		return structs.Errorf(structs.Denied, "node %q was removed from the cluster; to bring its machine back, "+
			"empty its data directory, and either give it another -node or run `muster remove -free-name %s`", name, name)
	case before == nil:
		taken = !isServer && member != nil && member.Server != nil
	case !before.Removed() && !before.Binds(in.Key):
		taken = !isServer || before.Member.Server == nil
	}
	if taken {
		return structs.Errorf(structs.Conflict, "the node name %q belongs to another machine's key; "+
			"give this one another -node, or run `muster remove -free-name %s` if that machine is gone", name, name)
	}
	if owner := s.NodeByID(in.Member.ID); owner != nil && structs.Fold(owner.Node) != structs.Fold(name) && s.Member(owner.Node) != nil {
		return structs.Errorf(structs.Conflict, "node %q has the ID of node %q; empty its data directory", name, owner.Node)
	}
	return nil
}

// Depart notes that a node is leaving. Its name stays its own.
var Depart = newCommand(31, "note a departure", 1, func(tx *tx, node *structs.Named) (structs.None, error) {
	if e := enrolments.edit(tx, structs.Fold(node.Name)); e != nil && !e.Removed() {
		e.Leaving = true
		enrolments.put(tx, e)
	}
	return structs.None{}, nil
})

// RemoveNode bars a node's key, and gives up on the node and its containers.
var RemoveNode = newCommand(32, "remove a node", 1, func(tx *tx, in *wire.NodeRemoval) (structs.None, error) {
	before := tx.Enrolment(in.Node)
	if before == nil && tx.Member(in.Node) == nil {
		return structs.None{}, structs.Errorf(structs.NotFound, "no node %q has enrolled; `muster members` lists the nodes", in.Node)
	}
	e := &structs.Enrolment{Member: structs.Member{Name: in.Node}, Closed: !in.FreeName}
	if before != nil {
		if e.Barred = before.Barred; !before.Removed() {
			e.Barred = append(slices.Clone(before.Barred), before.Key)
		}
	}
	enrolments.put(tx, e)
	removeMember(tx, in.Node)
	return structs.None{}, nil
})
