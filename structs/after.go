package structs

import (
	"slices"
	"strings"
)

// MaxAfter bounds the applications that one waits for.
const MaxAfter = 1024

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

// CheckOrder returns the first of the applications, or of those that they come after, that would wait for itself by way of others, and its refusal.
func CheckOrder(names []string, after func(name string) []string) (string, error) {
	var (
		way    []string
		search func(names []string) []string
	)
	onWay, done := map[string]bool{}, map[string]bool{}
	search = func(names []string) []string {
		for _, name := range names {
			if onWay[name] {
				return append(way[slices.Index(way, name):], name)
			} else if done[name] {
				continue
			}
			way, onWay[name] = append(way, name), true
			if cycle := search(after(name)); cycle != nil {
				return cycle
			}
			way, onWay[name], done[name] = way[:len(way)-1], false, true
		}
		return nil
	}
	if cycle := search(names); cycle != nil {
		return cycle[0], FieldPath{"after"}.Refuse("none of these could begin, since each waits for the next: %.2000s; remove one of the waits", strings.Join(cycle, ", "))
	}
	return "", nil
}
