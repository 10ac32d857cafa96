package structs

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// NodeKey stands for a node's name wherever a key of its metadata is asked for.
const NodeKey = "node"

// Limits of the settings that say where containers go.
const (
	MaxConstraints      = 16
	MaxConstraintValues = 256
	MaxCountedKinds     = 16
)

// Placing says where an application's containers go.
type Placing struct {
	// Constraints must all be met. Of the nodes that do and have room, those that meet an earlier of Prefer are taken first.
	Constraints []Constraint `codec:"constraints,omitempty" json:",omitempty" setting:"constraint"`
	Prefer      []Constraint `codec:"prefer,omitempty" json:",omitempty"`
	// Spread is "node", or the key of node metadata over whose values the containers are evened out.
	Spread string `codec:"spread,omitempty" json:",omitempty"`
	// Pack takes the fullest node that has room, and not the emptiest.
	Pack bool `codec:"pack,omitempty" json:",omitempty"`
	// EveryNode has a fleet keep one container on each node that meets the constraints.
	EveryNode bool `codec:"every_node,omitempty" json:",omitempty" setting:",fleet"`
	// Counted is how many of each of a node's counted resources, such as GPUs, one container takes.
	Counted map[string]int `codec:"counted,omitempty" json:",omitempty" setting:"resources"`
}

// Constraint tests one key of a node's metadata, or its name if Key is "node". With
// neither list, it asks that the node has the key.
type Constraint struct {
	Key   string   `codec:"key"`
	In    []string `codec:"in,omitempty" json:",omitempty"`
	NotIn []string `codec:"not_in,omitempty" json:",omitempty"`
}

// Value returns a key of the worker's metadata, or its name for NodeKey.
func (w *Worker) Value(key string) (value string, has bool) {
	if key == NodeKey {
		return w.Node, true
	}
	value, has = w.Meta[key]
	return value, has
}

// MetBy reports whether the worker meets the constraint.
func (c Constraint) MetBy(w *Worker) bool {
	value, has := w.Value(c.Key)
	matches := func(listed string) bool {
		return has && (listed == value || c.Key == NodeKey && strings.EqualFold(listed, value))
	}
	if len(c.In)+len(c.NotIn) == 0 {
		return has
	}
	return (len(c.In) == 0 || slices.ContainsFunc(c.In, matches)) && !slices.ContainsFunc(c.NotIn, matches)
}

func (c Constraint) refusal() Refusal {
	return Refusal(fmt.Sprintf("outside the constraint on %s", c.Key))
}

var switchOrNumber = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|\d+)$`)

func (p *Placing) validatePlacing() error {
	switch {
	case switchOrNumber.MatchString(p.Spread):
		return FieldPath{"spread"}.Refuse(`it is not on, off or a number, but what to spread over; write "node", or a key of -node-meta such as "zone", or leave it out`)
	case p.Spread != "" && !isMetaKey(p.Spread):
		return FieldPath{"spread"}.Refuse(`%q is neither "node" nor a key of -node-meta, such as "zone"`, p.Spread)
	case p.Pack && p.Spread == NodeKey:
		return FieldPath{"pack"}.Refuse("packing is the opposite of spreading over nodes; remove one of the two")
	case p.EveryNode && (p.Pack || p.Spread != "" || len(p.Prefer) > 0):
		return FieldPath{"every_node"}.Refuse("there is no node to choose, so remove spread, pack and prefer")
	case len(p.Counted) > MaxCountedKinds:
		return FieldPath{"resources"}.Refuse("there are %d kinds; the limit is %d", len(p.Counted), MaxCountedKinds)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Counted)) {
		switch n := p.Counted[name]; {
		case name == "cpu" || name == "memory" || name == "disk":
			return FieldPath{"resources"}.Refuse("%s is a setting of its own; write it beside resources", name)
		case !isMetaKey(name):
			return FieldPath{"resources"}.Refuse("%q cannot name a resource; use letters, digits, '-' and '_'", name)
		case n < 1 || n > MaxCount:
			return FieldPath{"resources"}.Refuse("%d of %s is outside 1 to %d", n, name, MaxCount)
		}
	}
	return cmp.Or(ValidateConstraints("constraint", p.Constraints), ValidateConstraints("prefer", p.Prefer))
}

func isMetaKey(key string) bool { return len(key) <= MaxMetaKeyBytes && metaKey.MatchString(key) }

// ValidateConstraints checks the blocks of the named setting.
func ValidateConstraints(setting string, constraints []Constraint) error {
	if len(constraints) > MaxConstraints {
		return FieldPath{setting}.Refuse("there are %d; the limit is %d", len(constraints), MaxConstraints)
	}
	for _, c := range constraints {
		switch values := slices.Concat(c.In, c.NotIn); {
		case !isMetaKey(c.Key):
			return FieldPath{setting, c.Key}.Refuse(`%q is neither "node" nor a key of -node-meta, such as "zone"`, c.Key)
		case len(values) > MaxConstraintValues:
			return FieldPath{setting, c.Key}.Refuse("there are %d values; the limit is %d", len(values), MaxConstraintValues)
		case slices.ContainsFunc(values, func(value string) bool { return len(value) > MaxMetaValueBytes }):
			return FieldPath{setting, c.Key}.Refuse("a value is longer than the limit of %d bytes", MaxMetaValueBytes)
		}
	}
	return nil
}

// Ask is a master's request for allocations. Asks live in the leader's memory; a
// new leader works them out again.
type Ask struct {
	// ID and Want tell one application's asks apart. The one with the lowest Priority is served first.
	ID, Priority int
	Need         Need
	// Revision is 0 for the application's current one.
	Revision int
	// Prefer, Spread and Pack choose among the nodes that fit, as in Placing.
	Prefer []Constraint
	Spread string
	Pack   bool
	// OnePerNode passes over the nodes that have an active container of the application.
	OnePerNode bool
	// Gang asks for all Count at once, or none.
	Gang bool
	// Master asks for the container of the master itself.
	Master bool
	// Want is an external master's own name for the ask.
	Want Want
	// Indexes holds the MUSTER_INDEX of each container wanted next, if they have any.
	Indexes []int
	// Count is how many are wanted in all, which may be more than Indexes lists.
	Count int
}

// Lease is granted room: an allocation. It lasts until the node reports that its container has ended.
type Lease struct {
	Resources Resources      `codec:"resources"`
	Ports     []LeasedPort   `codec:"ports,omitempty"`
	Counted   map[string]int `codec:"counted,omitempty" json:",omitempty"`
	Disk      Bytes          `codec:"disk,omitempty" json:"DiskBytes,omitempty" since:"2"`
	Writes    Writes         `codec:"writes,omitempty" json:",omitempty" since:"2"`
	// Devices names those of its counted resources that its node tells apart.
	Devices Devices `codec:"devices,omitempty" json:",omitempty" since:"2"`
}

// LeasedPort is the number given to a named port.
type LeasedPort struct {
	Name   string `codec:"name"`
	Number int    `codec:"number"`
	// Last ends a range, and is 0 for a single port.
	Last int `codec:"last,omitempty" json:",omitempty"`
}

// Port returns the number of the named port, or 0.
func (l Lease) Port(name string) int {
	for _, port := range l.Ports {
		if port.Name == name {
			return port.Number
		}
	}
	return 0
}
