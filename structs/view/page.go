package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/muster-cluster/muster/structs"
)

// Limits of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 500
)

// PageQuery picks a part of a long list.
type PageQuery struct {
	// Show names one of the list's groups. Empty is all.
	Show string
	// Search is text that an item must hold, in any case.
	Search        string
	Offset, Limit int
}

// Page is a part of a long list.
type Page[T any] struct {
	Items []T
	// Total counts what the query selects, on all pages.
	Total int
	// Groups counts what it would select with each Show.
	Groups map[string]int
}

// listing says how a kind of item is grouped, searched and ordered.
type listing[T any] struct {
	groups  map[string]func(T) bool
	texts   func(T) []string
	compare func(a, b T) int
}

func (l listing[T]) normalize(q *PageQuery) error {
	q.Limit = cmp.Or(q.Limit, DefaultPageSize)
	switch {
	case q.Offset < 0 || q.Limit < 0 || q.Limit > MaxPageSize:
		return structs.Errorf(structs.Invalid, "a page has an offset from 0 up and a limit from 1 to %d, not %d and %d", MaxPageSize, q.Offset, q.Limit)
	case q.Show != "" && l.groups[q.Show] == nil:
		return structs.Errorf(structs.Invalid, "cannot show %q; the groups are %s", q.Show, strings.Join(slices.Sorted(maps.Keys(l.groups)), ", "))
	}
	return nil
}

// page may reorder and overwrite items.
func (l listing[T]) page(q PageQuery, items []T) Page[T] {
	if search := strings.ToLower(q.Search); search != "" {
		matches := func(text string) bool { return strings.Contains(strings.ToLower(text), search) }
		items = slices.DeleteFunc(items, func(item T) bool { return !slices.ContainsFunc(l.texts(item), matches) })
	}
	groups := map[string]int{}
	for name, holds := range l.groups {
		n := 0
		for _, item := range items {
			if holds(item) {
				n++
			}
		}
		groups[name] = n
	}
	if holds := l.groups[q.Show]; holds != nil {
		items = slices.DeleteFunc(items, func(item T) bool { return !holds(item) })
	}
	slices.SortStableFunc(items, l.compare)
	rest := items[min(q.Offset, len(items)):]
	return Page[T]{Items: slices.Clone(rest[:min(q.Limit, len(rest))]), Total: len(items), Groups: groups}
}

// ContainerPageQuery selects containers by each field that is set.
type ContainerPageQuery struct {
	ID, Application, Node string
	PageQuery
}

var containerListing = listing[*structs.Container]{
	groups: map[string]func(*structs.Container) bool{
		"live":     func(c *structs.Container) bool { return !c.Ended() },
		"ready":    func(c *structs.Container) bool { return c.Active() && c.Ready() },
		"unready":  func(c *structs.Container) bool { return c.Active() && !c.Ready() },
		"claimed":  func(c *structs.Container) bool { return c.Claim != nil },
		"held":     (*structs.Container).Held,
		"draining": func(c *structs.Container) bool { return !c.Ended() && c.Drain != nil },
		"failed":   func(c *structs.Container) bool { return c.Outcome == structs.PhaseFailed },
		"ended":    (*structs.Container).Ended,
	},
	texts: func(c *structs.Container) []string { return []string{c.ID, c.Node, string(c.Phase())} },
	compare: func(a, b *structs.Container) int {
		if a.Ended() && b.Ended() {
			return cmp.Compare(b.EndedAt, a.EndedAt)
		}
		return cmp.Or(cmp.Compare(a.EndedAt, b.EndedAt), cmp.Compare(a.Application, b.Application),
			cmp.Compare(a.Index, b.Index), cmp.Compare(a.CreateIndex, b.CreateIndex))
	},
}

// Normalize fills in the default and checks the result.
func (q *ContainerPageQuery) Normalize() error { return containerListing.normalize(&q.PageQuery) }

// Page lists the live containers by application and index, and then the ended ones, latest first.
// It may overwrite its argument.
func (q *ContainerPageQuery) Page(containers []*structs.Container) Page[*structs.Container] {
	return containerListing.page(q.PageQuery, slices.DeleteFunc(containers, func(c *structs.Container) bool {
		return q.ID != "" && c.ID != q.ID || q.Application != "" && c.Application != q.Application || q.Node != "" && structs.Fold(c.Node) != structs.Fold(q.Node)
	}))
}

// InstancePageQuery selects the instances of a service, or else those on a node.
type InstancePageQuery struct {
	Service, Node string
	PageQuery
}

var instanceListing = listing[CheckServiceNode]{
	groups: map[string]func(CheckServiceNode) bool{
		string(structs.Passing): hasHealth(structs.Passing), string(structs.Warning): hasHealth(structs.Warning), string(structs.Critical): hasHealth(structs.Critical),
	},
	texts: func(i CheckServiceNode) []string {
		return append([]string{i.Service.ID, i.Service.Service, i.Node.Node}, i.Service.Tags...)
	},
	compare: func(a, b CheckServiceNode) int { return compareHealth(WorstOf(a.Checks), WorstOf(b.Checks)) },
}

func hasHealth(health structs.Health) func(CheckServiceNode) bool {
	return func(i CheckServiceNode) bool { return WorstOf(i.Checks) == health }
}

// Normalize fills in the default and checks the result.
func (q *InstancePageQuery) Normalize() error {
	if (q.Service == "") == (q.Node == "") {
		return structs.Errorf(structs.Invalid, "name either a service or a node")
	}
	return instanceListing.normalize(&q.PageQuery)
}

// Page lists the least healthy instances first. It may overwrite its argument.
func (q *InstancePageQuery) Page(instances []CheckServiceNode) Page[CheckServiceNode] {
	return instanceListing.page(q.PageQuery, instances)
}
