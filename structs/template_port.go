package structs

import (
	"slices"
	"strings"
)

// Port is a port that each container is given.
type Port struct {
	Name string `codec:"name"`
	// Protocol is "tcp" or "udp".
	Protocol string `codec:"protocol"`
	// Static asks for this number rather than any from the node's range.
	Static int `codec:"static,omitempty"`
	// Count asks for that many numbers in a row. Wherever a port's number is given, it is the first.
	Count int `codec:"count,omitempty"`
}

// portSuffix returns how a port's name is spelled in the names of its variables.
func portSuffix(name string) string { return strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }

func (t *Template) portNames() []string {
	var names []string
	for _, port := range t.Ports {
		names = append(names, port.Name)
	}
	return names
}

func (t *Template) validatePorts() error {
	if len(t.Ports) > MaxPorts {
		return Field{"port"}.Refuse("there are %d ports; the limit is %d", len(t.Ports), MaxPorts)
	}
	for i, port := range t.Ports {
		earlier := t.Ports[:i]
		switch {
		case !partName.MatchString(port.Name):
			return Field{"port", port.Name}.Refuse("%q cannot name a port; %s", port.Name, partNameRule)
		case slices.ContainsFunc(earlier, func(p Port) bool { return p.Name == port.Name }):
			return Field{"port", port.Name}.Refuse("two ports have this name; rename one")
		case slices.ContainsFunc(earlier, func(p Port) bool { return portSuffix(p.Name) == portSuffix(port.Name) }):
			return Field{"port", port.Name}.Refuse("two ports would both be MUSTER_PORT_%s; rename one", portSuffix(port.Name))
		case port.Protocol != "tcp" && port.Protocol != "udp":
			return Field{"port", port.Name, "protocol"}.Refuse(`%q is neither "tcp" nor "udp"`, port.Protocol)
		case !isPortOrZero(port.Static):
			return Field{"port", port.Name, "static"}.Refuse("%d is outside 1 to 65535", port.Static)
		case port.Count < 0 || port.Count > MaxPortCount || !isPortOrZero(port.From(port.Static).Last):
			return Field{"port", port.Name, "count"}.Refuse("%d is outside 1 to %d, or goes past port 65535", port.Count, MaxPortCount)
		case port.Static != 0 && slices.ContainsFunc(earlier, func(p Port) bool { return p.Static != 0 && p.From(p.Static).Overlaps(port.From(port.Static)) }):
			return Field{"port", port.Name, "static"}.Refuse("two ports ask for %d; declare it once", port.Static)
		}
	}
	return nil
}

func (t *Template) findPort(at Field, name string) (Port, error) {
	names := t.portNames()
	switch i := slices.Index(names, name); {
	case i >= 0:
		return t.Ports[i], nil
	case len(names) == 0:
		return Port{}, at.Refuse(`no port is declared; add a block such as port "http" {}`)
	case name == "":
		return Port{}, at.Refuse("there are several ports; pick one of %q", names)
	}
	return Port{}, at.Refuse("there is no port %q among %q.%s", name, names, DidYouMean(name, names))
}
