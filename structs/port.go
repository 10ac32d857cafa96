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
	// To is the program's own number, to which the node maps the one that it grants. It implies a private network.
	To int `codec:"to,omitempty" json:",omitempty" since:"2" feature:"private networks"`
	// Allow closes the port to all but these services, which reach it through the mesh. It implies a private network.
	Allow []string `codec:"allow,omitempty" json:",omitempty" setting:",notempty" since:"2" feature:"mesh"`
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
		return FieldPath{"port"}.Refuse("there are %d ports; the limit is %d", len(t.Ports), MaxPorts)
	}
	for i, port := range t.Ports {
		earlier := t.Ports[:i]
		switch {
		case !partName.MatchString(port.Name):
			return FieldPath{"port", port.Name}.Refuse("%q cannot name a port; %s", port.Name, partNameRule)
		case slices.ContainsFunc(earlier, func(p Port) bool { return p.Name == port.Name }):
			return FieldPath{"port", port.Name}.Refuse("two ports have this name; rename one")
		case slices.ContainsFunc(earlier, func(p Port) bool { return portSuffix(p.Name) == portSuffix(port.Name) }):
			return FieldPath{"port", port.Name}.Refuse("two ports would both be MUSTER_PORT_%s; rename one", portSuffix(port.Name))
		case port.Protocol != "tcp" && port.Protocol != "udp":
			return FieldPath{"port", port.Name, "protocol"}.Refuse(`%q is neither "tcp" nor "udp"`, port.Protocol)
		case !isPortOrZero(port.Static):
			return FieldPath{"port", port.Name, "static"}.Refuse("%d is outside 1 to 65535", port.Static)
		case port.Count < 0 || port.Count > MaxPortCount || !isPortOrZero(port.From(port.Static).Last):
			return FieldPath{"port", port.Name, "count"}.Refuse("%d is outside 1 to %d, or goes past port 65535", port.Count, MaxPortCount)
		case port.Static != 0 && slices.ContainsFunc(earlier, func(p Port) bool { return p.Static != 0 && p.From(p.Static).Overlaps(port.From(port.Static)) }):
			return FieldPath{"port", port.Name, "static"}.Refuse("two ports ask for %d; declare it once", port.Static)
		}
	}
	return nil
}

// Port returns the one of that name, or the zero value.
func (t *Template) Port(name string) Port {
	if i := slices.IndexFunc(t.Ports, func(p Port) bool { return p.Name == name }); i >= 0 {
		return t.Ports[i]
	}
	return Port{}
}

func (t *Template) findPort(at FieldPath, name string) (Port, error) {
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

// Numbers returns the port, or each port of a range.
func (p LeasedPort) Numbers() []int {
	numbers := []int{p.Number}
	for n := p.Number + 1; n <= p.Last; n++ {
		numbers = append(numbers, n)
	}
	return numbers
}

// Overlaps reports whether two grants share a number.
func (p LeasedPort) Overlaps(other LeasedPort) bool {
	return p.Number <= max(other.Number, other.Last) && other.Number <= max(p.Number, p.Last)
}

// From returns what the port takes if its first number is the given one.
func (p Port) From(first int) LeasedPort {
	leased := LeasedPort{Name: p.Name, Number: first}
	if p.Count > 1 {
		leased.Last = first + p.Count - 1
	}
	return leased
}

// refusesPorts only counts, unless a range has to be found.
func (w *Worker) refusesPorts(ports []Port) Refusal {
	fromRange := 0
	for _, port := range ports {
		if port.Count > 1 {
			_, _, refusal := w.pickPorts(ports)
			return refusal
		}
		if port.Static != 0 && w.usesAny(port.From(port.Static)) {
			return RefusedStatic
		}
		if port.Static == 0 || w.PortRange.Contains(port.Static) {
			fromRange++
		}
	}
	if fromRange > w.freePorts() {
		return RefusedPorts
	}
	return Fits
}

// pickPorts chooses the numbers, and says where the next search starts. It changes nothing.
func (w *Worker) pickPorts(ports []Port) (picked []LeasedPort, lastPort int, _ Refusal) {
	var taken []LeasedPort
	isTaken := func(p LeasedPort) bool { return w.usesAny(p) || slices.ContainsFunc(taken, p.Overlaps) }
	for _, port := range ports {
		if wanted := port.From(port.Static); port.Static != 0 {
			if isTaken(wanted) || !isPortOrZero(wanted.Last) {
				return nil, 0, RefusedStatic
			}
			taken = append(taken, wanted)
		}
	}
	lastPort = w.LastPort
	for _, port := range ports {
		leased := port.From(port.Static)
		for tries := 0; leased.Number == 0; tries++ {
			if tries == w.PortRange.Size() {
				return nil, 0, RefusedPorts
			}
			if lastPort++; !w.PortRange.Contains(lastPort) {
				lastPort = w.PortRange.First
			}
			if next := port.From(lastPort); next.Last <= w.PortRange.Last && !isTaken(next) {
				leased, taken, lastPort = next, append(taken, next), max(lastPort, next.Last)
			}
		}
		picked = append(picked, leased)
	}
	return picked, lastPort, Fits
}

func (w *Worker) usesAny(p LeasedPort) bool {
	at, _ := slices.BinarySearch(w.UsedPorts, p.Number)
	return at < len(w.UsedPorts) && w.UsedPorts[at] <= max(p.Number, p.Last)
}

func (w *Worker) freePorts() int {
	first, _ := slices.BinarySearch(w.UsedPorts, w.PortRange.First)
	end, _ := slices.BinarySearch(w.UsedPorts, w.PortRange.Last+1)
	return max(0, w.PortRange.Size()-(end-first)) // a port that an adopted container shares counts twice
}

func (w *Worker) takePorts(ports []LeasedPort) {
	for _, port := range ports {
		w.UsedPorts = slices.Concat(w.UsedPorts, port.Numbers())
		slices.Sort(w.UsedPorts)
	}
}

func (w *Worker) returnPorts(ports []LeasedPort) {
	for _, port := range ports {
		w.UsedPorts = slices.Clone(w.UsedPorts)
		for _, number := range port.Numbers() {
			if at, found := slices.BinarySearch(w.UsedPorts, number); found {
				w.UsedPorts = slices.Delete(w.UsedPorts, at, at+1)
			}
		}
	}
	if len(w.UsedPorts) == 0 {
		w.UsedPorts = nil
	}
}
