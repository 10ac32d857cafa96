package structs

import (
	"slices"
	"strings"
)

// MaxAfter bounds the applications that one waits for.
const MaxAfter = 32

// Awaited is an application that another waits for, and its revision when the wait began.
type Awaited struct {
	Name     string `codec:"name"`
	Revision int    `codec:"revision"`
}

func (s *Spec) validateAfter() error {
	at := FieldPath{"after"}
	if len(s.After) > MaxAfter {
		return at.Refuse("there are %d names; the limit is %d", len(s.After), MaxAfter)
	}
	for i, name := range s.After {
		switch {
		case !dnsLabel.MatchString(name):
			return at.Refuse("%.200q cannot be the name of a fleet or job", name)
		case name == s.Name:
			return at.Refuse("it would wait for itself; remove %q", name)
		case slices.Contains(s.After[:i], name):
			return at.Refuse("%q is there twice; remove one", name)
		}
	}
	return nil
}

// CheckOrder refuses an application that would wait for itself by way of others.
func CheckOrder(name string, after func(name string) []string) error {
	visited := map[string]bool{}
	var search func(way []string) []string
	search = func(way []string) []string {
		for _, next := range after(way[len(way)-1]) {
			if next == name {
				return append(way, next)
			} else if visited[next] {
				continue
			}
			visited[next] = true
			if cycle := search(append(way, next)); cycle != nil {
				return cycle
			}
		}
		return nil
	}
	if cycle := search([]string{name}); cycle != nil {
		return FieldPath{"after"}.Refuse("none of these could begin, since each waits for the next: %s; remove one of the waits", strings.Join(cycle, ", "))
	}
	return nil
}
