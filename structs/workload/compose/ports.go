package compose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// planPorts comes before any service is written, since each has upstreams for the others' ports.
func (c *converter) planPorts() {
	for _, s := range c.active {
		if !s.isOnHostNetwork() {
			s.planPublished()
		}
	}
	for _, s := range c.active {
		if !s.isOnHostNetwork() && !s.isJob() {
			s.planCalled()
		}
	}
}

// holder returns the service's port that has one of the numbers on the node, or nil.
func (s *service) holder(wanted structs.Port) *structs.Port {
	for i, p := range s.ports {
		if p.Static != 0 && wanted.Static != 0 && p.From(p.Static).Overlaps(wanted.From(wanted.Static)) {
			return &s.ports[i]
		}
	}
	return nil
}

// addPort reports false if the number on the node leads elsewhere already. A static one serves TCP and UDP alike.
func (s *service) addPort(p structs.Port) bool {
	if held := s.holder(p); held != nil {
		return held.To-held.Static == p.To-p.Static
	}
	if n := len(s.ports); n > 0 {
		last := &s.ports[n-1]
		count := max(last.Count, 1)
		follows := p.Static == 0 && last.Static == 0 || last.Static != 0 && p.Static == last.Static+count
		if follows && p.To == last.To+count && p.Protocol == last.Protocol && count < structs.MaxPortCount {
			last.Count = count + 1
			return true
		}
	}
	p.Name = fmt.Sprintf("%s-%d", p.Protocol, cmp.Or(p.Static, p.To))
	for slices.ContainsFunc(s.ports, func(other structs.Port) bool { return other.Name == p.Name }) {
		p.Name += "-b"
	}
	s.ports = append(s.ports, p)
	return true
}

func (s *service) portNote(format string, args ...any) {
	s.portNotes = append(s.portNotes, fmt.Sprintf(format, args...))
}

func (s *service) planPublished() {
	s.keys.open("ports")
	for i, given := range s.Ports {
		keys := s.keys.item("ports", i)
		keys.takeEach("target", "published", "protocol", "mode")
		if given.HostIP == "0.0.0.0" {
			keys.take("host_ip")
		}
		port := structs.Port{Protocol: strings.ToLower(given.Protocol), To: int(given.Target)}
		if first, last, ok := parseRange(cmp.Or(given.Published, "0")); ok && first == last {
			port.Static = first
		} else {
			s.portNote("ports.published is not carried over: port %d gets a number from the node's range, and not from %s", port.To, given.Published)
		}
		if port.Protocol != "tcp" && port.Protocol != "udp" {
			s.portNote("ports is not carried over for %d/%s: a port is tcp or udp", port.To, port.Protocol)
		} else if !s.addPort(port) {
			s.portNote("ports is not carried over for %d:%d/%s: that number leads to another port, for TCP and UDP alike", port.Static, port.To, port.Protocol)
		}
	}
}

// exposed returns the ports of expose.
func (s *service) exposed() (ports []structs.Port) {
	s.keys.take("expose")
	for _, entry := range s.Expose {
		numbers, protocol, _ := strings.Cut(entry, "/")
		first, last, ok := parseRange(numbers)
		if protocol = cmp.Or(strings.ToLower(protocol), "tcp"); !ok || protocol != "tcp" && protocol != "udp" {
			s.portNote("expose is not carried over for %s: it is no port of tcp or udp", entry)
			continue
		}
		for n := first; n <= last; n++ {
			ports = append(ports, structs.Port{Protocol: protocol, To: n})
		}
	}
	return ports
}

// planCalled opens the ports that Compose did not publish to the project's services alone.
func (s *service) planCalled() {
	ports := s.exposed()
	for _, n := range s.calledOn {
		ports = append(ports, structs.Port{Protocol: "tcp", To: n})
	}
	usual := cmp.Or(usualPort(s.Image), usualPort(s.all.options.Images[s.Name]))
	if len(s.callers) > 0 && len(s.calledOn) == 0 {
		for _, given := range s.Ports {
			if protocol := strings.ToLower(given.Protocol); protocol == "tcp" || protocol == "udp" {
				ports = append(ports, structs.Port{Protocol: protocol, To: int(given.Target)})
			}
		}
	}
	// An image may name the service though nothing here does.
	if len(ports)+len(s.Ports) == 0 && usual != 0 && len(s.all.active) > 1 {
		ports = append(ports, structs.Port{Protocol: "tcp", To: usual})
	}
	if len(ports) == 0 && len(s.callers) > 0 {
		s.portNote("its port is not known, so %s cannot call it; if it has one, add that to expose", strings.Join(s.callers, " and "))
	}
	for _, port := range ports {
		s.openPort(port)
	}
	s.portNotes = slices.Compact(s.portNotes)
}

func (s *service) openPort(port structs.Port) {
	isThere := slices.ContainsFunc(s.ports, func(p structs.Port) bool {
		return (p.Protocol == "tcp" || p.Static != 0) && p.From(p.To).Overlaps(port.From(port.To))
	})
	switch port.Name = fmt.Sprint("mesh-", port.To); {
	case port.Protocol != "tcp":
		s.portNote("other services cannot call its UDP ports by name, since the mesh carries only TCP; publish them, and call %s.service.consul", s.label)
	case isThere:
	case len(s.ports) >= structs.MaxPorts:
		s.portNote("only %d of its ports are carried over, which is the limit", structs.MaxPorts)
	default:
		for _, caller := range s.all.active {
			if caller.isOnHostNetwork() && slices.Contains(caller.calls, s) {
				s.portNote("%s is on the machine's network, so it can call only the ports that are published", caller.Name)
			} else if !caller.isOnHostNetwork() {
				port.Allow = append(port.Allow, caller.label)
			}
		}
		s.ports = append(s.ports, port)
	}
}

// rivals names the other services that have one of a port's numbers on the node.
func (s *service) rivals(port structs.Port) (names []string) {
	for _, other := range s.all.active {
		if other != s && other.holder(port) != nil {
			names = append(names, other.Name)
		}
	}
	return names
}

func (s *service) writePorts() {
	s.paragraph()
	for _, note := range s.portNotes {
		s.warn("%s", note)
	}
	if len(s.ports) > 1 && !s.isJob() {
		s.setText("service_port", s.ports[0].Name)
	}
	for _, port := range s.ports {
		if rivals := s.rivals(port); len(rivals) > 0 {
			s.warn("port %s is %s's too, so they need a node each; to share one, change the number on which one listens or is published", numbers(port), strings.Join(rivals, "'s and "))
		}
		s.nest("port", port.Name, func(b *block) {
			if port.Protocol != "tcp" {
				b.setText("protocol", port.Protocol)
			}
			if port.Static != 0 {
				b.setNumber("static", port.Static)
			}
			b.setNumber("to", port.To)
			b.setList("allow", port.Allow)
			if port.Count > 1 {
				b.setNumber("count", port.Count)
			}
		})
	}
	if s.isJob() || !slices.ContainsFunc(s.ports, func(p structs.Port) bool { return p.Static != 0 }) {
		return
	}
	if s.GetScale() > 1 {
		s.warn("with a static port, its %d containers need a node each", s.GetScale())
	}
	s.comment("The next container may need the port of the last.")
	s.nest("update", "", func(b *block) { b.setNumber("unavailable", 1) })
}

func numbers(port structs.Port) string {
	if port.Count > 1 {
		return fmt.Sprintf("%d-%d", port.Static, port.From(port.Static).Last)
	}
	return fmt.Sprint(port.Static)
}
