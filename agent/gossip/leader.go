package gossip

import "github.com/hashicorp/serf/serf"

// leaderEvent carries the server address of a new leader. It is only a hint: any member can send one, and one that joins gets old ones.
const leaderEvent = "muster:leader"

// AnnounceLead tells every member that this server has begun to lead.
func (p *Pool) AnnounceLead() error {
	return p.serf.UserEvent(leaderEvent, []byte(p.cfg.Self.ServerAddress()), false)
}

// Leaders gives the address of each server that announces its lead. An unread one gives way to the next.
func (p *Pool) Leaders() <-chan string { return p.leaders }

func (p *Pool) noteLeader(event serf.UserEvent) {
	if event.Name != leaderEvent {
		return
	}
	select {
	case <-p.leaders:
	default:
	}
	p.leaders <- string(event.Payload)
}
