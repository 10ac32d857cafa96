package simulation

import (
	"slices"

	"github.com/muster-cluster/muster/agent/node/keeper"
	"github.com/muster-cluster/muster/structs"
)

// link is the connection between an agent and its keeper. What is unread when it ends is lost.
type link struct {
	node     *node
	up, down pipe
}

func (l *link) Start(launch *keeper.Launch) { l.node.send(&l.down, func() { l.node.start(launch) }) }

func (l *link) Order(id string, orders structs.Orders) {
	l.node.send(&l.down, func() {
		if p := l.node.process(id); p != nil && !p.Ended() {
			p.obey(orders)
		}
	})
}

// attach returns the keeper's greeting.
func (n *node) attach() (records []keeper.Record) {
	n.link = &link{node: n}
	for _, p := range n.processes {
		records = append(records, p.latest())
	}
	return records
}

func (n *node) detach() {
	if l := n.link; l != nil {
		n.link, l.up.closed, l.down.closed = nil, true, true
	}
}

// replaceKeeper has the next keeper adopt the processes.
func (n *node) replaceKeeper() {
	n.say(n.name, "loses its keeper")
	n.detach()
	for _, p := range n.running() {
		p.Process.Orphaned = true
	}
	if n.agent != nil {
		n.agent.Attach(n.attach())
		n.turn()
	}
}

func (n *node) reboot() {
	n.killAgent()
	for _, p := range n.running() {
		p.exit(structs.ExitUnknown)
	}
}

func (n *node) process(id string) *process {
	if i := slices.IndexFunc(n.processes, func(p *process) bool { return p.id == id }); i >= 0 {
		return n.processes[i]
	}
	return nil
}

func (n *node) running() []*process {
	return slices.DeleteFunc(slices.Clone(n.processes), (*process).Ended)
}

func (n *node) removeFiles(id string) {
	if p := n.process(id); p != nil && !p.Ended() {
		n.fail("promise 2: %s forgets %s, which still runs", n.name, id)
	}
	n.processes = slices.DeleteFunc(n.processes, func(p *process) bool { return p.id == id })
}

func (n *node) start(launch *keeper.Launch) {
	p := n.process(launch.Identity.ID)
	if p == nil {
		p = &process{node: n, id: launch.Identity.ID, version: launch.Argv[0], sdk: launch.SDK, game: launch.Game}
		p.Identity, p.Process.StartedAt = launch.Identity, n.now
		if n.flaw == reusesDevices && len(p.Identity.Devices) > 0 {
			p.Identity.Devices = structs.Devices{structs.GPU: {"a"}}
		}
		if p.game != nil {
			p.game.Process = p.Process
		}
		n.processes = append(n.processes, p)
		n.say(n.name, "starts %s: %s", p.id, p.version)
		n.judgeStart(p)
		p.live()
	}
	p.tell()
}

func (p *process) latest() keeper.Record {
	record := p.Record
	if p.game != nil {
		record.Process.GameStatus = p.game.Status(p.answer)
	}
	return record
}

func (p *process) tell() {
	if l, record := p.link, p.latest(); l != nil {
		p.send(&l.up, func() {
			p.agent.Observe(record)
			p.turn()
		})
	}
}

// update changes the game, as a call of its SDK does.
func (p *process) update(change func(*structs.GameServer, structs.Time)) {
	before, answer := p.game, p.answer
	next, err := before.Updated(p.now, func(g *structs.GameServer, now structs.Time) error {
		change(g, now)
		return nil
	})
	p.must(err)
	if p.game = next; next != before || p.answer != answer {
		p.tell()
	}
	if claim := next.Claim; claim != nil && claim != before.Claim && claim.Until != 0 {
		p.at(claim.Until, p.expire)
	}
}

func (p *process) expire() {
	if claim := p.game.Claim; !p.Ended() && claim != nil && claim.Until == p.now {
		p.say(p.id, "has its claim expire")
		p.endMatch()
		p.update((*structs.GameServer).Expire)
	}
}

func (p *process) obey(orders structs.Orders) {
	if p.game == nil && orders.Claim != nil {
		p.game = &structs.GameServer{Identity: p.Identity, Process: p.Process}
	}
	stop := orders.Stop
	if p.game != nil {
		before := p.answer
		p.update(func(g *structs.GameServer, now structs.Time) { p.answer = g.Obey(orders, p.answer, now) })
		p.judgeAnswer(before)
		if stop != nil && p.game.Stop == nil {
			p.reached["refused stop"]++
			p.say(p.id, "refuses to stop")
		}
		if p.flaw != stopsHeld {
			stop = p.game.Stop
		}
		p.notice()
	}
	if stop != nil && p.Stop == nil {
		p.carryOut(stop)
	}
}

func (p *process) carryOut(stop *structs.StopOrder) {
	p.Stop = stop
	p.say(p.id, "is to get SIGTERM in %s", stop.Delay)
	delay := stop.Delay
	if p.flaw == skipsDelay {
		delay = 0
	}
	p.later(delay, func() {
		p.say(p.id, "gets SIGTERM")
		p.judgeSignal()
		p.later(min(p.upTo(pick(p.world, 50*ms, 20*second)), stop.Grace), func() { p.exit(143) })
	})
}

func (p *process) exit(code int) {
	p.say(p.id, "exits with %d", code)
	if p.Process.Orphaned {
		code = structs.ExitUnknown
	}
	p.endMatch()
	p.Process.Exit, p.EndedAt = &structs.Exit{Code: code}, p.now
	p.tell()
}
