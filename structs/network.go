package structs

import (
	"cmp"
	"slices"
)

// Network says whose network a container is on.
type Network string

// The networks.
const (
	HostNetwork Network = "host"
	// PrivateNetwork is a network namespace of the container's own, into which the node maps its ports.
	PrivateNetwork Network = "private"
)

// HasPrivateNetwork reports whether the template asks for one, by name or by a setting that needs one.
func (t *Template) HasPrivateNetwork() bool {
	return t.Network == PrivateNetwork || t.InMesh() || slices.ContainsFunc(t.Ports, func(p Port) bool { return p.To != 0 })
}

// ListensOn returns the number on which the program listens for a port that it has been granted.
func (t *Template) ListensOn(leased LeasedPort) int {
	return cmp.Or(t.Port(leased.Name).To, leased.Number)
}

func (t *Template) validateNetwork() error {
	if t.Network != "" && t.Network != HostNetwork && t.Network != PrivateNetwork {
		return FieldPath{"network"}.Refuse(`%q is neither "host" nor "private"`, t.Network)
	}
	for _, port := range t.Ports {
		switch at := (FieldPath{"port", port.Name, "to"}); {
		case port.To == 0:
		case !isPortOrZero(port.To) || !isPortOrZero(port.From(port.To).Last):
			return at.Refuse("%d is outside 1 to 65535, or its count goes past that", port.To)
		case t.Network == HostNetwork:
			return at.Refuse(`only a private network maps ports; remove either to or network = "host"`)
		}
	}
	return nil
}
