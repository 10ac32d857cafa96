package fsm

import (
	"strings"
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func init() { moves = append(moves, weightedMove{2, (*generator).enrolmentChange}) }

func (g *generator) enrolmentChange() proposal {
	node := pick(g, someNodes...)
	switch g.IntN(6) {
	case 0:
		return propose(RemoveNode, wire.NodeRemoval{Node: pick(g, node, "nobody"), FreeName: !g.oneIn(10)})
	case 1:
		return propose(Depart, structs.Named{Name: node})
	}
	member := structs.Member{Name: node, Server: pick(g, nil, &structs.ServerInfo{})}
	return propose(Enrol, structs.Enrolment{Member: member, Key: g.someID()})
}

func TestWhoMayHaveAName(t *testing.T) {
	node := func(key string) proposal {
		return propose(Enrol, structs.Enrolment{Member: structs.Member{Name: "a"}, Key: key})
	}
	server := func(key string) proposal {
		return propose(Enrol, structs.Enrolment{Member: structs.Member{Name: "A", Server: &structs.ServerInfo{}}, Key: key})
	}
	founder := propose(RecordMembers, []structs.Member{{Name: "a", Address: "127.0.0.1", Status: structs.MemberAlive, Server: &structs.ServerInfo{}}})
	remove, free := propose(RemoveNode, wire.NodeRemoval{Node: "a"}), propose(RemoveNode, wire.NodeRemoval{Node: "a", FreeName: true})
	const accepted, taken, removed = "{}", "another machine's key", "was removed"
	for name, tc := range map[string]struct {
		log  []proposal
		want string
	}{
		"the same key":           {[]proposal{node("1"), node("1")}, accepted},
		"another key":            {[]proposal{node("1"), node("2")}, taken},
		"after it left":          {[]proposal{node("1"), setMember("a", structs.MemberGone), node("2")}, taken},
		"a server's":             {[]proposal{server("1"), node("2")}, taken},
		"a founder's":            {[]proposal{founder, node("2")}, taken},
		"a node's, by a server":  {[]proposal{node("1"), server("2")}, taken},
		"a server with new disk": {[]proposal{server("1"), server("2")}, accepted},
		"removed":                {[]proposal{server("1"), remove, server("2")}, removed},
		"freed":                  {[]proposal{node("1"), remove, free, node("2")}, accepted},
		"freed, by the old key":  {[]proposal{node("1"), free, node("2"), free, node("1")}, removed},
	} {
		if got := newMachine(t).do(tc.log...); !strings.Contains(got, tc.want) {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}
