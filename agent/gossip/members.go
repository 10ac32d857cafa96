package gossip

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/hashicorp/serf/coordinate"
	"github.com/hashicorp/serf/serf"

	"github.com/muster-cluster/muster/structs"
)

// The tags are Consul's, whose command line reads them.
const (
	roleServer = "consul"
	roleClient = "node"
	// consulProtocol is the protocol version that `consul members` shows.
	consulProtocol = "2"
)

func tagsOf(m structs.Member, version string) map[string]string {
	tags := map[string]string{"role": roleClient, "dc": m.Datacenter, "id": m.ID, "build": version, "vsn": consulProtocol}
	if s := m.Server; s != nil {
		tags["role"], tags["port"], tags["format"] = roleServer, strconv.Itoa(s.Port), strconv.Itoa(s.Format)
		if s.Expect > 0 {
			tags["expect"] = strconv.Itoa(s.Expect)
		}
	}
	return tags
}

func memberOf(m serf.Member) structs.Member {
	member := structs.Member{Name: m.Name, ID: m.Tags["id"], Address: m.Addr.String(), Datacenter: m.Tags["dc"], Status: statusOf(m.Status)}
	if m.Tags["role"] == roleServer {
		number := func(tag string) int {
			n, _ := strconv.Atoi(m.Tags[tag]) // absent is 0
			return n
		}
		member.Server = &structs.ServerInfo{Port: number("port"), Version: m.Tags["build"], Format: number("format"), Expect: number("expect")}
	}
	return member
}

// statusOf counts a leaving member as alive: it may yet refute that, and has left only when it says so.
func statusOf(status serf.MemberStatus) structs.MemberStatus {
	switch status {
	case serf.StatusAlive, serf.StatusLeaving:
		return structs.MemberAlive
	case serf.StatusFailed:
		return structs.MemberFailed
	default:
		return structs.MemberGone
	}
}

var statusOrder = map[structs.MemberStatus]int{structs.MemberAlive: 0, structs.MemberFailed: 1, structs.MemberGone: 2}

// Members lists every agent that gossip knows, this one included, by name. Of
// names that differ only in case it gives the liveliest.
func (p *Pool) Members() []structs.Member {
	members := structs.Each(p.members(), memberOf)
	slices.SortFunc(members, func(a, b structs.Member) int {
		return cmp.Or(cmp.Compare(structs.Fold(a.Name), structs.Fold(b.Name)),
			cmp.Compare(statusOrder[a.Status], statusOrder[b.Status]), cmp.Compare(a.Name, b.Name))
	})
	return slices.CompactFunc(members, func(a, b structs.Member) bool { return structs.Fold(a.Name) == structs.Fold(b.Name) })
}

// Details lists the members as serf sees them, by name.
func (p *Pool) Details() []serf.Member {
	return slices.SortedFunc(slices.Values(p.members()), func(a, b serf.Member) int { return cmp.Compare(a.Name, b.Name) })
}

// CountAlive returns how many members have neither failed nor left.
func (p *Pool) CountAlive() int { return p.serf.Memberlist().NumMembers() }

// Self returns this agent as serf sees it.
func (p *Pool) Self() serf.Member { return p.serf.LocalMember() }

// Servers returns the addresses of the live servers or, if there are none, of the failed ones.
func (p *Pool) Servers() []string {
	byStatus := map[structs.MemberStatus][]string{}
	for _, m := range p.members() {
		if m.Tags["role"] == roleServer {
			member := memberOf(m)
			byStatus[member.Status] = append(byStatus[member.Status], member.ServerAddress())
		}
	}
	if live := byStatus[structs.MemberAlive]; len(live) > 0 {
		return live
	}
	return byStatus[structs.MemberFailed]
}

// Distance estimates the round trip between two members. It reports false until this agent has probed both.
func (p *Pool) Distance(from, to string) (time.Duration, bool) {
	a, b := p.coordinateOf(from), p.coordinateOf(to)
	if a == nil || b == nil || !a.IsCompatibleWith(b) {
		return 0, false
	}
	return a.DistanceTo(b), true
}

func (p *Pool) coordinateOf(member string) *coordinate.Coordinate {
	known, _ := p.serf.GetCachedCoordinate(member) // absent is nil
	return known
}

// Coordinate returns this agent's place in the network, or nil if it keeps none.
func (p *Pool) Coordinate() *coordinate.Coordinate {
	own, _ := p.serf.GetCoordinate() // absent is nil
	return own
}

// SortByDistance leaves what is on nodes of unknown distance last, in the order that it had.
func SortByDistance[V any](pool *Pool, from string, views []V, nodeOf func(V) string) {
	distances := map[string]time.Duration{}
	for _, view := range views {
		node := nodeOf(view)
		distance, known := pool.Distance(from, node)
		switch {
		case structs.Fold(node) == structs.Fold(from):
			distance = 0
		case !known:
			distance = math.MaxInt64
		}
		distances[node] = distance
	}
	slices.SortStableFunc(views, func(a, b V) int { return cmp.Compare(distances[nodeOf(a)], distances[nodeOf(b)]) })
}
