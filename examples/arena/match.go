package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/netip"
	"strings"
	"time"
)

const (
	maxPlayers = 8
	hitsToWin  = 3
)

// match goes to the first player with hitsToWin hits.
type match struct {
	conn           *net.UDPConn
	version, level string
	players        map[netip.AddrPort]*player
	winner         *player
}

type player struct {
	name string
	hits int
}

func newMatch(conn *net.UDPConn, version, level string) *match {
	return &match{conn: conn, version: version, level: level, players: map[netip.AddrPort]*player{}}
}

// play returns once the server has no more to do, and says why.
func (m *match) play(ctx context.Context, packets <-chan packet, updates <-chan standing, timeout time.Duration) (string, error) {
	var (
		last      standing
		abandoned <-chan time.Time
	)
	for m.winner == nil {
		select {
		case p := <-packets:
			if m.handle(p); m.players[p.from] != nil {
				abandoned = time.After(timeout)
			}
		case now := <-updates:
			if now.claimed && !last.claimed {
				abandoned = time.After(timeout)
			}
			// A claimed server is not idle, even if it is empty: its players are on their way.
			if now.notInService && !now.claimed && len(m.players) == 0 {
				return "it is out of service, and idle", nil
			}
			if now.notInService && !last.notInService {
				log.Print("out of service, but the match goes on")
			}
			last = now
		case <-abandoned:
			return fmt.Sprintf("no player has sent anything for %s", timeout), nil
		case <-ctx.Done():
			return "", ctx.Err()
		}
	}
	return m.winner.name + " has won", nil
}

func (m *match) handle(p packet) {
	words, sender := strings.Fields(p.text), m.players[p.from]
	switch {
	case len(words) == 1 && words[0] == "version":
		m.tell(p.from, "arena %s", m.version)
	case len(words) == 2 && words[0] == "join":
		m.join(p.from, words[1])
	case len(words) == 1 && words[0] == "hit" && sender != nil:
		m.hit(p.from, sender)
	default:
		m.tell(p.from, `say "join NAME", and then "hit"`)
	}
}

func (m *match) join(from netip.AddrPort, name string) {
	if m.players[from] == nil {
		if len(m.players) == maxPlayers {
			m.tell(from, "the match is full")
			return
		}
		m.players[from] = &player{name: name}
	}
	m.tell(from, "welcome to %s, %s; this is arena %s", m.level, m.players[from].name, m.version)
}

func (m *match) hit(from netip.AddrPort, p *player) {
	if p.hits++; p.hits < hitsToWin {
		m.tell(from, "%s has %d of %d", p.name, p.hits, hitsToWin)
		return
	}
	m.winner = p
	for address := range m.players {
		m.tell(address, "%s wins", p.name)
	}
}

func (m *match) tell(to netip.AddrPort, format string, args ...any) {
	_, _ = m.conn.WriteToUDPAddrPort(fmt.Appendf(nil, format+"\n", args...), to) // any packet may be lost
}
