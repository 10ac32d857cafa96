package structs

import (
	"cmp"
	"net/url"
)

// Defaults and limits of Autoscale.
const (
	DefaultAutoscaleInterval    = 15 * Second
	DefaultAutoscaleShrinkAfter = 5 * Minute
	MaxQueryBytes               = 4 << 10
	maxScalerURLBytes           = 2 << 10
)

// Autoscale sizes a fleet by its load, in place of a count. With several targets it has what the most demanding needs.
type Autoscale struct {
	Min int `codec:"min" json:",omitempty"`
	Max int `codec:"max"`
	// CPU and Memory are the share of its own grant that the average container is to use.
	CPU    Percent `codec:"cpu,omitempty" json:",omitempty"`
	Memory Percent `codec:"memory,omitempty" json:",omitempty"`
	// Query asks the server at Prometheus for the whole fleet's load, of which one container is to have Target.
	Prometheus string `codec:"prometheus,omitempty" json:",omitempty"`
	Query      string `codec:"query,omitempty" json:",omitempty"`
	Target     int    `codec:"target,omitempty" json:",omitempty"`
	// Interval is how often the load is measured, and ShrinkAfter how long it must have been lower.
	Interval    Duration  `codec:"interval" json:",omitempty"`
	ShrinkAfter *Duration `codec:"shrink_after" json:",omitempty"`
}

// Bound returns the count that is nearest within Min and Max.
func (a *Autoscale) Bound(count int) int { return min(max(count, a.Min), a.Max) }

// Webhook returns the URL of the buffer's, or "".
func (a *Application) Webhook() string {
	if a.Buffer == nil {
		return ""
	}
	return a.Buffer.Webhook
}

// Maximum returns the most containers that a fleet which sizes itself may have at a time, or 0.
func (a *Application) Maximum(now Time) int {
	switch {
	case a.Autoscale != nil:
		return a.Autoscale.Max
	case a.Buffer != nil:
		b, _, _ := a.Buffer.At(now)
		return b.Max
	}
	return 0
}

func (s *Spec) normalizeAutoscale() error {
	a := s.Autoscale
	switch {
	case a == nil:
		return nil
	case s.Kind != Fleet:
		return FieldPath{"autoscale"}.Refuse("only a fleet is scaled; remove the block, or make this a fleet")
	case s.Count != nil:
		return FieldPath{"count"}.Refuse("with autoscale the load decides the count; remove one of the two")
	case s.EveryNode || s.Buffer != nil:
		return FieldPath{"autoscale"}.Refuse("every_node and buffer decide the count too; keep one of them")
	}
	a.Min, a.Interval, a.ShrinkAfter = cmp.Or(a.Min, 1), cmp.Or(a.Interval, DefaultAutoscaleInterval), cmp.Or(a.ShrinkAfter, new(DefaultAutoscaleShrinkAfter))
	return FieldPath{"autoscale"}.Wrap(cmp.Or(
		a.ValidateSizes(), a.validateTargets(),
		ValidateDuration(FieldPath{"interval"}, a.Interval, Second), ValidateDuration(FieldPath{"shrink_after"}, *a.ShrinkAfter, 0),
	))
}

// ValidateSizes checks Min and Max.
func (a *Autoscale) ValidateSizes() error {
	if a.Max < a.Min {
		return FieldPath{"max"}.Refuse("give the most containers that it may have, which is no less than its min of %d", a.Min)
	}
	return cmp.Or(ValidateRange(FieldPath{"min"}, a.Min, 1, MaxCount), ValidateRange(FieldPath{"max"}, a.Max, 1, MaxCount))
}

func (a *Autoscale) validateTargets() error {
	switch asks := a.Query != "" || a.Prometheus != "" || a.Target != 0; {
	case !a.CPU.valid() || !a.Memory.valid():
		return FieldPath{"cpu"}.Refuse("cpu and memory are shares of what a container is granted, up to 100%%")
	case !asks && a.CPU == 0 && a.Memory == 0:
		return FieldPath{"cpu"}.Refuse(`there is nothing to follow; give a target such as cpu = "70%%", or memory, or a query`)
	case !asks:
		return nil
	case a.Query == "" || len(a.Query) > MaxQueryBytes:
		return FieldPath{"query"}.Refuse("give PromQL for the whole fleet's load, in at most %d bytes", MaxQueryBytes)
	case a.Target < 1:
		return FieldPath{"target"}.Refuse("give how much of the query's value one container is to have: 1 or more")
	}
	return validateScalerURL(FieldPath{"prometheus"}, a.Prometheus)
}

func validateScalerURL(at FieldPath, text string) error {
	switch u, err := url.Parse(text); {
	case err != nil || len(text) > maxScalerURLBytes || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.Fragment != "":
		return at.Refuse(`give a URL of at most %d bytes, such as "http://NAME.service.consul/" for a fleet of this cluster`, maxScalerURLBytes)
	case u.User != nil:
		return at.Refuse("all who may read the queue would see the login in this URL; remove it")
	}
	return nil
}
