package gossip

import "github.com/hashicorp/serf/serf"

// leaderEvent carries the server address of a new leader. Any member can send one, so it is only a hint.
const leaderEvent = "muster:leader"

// AnnounceLead tells every member that this server has begun to lead.
func (p *Pool) AnnounceLead() error {
	return p.serf.UserEvent(leaderEvent, []byte(p.cfg.Self.ServerAddress()), false)
}

// Leaders gives the address of each server that announces its lead. An unread one gives way to the next.
func (p *Pool) Leaders() <-chan string { return p.leaders }

// noteLeader skips the old announcements that serf passes on to a member that joins.
func (p *Pool) noteLeader(event serf.UserEvent) {
	if event.Name != leaderEvent || event.LTime < p.announcedAt {
		return
	}
	p.announcedAt = event.LTime
	select {
	case <-p.leaders:
	default:
	}
	p.leaders <- string(event.Payload)
}
