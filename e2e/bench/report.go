package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// figure is one thing that is measured.
type figure struct {
	name, unit string
}

// A rate is better when higher, and all else when lower.
const perSecond = "/s"

// series is the samples of one figure on one subject: a system, or muster at some size.
type series struct {
	figure
	subject string
}

// comparison sets two series side by side. goal is how many times better the first should be, or 0.
type comparison struct {
	ours, theirs series
	goal         float64
}

func versus(f figure, peer string, goal float64) comparison {
	return comparison{series{f, "muster"}, series{f, peer}, goal}
}

var comparisons = []comparison{
	versus(registerRate, "Consul", 6),
	versus(registerLatency, "Consul", 1.5),
	versus(readRate, "Consul", 40),
	versus(wakeTime, "Consul", 5),
	versus(failoverTime, "Consul", 3),
	versus(frozenTime, "Consul", 5),
	versus(catalogMemory, "Consul", 12),
	versus(putRate, "etcd", 1),
	versus(putRate, etcdShared, 1.3),
	versus(lookupRate, "Consul", 5),
	versus(jobTime, "Nomad", 20),
	versus(jobTime, "Slurm", 1),
	versus(startTime, "Nomad", 3),
	versus(containerMemory, "Nomad", 10),
	versus(firstReplyTime, "Podman", 2),
	versus(firstReplyTime, "runc", 0),
	versus(imageMemory, "Podman", 0),
	versus(imageMemory, "runc", 0),
	versus(meshThroughput, "Consul", 1),
	versus(meshThroughput, "HAProxy", 0.7),
	versus(meshLatency, "Consul", 1),
	versus(meshLatency, "HAProxy", 0.7),
	versus(meshConnect, "Consul", 0),
	versus(meshConnect, "HAProxy", 0),
	{series{placementRate, "muster"}, series{registerRate, "muster"}, 2},
	{series{registerRate, keyedName}, series{registerRate, "muster"}, 0},
	{series{registerLatency, keyedName}, series{registerLatency, "muster"}, 0},
	{series{readRate, keyedName}, series{readRate, "muster"}, 0},
}

// report gathers samples.
type report struct {
	order  []series
	values map[series][]float64
}

func (r *report) note(f figure, subject string, value float64) {
	s := series{f, subject}
	if r.values == nil {
		r.values = map[series][]float64{}
	}
	if r.values[s] == nil {
		r.order = append(r.order, s)
	}
	r.values[s] = append(r.values[s], value)
}

// sample notes as many measurements as the run asks for.
func (b *bench) sample(f figure, subject string, measure func() (float64, error)) error {
	return b.sampleTimes(b.samples, f, subject, measure)
}

func (b *bench) sampleTimes(times int, f figure, subject string, measure func() (float64, error)) error {
	for range times {
		value, err := measure()
		if err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		b.note(f, subject, value)
	}
	return nil
}

// print writes Markdown tables: the comparisons, and then the series that are in none.
func (r *report) print(out io.Writer) {
	fmt.Fprint(out, "\n| Figure | Median (least to most) | Beside | Times better | Goal | The limit |\n|---|---|---|---|---|---|\n")
	shown := map[series]bool{}
	for _, c := range comparisons {
		if r.values[c.ours] == nil || r.values[c.theirs] == nil {
			continue
		}
		shown[c.ours], shown[c.theirs] = true, true
		ratio, verdict := median(r.values[c.theirs])/median(r.values[c.ours]), ""
		if c.ours.unit == perSecond {
			ratio = 1 / ratio
		}
		if c.goal > 0 && ratio >= c.goal {
			verdict = fmt.Sprintf("%g, met", c.goal)
		} else if c.goal > 0 {
			verdict = fmt.Sprintf("%g, MISSED", c.goal)
		}
		fmt.Fprintf(out, "| %s | %s | %s | %s | %s | %s |\n", c.ours.name, r.describe(c.ours), r.describe(c.theirs), round(ratio), verdict, r.limit(c.ours.figure))
	}
	fmt.Fprint(out, "\n| Figure | Median (least to most) | The limit |\n|---|---|---|\n")
	for _, s := range r.order {
		if !shown[s] && !strings.HasPrefix(s.subject, limitMark) {
			fmt.Fprintf(out, "| %s | %s | %s |\n", s.name, r.describe(s), r.limit(s.figure))
		}
	}
}

const limitMark = "limit: "

// limitOf names the subject whose samples show the best that the machine allows.
func limitOf(subject string) string { return limitMark + subject }

func (r *report) limit(f figure) string {
	for _, s := range r.order {
		if s.figure == f && strings.HasPrefix(s.subject, limitMark) {
			return strings.TrimPrefix(r.describe(s), limitMark)
		}
	}
	return ""
}

func (r *report) describe(s series) string {
	values, unit := r.values[s], " "+s.unit
	if s.unit == perSecond || s.unit == "" {
		unit = s.unit
	}
	if len(values) == 1 {
		return fmt.Sprintf("%s: %s%s", s.subject, round(values[0]), unit)
	}
	return fmt.Sprintf("%s: %s%s (%s to %s)", s.subject, round(median(values)), unit, round(slices.Min(values)), round(slices.Max(values)))
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// round keeps three digits, or all before the point.
func round(value float64) string {
	if value >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func millisecondsSince(began time.Time) float64 { return time.Since(began).Seconds() * 1000 }
