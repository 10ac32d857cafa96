package structs

import (
	"slices"
	"strings"
)

// Tie gives a path of a node, and all that is beneath it, to a queue and those below that. A path may have several.
type Tie struct {
	Path  string `codec:"path"`
	Queue string `codec:"queue"`
}

// PathAccess is what the containers of one queue may use of a node's paths.
type PathAccess struct {
	Open Roots `codec:"roots,omitempty"`
	// Closed are tied to other queues only.
	Closed Roots `codec:"closed,omitempty"`
}

// PathsOf returns what a queue may use.
func (a *Allowance) PathsOf(queue string) PathAccess {
	access := PathAccess{Open: slices.Clip(a.Paths)}
	for _, tie := range a.Ties {
		if strings.HasPrefix(queue+".", tie.Queue+".") {
			access.Open = append(access.Open, tie.Path)
		}
	}
	for _, tie := range a.Ties {
		if !slices.Contains(access.Open[len(a.Paths):], tie.Path) {
			access.Closed = append(access.Closed, tie.Path)
		}
	}
	return access
}

// ClosedBy returns the closed root that rules out a path, or "". That is any which the path
// holds, and any which holds the path unless a narrower root opens it again.
func (p PathAccess) ClosedBy(path string) string {
	for _, closed := range p.Closed {
		reopens := func(open string) bool { return open != closed && holds(closed, open) && holds(open, path) }
		if holds(path, closed) || holds(closed, path) && !slices.ContainsFunc(p.Open, reopens) {
			return closed
		}
	}
	return ""
}

func holds(root, path string) bool { return Roots{root}.Of(path) != "" }

func (a *Allowance) lacksPaths(d Demands) Refusal {
	if len(d.Paths) == 0 {
		return Fits
	}
	access := a.PathsOf(d.Queue)
	for _, path := range d.Paths {
		if closed := access.ClosedBy(path); closed != "" {
			return Refusal("with " + closed + " tied to " + a.ownersOf(closed) + " by -allow-path, which closes " + path + " to queue " + d.Queue)
		} else if access.Open.Of(path) == "" {
			return Refusal("without an -allow-path over " + path)
		}
	}
	return Fits
}

func (a *Allowance) ownersOf(path string) string {
	var owners []string
	for _, tie := range a.Ties {
		if tie.Path == path {
			owners = append(owners, "queue "+tie.Queue)
		}
	}
	return strings.Join(owners, " and ")
}

// In returns the demands of a container in a queue.
func (d Demands) In(queue string) Demands {
	d.Queue = queue
	return d
}
