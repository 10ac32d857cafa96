//go:build root

package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster-cluster/muster/agent/node/keeper/keepertest"
	. "github.com/muster-cluster/muster/e2e/harness"
)

// part is something on a machine that takes one fault at a time.
type part string

const (
	itsAgent  part = "agent"
	itsKeeper part = "keeper"
	itsDisk   part = "disk"
	itsPlace  part = "place in the cluster"
)

// blow is a fault that has been dealt.
type blow struct {
	victims []*machine
	heal    func()
}

// A fault returns nil if the cluster offers it no victim just now.
type fault func(*nemesis) *blow

var faults = map[string]fault{
	"SIGKILL the leader":  killAgents((*nemesis).theLeader),
	"SIGKILL a follower":  killAgents((*nemesis).aFollower),
	"SIGKILL all servers": killAgents((*nemesis).servers),
	"SIGKILL a client":    killAgents((*nemesis).aClient),
	"SIGKILL a keeper":    signalKeeper(syscall.SIGKILL),
	"SIGSTOP the leader":  pauseAgent((*nemesis).theLeader),
	"SIGSTOP a follower":  pauseAgent((*nemesis).aFollower),
	"SIGSTOP a client":    pauseAgent((*nemesis).aClient),
	"SIGSTOP a keeper":    signalKeeper(syscall.SIGSTOP),

	"partition: leader in the minority":         splitOff((*nemesis).theLeader),
	"partition: leader in the majority":         splitOff((*nemesis).aFollower),
	"partition: no majority":                    splitServers,
	"partition: one way":                        cutOneWay,
	"partition: clients lose the server port":   func(n *nemesis) *blow { return n.cutFromServerPort(without(n.machines, n.clients()...)) },
	"partition: clients lose the leader's port": func(n *nemesis) *blow { return n.cutFromServerPort(n.theLeader()) },
	"packet loss":                               losePackets,
	"delay and jitter":                          delayServerPort,

	"full disk: the leader": fillDisk((*nemesis).theLeader),
	"full disk: a follower": fillDisk((*nemesis).aFollower),
	"full disk: a client":   fillDisk((*nemesis).aClient),

	"members: a server joins, another leaves": replaceServer((*nemesis).leave),
	"members: a server joins, another dies":   replaceServer(func(_ *nemesis, m *machine) { m.Kill() }),
	"members: a client drains":                drainClient,
	"restore":                                 restoreSnapshot,
	"upgrade a client":                        upgradeOneOf((*nemesis).clients),
	upgradeAServer:                            upgradeOneOf((*nemesis).servers),
}

const upgradeAServer = "upgrade a server"

// victims picks machines, or none.
type victims func(*nemesis) []*machine

func (n *nemesis) theLeader() []*machine {
	leader := n.leader()
	return n.where(func(m *machine) bool { return m == leader })
}

func (n *nemesis) aFollower() []*machine {
	leader := n.leader()
	if leader == nil {
		return nil
	}
	return n.oneOf(without(n.servers(), leader))
}

func (n *nemesis) aClient() []*machine { return n.oneOf(n.clients()) }

func (n *nemesis) oneOf(machines []*machine) []*machine {
	if len(machines) == 0 {
		return nil
	}
	return []*machine{Pick(n.random, machines...)}
}

func without(all []*machine, some ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(all), func(m *machine) bool { return slices.Contains(some, m) })
}

// strike harms each of the machines, unless another fault has that part of one.
func strike(machines []*machine, p part, harm, heal func(*machine)) *blow {
	if len(machines) == 0 || slices.ContainsFunc(machines, func(m *machine) bool { return m.struck[p] }) {
		return nil
	}
	for _, m := range machines {
		m.struck[p] = true
		harm(m)
	}
	return &blow{victims: machines, heal: func() {
		for _, m := range machines {
			m.struck[p] = false
			heal(m)
		}
	}}
}

func killAgents(choose victims) fault {
	return func(n *nemesis) *blow {
		return strike(choose(n), itsAgent, func(m *machine) { m.wanted = false; m.Kill() }, (*machine).boot)
	}
}

func upgradeOneOf(choose victims) fault {
	return func(n *nemesis) *blow {
		return strike(n.oneOf(n.outdated(choose(n))), itsAgent, func(m *machine) { m.wanted, m.Exec.Binary = false, ""; m.Kill() }, (*machine).boot)
	}
}

// outdated returns those of the machines that run the last release.
func (n *nemesis) outdated(machines []*machine) []*machine {
	return slices.DeleteFunc(machines, func(m *machine) bool { return n.released == "" || m.Exec.Binary != n.released })
}

func pauseAgent(choose victims) fault {
	return func(n *nemesis) *blow { return strike(choose(n), itsAgent, (*machine).Pause, (*machine).Resume) }
}

func signalKeeper(signal syscall.Signal) fault {
	return func(n *nemesis) *blow {
		client := n.aClient()
		pid := keepertest.PID(client[0].DataDir + "/work")
		if pid == 0 {
			return nil
		}
		keeper, err := os.FindProcess(pid)
		Must(n.t, err)
		// A signal fails only if the keeper has ended.
		return strike(client, itsKeeper, func(*machine) { _ = keeper.Signal(signal) }, func(*machine) { _ = keeper.Signal(SigCont) })
	}
}

func (m *machine) nft(script string) {
	Invocation{Prefix: m.host.Prefix(), Binary: "nft", Stdin: script + "\n"}.OK(m.T, "-f", "-")
}

// filter has each machine drop the packets that match its rule as they arrive.
func (n *nemesis) filter(victims []*machine, rules map[*machine]string) *blow {
	table := fmt.Sprint("table ip fault", len(n.dealt))
	for m, rule := range rules {
		m.nft(fmt.Sprintf("%s {\nchain input {\ntype filter hook input priority 0\niif eth0 %s drop\n}\n}\n", table, rule))
	}
	return &blow{victims: victims, heal: func() {
		for m := range rules {
			m.nft("delete " + table)
		}
	}}
}

// comingFrom is a rule for filter.
func comingFrom(machines []*machine) string {
	var addresses []string
	for _, m := range machines {
		addresses = append(addresses, m.Address)
	}
	return "ip saddr { " + strings.Join(addresses, ", ") + " }"
}

// splitOff parts a server and a client from the rest.
func splitOff(choose victims) fault {
	return func(n *nemesis) *blow {
		server := choose(n)
		if len(server) == 0 {
			return nil
		}
		few, rules := slices.Concat(server, n.aClient()), map[*machine]string{}
		rest := without(n.machines, few...)
		for _, m := range few {
			rules[m] = comingFrom(rest)
		}
		for _, m := range rest {
			rules[m] = comingFrom(few)
		}
		return n.filter(few, rules)
	}
}

// splitServers leaves each server in touch with the clients only.
func splitServers(n *nemesis) *blow {
	servers, rules := without(n.machines, n.clients()...), map[*machine]string{}
	for _, m := range servers {
		rules[m] = comingFrom(servers)
	}
	return n.filter(servers, rules)
}

// cutOneWay leaves a machine either deaf or unheard.
func cutOneWay(n *nemesis) *blow {
	one := Pick(n.random, n.theLeader, n.theLeader, n.aFollower, n.aClient)()
	if len(one) == 0 {
		return nil
	}
	rest := without(n.machines, one...)
	if n.random.IntN(2) == 0 {
		return n.filter(one, map[*machine]string{one[0]: comingFrom(rest)})
	}
	rules := map[*machine]string{}
	for _, m := range rest {
		rules[m] = comingFrom(one)
	}
	return n.filter(one, rules)
}

// cutFromServerPort leaves gossip and the containers alone.
func (n *nemesis) cutFromServerPort(servers []*machine) *blow {
	if len(servers) == 0 {
		return nil
	}
	rules := map[*machine]string{}
	for _, m := range servers {
		rules[m] = comingFrom(n.clients()) + " tcp dport 8300"
	}
	return n.filter(n.clients(), rules)
}

func losePackets(n *nemesis) *blow {
	rule, rules := fmt.Sprint("numgen random mod 100 < ", Pick(n.random, 5, 15, 30)), map[*machine]string{}
	for _, m := range n.machines {
		rules[m] = rule
	}
	return n.filter(n.machines, rules)
}

func fillDisk(choose victims) fault {
	return func(n *nemesis) *blow {
		return strike(choose(n), itsDisk, func(m *machine) {
			m.starved = true
			FillUp(n.t, m.DataDir)
		}, func(m *machine) { MakeRoom(n.t, m.DataDir) })
	}
}

// replaceServer starts the spare, and later retires another for good. Only one may go, or the quorum could too.
func replaceServer(retire func(*nemesis, *machine)) fault {
	return func(n *nemesis) *blow {
		old := Pick(n.random, n.theLeader, n.theLeader, n.aFollower)()
		if n.spare.Process != nil {
			return nil
		}
		return strike(old, itsAgent, func(*machine) { n.spare.boot() }, func(m *machine) {
			m.wanted = false
			retire(n, m)
		})
	}
}

// leave asks until the agent has gone, since it refuses while the quorum is at risk.
func (n *nemesis) leave(m *machine) {
	gone := m.Done
	n.insist(m.Name+" to leave", func(ctx context.Context) error {
		select {
		case <-gone:
			return nil
		default:
			return errors.Join(errors.New("it runs"), m.ask(ctx, "PUT", "/v1/agent/leave", "").Err)
		}
	})
}

func drainClient(n *nemesis) *blow {
	healed := make(chan struct{})
	return strike(n.aClient(), itsPlace, func(m *machine) {
		drained := false
		n.insist(m.Name+" to drain, and then to take work again", func(ctx context.Context) error {
			path := "/v1/worker/" + m.Name + "/drain"
			if !drained {
				if err := m.ask(ctx, "PUT", path, "").Err; err != nil {
					return err
				}
				drained = true
			}
			select {
			case <-healed:
			case <-ctx.Done():
			}
			return m.ask(ctx, "DELETE", path, "").Err
		})
	}, func(*machine) { close(healed) })
}

// restoreSnapshot saves the state, and goes back to it when the fault ends. A run has one at most, which the models rely on.
func restoreSnapshot(n *nemesis) *blow {
	via := n.aClient()[0]
	began := monotonic()
	saved := via.askWithin(2*time.Second, "GET", "/v1/snapshot", "")
	if saved.Err != nil {
		return nil
	}
	n.history.add(operation{Verb: verbSave, Via: via.Name, Call: began, Return: monotonic()})
	return &blow{victims: []*machine{via}, heal: func() {
		n.insist("a restore", func(ctx context.Context) error {
			return n.history.write(ctx, via, operation{Verb: verbRestore}, "PUT", "/v1/snapshot", saved.Body).Err
		})
	}}
}
