package fsm

import (
	"testing"

	"github.com/muster-cluster/muster/structs"
	"github.com/muster-cluster/muster/structs/wire"
)

func TestWatchWakesForItsOwnTopicOnly(t *testing.T) {
	topics := map[string]Topic{
		"key": KeyTopic("a/b"), "prefix": PrefixTopic("a/"), "db": ServiceTopic("DB"), "cache": ServiceTopic("cache"),
		"n1": NodeTopic("n1"), "nodes": AllNodes, "services": AllServices, "web": ApplicationTopic("web"), "apps": AllApplications,
	}
	fleet := func(name string) proposal {
		return submitOne(structs.Spec{Kind: structs.Fleet, Name: name, Template: structs.Template{Command: []string{"x"}}})
	}
	type set = map[string]bool
	for name, tc := range map[string]struct {
		write proposal
		wakes set
	}{
		"the key":                {setKey("a/b", "2"), set{"key": true, "prefix": true}},
		"the key, to its value":  {setKey("a/b", "1"), nil},
		"a longer key":           {setKey("a/bc", "1"), set{"prefix": true}},
		"a shorter key":          {setKey("a", "1"), nil},
		"deleting all keys":      {propose(ApplyKV, wire.KVOp{Verb: wire.KVDeleteTree}), set{"key": true, "prefix": true}},
		"a lost check-and-set":   {propose(ApplyKV, wire.KVOp{Verb: wire.KVCAS, Key: "a/b"}), nil},
		"the service, unchanged": {addService("n1", "db"), nil},
		"its neighbour":          {addService("n1", "dbx"), set{"n1": true, "services": true}},
		"a first instance":       {addService("n2", "cache"), set{"cache": true, "nodes": true, "services": true}},
		"another node fails":     {setMember("n2", structs.MemberFailed), set{"nodes": true}},
		"the node goes":          {setMember("n1", structs.MemberGone), set{"db": true, "n1": true, "nodes": true, "services": true}},
		"the fleet":              {fleet("web"), set{"web": true, "apps": true}},
		"another fleet":          {fleet("web2"), set{"apps": true}},
	} {
		m := newMachine(t)
		m.do(setKey("a/b", "1"), addService("n1", "db"))
		before, watches := m.State(), map[string]<-chan struct{}{}
		for label, topic := range topics {
			watches[label], _ = m.Watch(topic)
		}
		m.do(tc.write)
		for label, topic := range topics {
			woke, rose := fired(watches[label]), m.State().IndexOf(topic) > before.IndexOf(topic)
			if want := tc.wakes[label]; woke != want || rose != want {
				t.Errorf("%s: %s woke %t and rose %t, want %t", name, label, woke, rose, want)
			}
		}
	}
}

func TestWatchLastsUntilItsLastWaiterIsDone(t *testing.T) {
	m := newMachine(t)
	_, firstDone := m.Watch(PrefixTopic("a"))
	changed, secondDone := m.Watch(PrefixTopic("a"))
	if firstDone(); fired(changed) {
		t.Error("one waiter's leaving woke another")
	}
	if secondDone(); len(m.watches.byTopic)+len(m.watches.prefixLengths) != 0 {
		t.Error("the watch was not freed")
	}
}

func TestRestoreWakesEveryWatch(t *testing.T) {
	m := newMachine(t)
	changed, done := m.Watch(AllNodes)
	defer done()
	if err := restore(m.FSM, saved(t, m.State())); err != nil || !fired(changed) {
		t.Errorf("Restore = %v, woke %t", err, fired(changed))
	}
}
